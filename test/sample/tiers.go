package sample

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"
)

// This file lets the sample play an API and a worker in front of Redis.

// ask sends one command, whose words have no spaces, and returns its answer of one line.
func ask(conn net.Conn, command string) (string, error) {
	if _, err := io.WriteString(conn, command+"\r\n"); err != nil {
		return "", err
	}
	in := bufio.NewReader(conn)
	line, err := in.ReadString('\n')
	if strings.HasPrefix(line, "$") && !strings.HasPrefix(line, "$-1") {
		line, err = in.ReadString('\n')
	}
	if strings.HasPrefix(line, "-") {
		err = fmt.Errorf("redis answers %s", line)
	}
	return strings.TrimSpace(line), err
}

// Store keeps one word in Redis: POST sets it, and GET returns it.
func Store(address string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		command := "GET word"
		if word, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			command = "SET word " + string(word)
		}
		conn, err := new(net.Dialer).DialContext(r.Context(), "tcp", address)
		var answer string
		if err == nil {
			defer conn.Close()
			answer, err = ask(conn, command)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		_, _ = io.WriteString(w, answer)
	}
}

// Work keeps a connection to Redis open, and sends it some 8 KiB a second. It makes a new one every ten seconds, as a
// pool does, and never returns.
func Work(address string) {
	for ; ; time.Sleep(time.Second / 2) {
		conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
		if err != nil {
			log.Print(err)
			continue
		}
		for turn := 0; turn < 20 && err == nil; turn++ {
			_, err = ask(conn, "EXISTS "+strings.Repeat("x", 4096))
			time.Sleep(time.Second / 2)
		}
		log.Print("worked: ", err, conn.Close())
	}
}
