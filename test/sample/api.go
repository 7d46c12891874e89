package sample

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"
)

// An API has a pool of one connection to a PostgreSQL that trusts it. It never makes that again, so each of its requests
// fails once the connection has been cut.
type API struct {
	mu   sync.Mutex
	conn net.Conn
	in   *bufio.Reader
}

// Connect returns once PostgreSQL has taken the connection.
func Connect(address string) *API {
	const startup = "\x00\x03\x00\x00user\x00postgres\x00\x00"
	for ; ; time.Sleep(time.Second) {
		conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
		if err == nil {
			api := &API{conn: conn, in: bufio.NewReader(conn)}
			if _, err = api.exchange("", startup); err == nil {
				return api
			}
			_ = conn.Close()
		}
		log.Print("the database is not there: ", err)
	}
}

// exchange sends one message, and returns the first value of the last row that comes before the server is ready again.
func (a *API) exchange(kind, body string) (value string, err error) {
	_, err = a.conn.Write(append(binary.BigEndian.AppendUint32([]byte(kind), uint32(len(body)+4)), body...)) //nolint:gosec // It is short.
	for head := make([]byte, 5); err == nil; {
		if _, err = io.ReadFull(a.in, head); err != nil {
			break
		}
		message := make([]byte, binary.BigEndian.Uint32(head[1:])-4)
		switch _, err = io.ReadFull(a.in, message); head[0] {
		case 'E':
			return "", fmt.Errorf("PostgreSQL answers %q", message)
		case 'D':
			value = string(message[6:])
		case 'Z':
			return value, err
		}
	}
	return "", err
}

func (a *API) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	value, err := a.exchange("Q", "select 6 * 7\x00")
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	_, _ = io.WriteString(w, value)
}
