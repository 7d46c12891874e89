// Package sample is the app that the demo, the tests and the benchmarks put to sleep. It speaks every protocol that the
// DLX relays.
package sample

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
)

// The headers of every answer say which pod gave it, and whose connection it came over.
const (
	PodHeader  = "Sample-Pod"
	PeerHeader = "Sample-Peer"
)

// Greeting is what the port on which the server speaks first says.
const Greeting = "220 sample\r\n"

// HTTP returns a server of HTTP/1 and of HTTP/2 without TLS.
//
//	/             says hello
//	/page         does so in the title of a page
//	/idle         answers a torpor/busy-probe
//	/metrics      has one metric
//	/echo         answers with the request's body, after ?wait=DURATION, and with its Echo trailer
//	/events       sends one event, and another after ?wait=DURATION
//	/socket       echoes WebSocket messages
func HTTP() *http.Server {
	pod, _ := os.Hostname() // Empty will do.
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Sample-Target", r.RequestURI)
		_, _ = fmt.Fprintf(w, "Hello from %s\n", pod)
	})
	mux.HandleFunc("/page", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, "<title>Hello from %s</title>", pod)
	})
	mux.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "sample_up 1") })
	mux.HandleFunc("/idle", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, false) })
	mux.HandleFunc("/download", func(w http.ResponseWriter, _ *http.Request) {
		part := make([]byte, 32<<10)
		for range DownloadSize / len(part) {
			if _, err := w.Write(part); err != nil {
				return
			}
		}
	})
	mux.HandleFunc("/echo", echo)
	mux.HandleFunc("/events", events)
	mux.HandleFunc("/socket", socket)
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Protocols: &protocols, ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			peer, _, _ := net.SplitHostPort(r.RemoteAddr)
			w.Header().Set(PodHeader, pod)
			w.Header().Set(PeerHeader, peer)
			mux.ServeHTTP(w, r)
		}),
	}
}

func wait(r *http.Request) {
	span, _ := time.ParseDuration(r.URL.Query().Get("wait")) // None means no wait.
	select {
	case <-time.After(span):
	case <-r.Context().Done():
	}
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	wait(r)
	w.Header().Set("Content-Type", "application/octet-stream")
	if trailer := r.Trailer.Get("Echo"); trailer != "" {
		w.Header().Set("Trailer", "Echo")
		defer w.Header().Set("Echo", trailer)
	}
	_, _ = w.Write(body)
}

func events(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, "data: first\n\n")
	_ = http.NewResponseController(w).Flush()
	wait(r)
	_, _ = io.WriteString(w, "data: last\n\n")
}

func socket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer conn.CloseNow() //nolint:errcheck // The peer has gone.
	for {
		kind, message, err := conn.Read(r.Context())
		if err != nil || conn.Write(r.Context(), kind, message) != nil {
			return
		}
	}
}

// GRPC returns a server of gRPC's health service, which has a unary and a streaming call.
func GRPC() (*grpc.Server, *health.Server) {
	server, status := grpc.NewServer(), health.NewServer()
	healthv1.RegisterHealthServer(server, status)
	return server, status
}

// Echo sends back what each connection brings, after greeting, and says "bye" once the client has closed its side.
// It returns when the listener is closed.
func Echo(listener net.Listener, greeting string) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			_, _ = io.WriteString(conn, greeting)
			_, _ = io.Copy(conn, conn)
			_, _ = io.WriteString(conn, "bye")
		}()
	}
}

// DownloadSize is how many bytes /download gives.
const DownloadSize = 20 << 20
