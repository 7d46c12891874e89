package probe

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"strconv"

	"github.com/torpor/torpor/internal/core/model"
)

// This file asks a store in its own protocol whether it takes callers. None of it needs a password.

func (dial Dialer) takesCallers(ctx context.Context, ip string, store model.StorePort) bool {
	conn, err := dial(ctx, "tcp", net.JoinHostPort(ip, strconv.Itoa(int(store.Port))))
	if err != nil {
		return false
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	switch store.Protocol {
	case model.Postgres:
		return askPostgres(conn)
	case model.Redis:
		return askRedis(conn)
	case model.MySQL:
		return askMySQL(conn)
	}
	return false
}

// askPostgres begins a session, as pg_isready does. A server that starts, recovers or stops says so before it looks at the
// user, so any other answer means that it takes callers.
func askPostgres(conn net.Conn) bool {
	const startup, cannotConnectNow = "\x00\x03\x00\x00user\x00postgres\x00application_name\x00torpor\x00\x00", "\x00C57P03\x00"
	_, _ = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(4+len(startup))), startup...)) // The read fails too.
	var head [5]byte
	if _, err := io.ReadFull(conn, head[:]); err != nil || head[0] != 'E' {
		return err == nil && head[0] == 'R'
	}
	fields, _ := io.ReadAll(io.LimitReader(conn, 4<<10)) // The server closes after an error, and may reset.
	return bytes.Contains(fields, []byte("\x00C")) && !bytes.Contains(fields, []byte(cannotConnectNow))
}

// askRedis takes only PONG. Redis asks for a password before it says that it is still loading, so NOAUTH shows nothing.
func askRedis(conn net.Conn) bool {
	_, _ = io.WriteString(conn, "*1\r\n$4\r\nPING\r\n") // The read fails too.
	line, _ := bufio.NewReaderSize(conn, 256).ReadSlice('\n')
	return string(line) == "+PONG\r\n"
}

// askMySQL waits for the greeting, which the server sends only once it has started. A refusal begins with another byte.
func askMySQL(conn net.Conn) bool {
	const protocolVersion = 10
	var head [5]byte
	_, err := io.ReadFull(conn, head[:])
	return err == nil && head[3] == 0 && head[4] == protocolVersion
}
