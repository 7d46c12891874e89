package sample

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"
)

// A Model stands in for vLLM with sleep mode. As in vLLM's source, /sleep and /wake_up return once they are done and may be
// repeated, a sleep ends the open requests, and /health passes throughout. A request to a sleeping one fails.
type Model struct {
	Name          string
	Pause, Resume time.Duration
	// Device, unless it is empty, is the address of a Device.
	Device string

	mu sync.Mutex
	// awake ends with a pause.
	awake  context.Context
	end    context.CancelFunc
	memory *net.TCPConn
}

// TokenPause is the time between two tokens of a stream.
const TokenPause = 5 * time.Millisecond

// Load returns the server's handler once it has its model. Other paths go to rest.
func (m *Model) Load(rest http.Handler) http.Handler {
	m.wake(0)
	mux := http.NewServeMux()
	mux.Handle("/", rest)
	mux.HandleFunc("POST /sleep", func(http.ResponseWriter, *http.Request) { m.sleep() })
	mux.HandleFunc("POST /wake_up", func(http.ResponseWriter, *http.Request) { m.wake(m.Resume) })
	mux.HandleFunc("POST /v1/chat/completions", m.chat)
	mux.HandleFunc("POST /v1/audio/transcriptions", m.transcribe)
	return mux
}

func (m *Model) sleep() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.awake.Err() != nil {
		return
	}
	m.end()
	time.Sleep(m.Pause)
	if m.memory != nil {
		_ = m.memory.CloseWrite()
		_, _ = io.Copy(io.Discard, m.memory) // The device has counted that by the time that it closes its side.
		_ = m.memory.Close()
	}
}

func (m *Model) wake(takes time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.awake != nil && m.awake.Err() == nil {
		return
	}
	if m.Device != "" {
		conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", m.Device)
		if err != nil {
			log.Fatal(err)
		}
		m.memory = conn.(*net.TCPConn)
		_, _ = conn.Read(make([]byte, 1))
	}
	time.Sleep(takes)
	m.awake, m.end = context.WithCancel(context.Background())
}

// admit returns the context of a request's work, or nil once it has answered with an error.
func (m *Model) admit(w http.ResponseWriter, name string, unreadable error) context.Context {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case unreadable != nil || name != m.Name:
		http.Error(w, fmt.Sprint(m.Name, " has got a request for ", name, ": ", unreadable), http.StatusBadRequest)
	case m.awake.Err() != nil:
		http.Error(w, m.Name+" has got a request while it sleeps", http.StatusInternalServerError)
	default:
		return m.awake
	}
	return nil
}

// chat streams the model's name, as often as max_tokens says.
func (m *Model) chat(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Model  string
		Tokens int `json:"max_tokens"`
	}
	err := json.NewDecoder(r.Body).Decode(&request)
	awake := m.admit(w, request.Model, err)
	if awake == nil {
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for i := range request.Tokens {
		if i > 0 {
			time.Sleep(TokenPause)
		}
		if awake.Err() != nil || r.Context().Err() != nil {
			return
		}
		_, _ = fmt.Fprintf(w, `data: {"choices": [{"delta": {"content": %q}}]}`+"\n\n", " "+m.Name)
		_ = http.NewResponseController(w).Flush()
	}
	_, _ = io.WriteString(w, "data: [DONE]\n\n")
}

// transcribe says how long the file is.
func (m *Model) transcribe(w http.ResponseWriter, r *http.Request) {
	_, file, err := r.FormFile("file")
	if m.admit(w, r.FormValue("model"), err) != nil {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"text": "%s has heard %d bytes"}`, m.Name, file.Size) //nolint:gosec // It quotes no caller.
	}
}

// A Device counts the Models that use it. Each keeps a connection open for as long as it does, so one that dies frees it too.
type Device struct {
	mu          sync.Mutex
	users, most int
}

// Serve returns when the listener is closed.
func (d *Device) Serve(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		d.add(1)
		go func() {
			defer conn.Close()
			defer d.add(-1)
			_, _ = conn.Write([]byte{1})
			_, _ = io.Copy(io.Discard, conn)
		}()
	}
}

func (d *Device) add(n int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.users += n
	d.most = max(d.most, d.users)
}

// Users returns how many there are, and the most that there have been.
func (d *Device) Users() (now, most int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.users, d.most
}
