package relay

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/test/sample"
)

// pod serves HTTP of both versions with a handler of the test's.
func (r *rig) pod(handle http.HandlerFunc) {
	server, listener := sample.HTTP(), listen(r.t)
	server.Handler = handle
	go server.Serve(listener) //nolint:errcheck // It returns when it is closed.
	r.t.Cleanup(func() { _ = server.Close() })
	r.show(stored.PhaseDrowsy, addressOf(listener))
}

// slowClient has a connection of HTTP/2 that takes little of a response before that is read.
func (r *rig) slowClient() *http.ClientConn {
	transport := r.client(true).Transport.(*http.Transport)
	transport.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 1 << 10}
	client, err := transport.NewClientConn(r.t.Context(), "http", r.address)
	check(r.t, err)
	r.t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestSlowDownloadsOfHTTP2WaitForMemoryAndArriveWhole(t *testing.T) {
	t.Parallel()
	const callers, budget, size = 240, 8 << 20, 48 << 10
	r := newRig(t, withMemory(budget))
	var sent, answered atomic.Int64
	client, read := r.slowClient(), make(chan struct{})
	var calling sync.WaitGroup
	for range callers {
		calling.Go(func() {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+r.address, nil)
			response, err := client.RoundTrip(request)
			if err != nil {
				t.Error(err)
				return
			}
			defer response.Body.Close()
			answered.Add(1)
			<-read
			if n, err := io.Copy(io.Discard, response.Body); n != size || err != nil {
				t.Errorf("a caller gets %s with %d bytes: %v", response.Status, n, err)
			}
		})
	}
	r.awaitUse(callers, 0)
	r.pod(func(w http.ResponseWriter, _ *http.Request) {
		for range size / 1024 {
			n, _ := w.Write(make([]byte, 1024))
			w.(http.Flusher).Flush()
			sent.Add(int64(n))
		}
	})
	eventually(t, "the pod has filled some windows, and the other callers wait", func() bool {
		begun := answered.Load()
		return begun > 0 && begun < callers && int(begun)+r.use()[0] == callers && sent.Load() >= begun*narrowWindow
	})
	r.wantBystanderServed()
	if kept, charged := sent.Load(), r.target.Gate.Account.Bytes.Load(); kept > charged {
		t.Errorf("the DLX has taken %d bytes from the pod, and counts %d", kept, charged)
	}
	close(read)
	calling.Wait()
}

func TestBytesThatWaitInTheKernelAreCountedAndBounded(t *testing.T) {
	t.Parallel()
	const callers, budget = 60, 8 << 20
	for name, c := range map[string]struct {
		protocol Protocol
		upload   bool
	}{"download": {HTTP, false}, "upload": {HTTP, true}, "tunnel down": {Opaque, false}, "tunnel up": {Opaque, true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, withMemory(budget), func(r *rig) { r.target.Protocol = c.protocol })
			accept, filler := r.scripted(), make([]byte, 8<<20)
			var writing sync.WaitGroup
			var ends []*wire
			for range callers {
				ends = append(ends, r.dial().send("POST / HTTP/1.1\r\nContent-Length: "+map[bool]string{true: "99999999", false: "0"}[c.upload]+"\r\n\r\n"), accept())
			}
			for i := 0; i < len(ends); i += 2 {
				from := ends[i]
				if !c.upload {
					from = ends[i+1].send("HTTP/1.1 200 OK\r\n\r\n")
				}
				writing.Go(func() { _, _ = from.Write(filler) }) // Nobody reads it.
			}
			eventually(t, "what is left in the kernel fits the budget", func() bool {
				var queued int64
				for _, c := range r.server.all() {
					c.mu.Lock()
					queued += c.queued()
					c.mu.Unlock()
				}
				return r.refused() > 0 && queued > 0 && queued <= r.server.memory.Taken()
			})
			r.wantBystanderServed()
			for _, end := range ends {
				_ = end.SetLinger(0)
				_ = end.Close()
			}
			writing.Wait()
		})
	}
}

func TestManySlowDownloadsOfHTTP1AreNotCut(t *testing.T) {
	t.Parallel()
	const callers = 400
	r := newRig(t, withMemory(1<<30/3))
	r.show(stored.PhaseDrowsy, r.web())
	var clients []*wire
	for range callers {
		clients = append(clients, r.dial().send("GET /download HTTP/1.0\r\n\r\n").expect("HTTP/1.0 200"))
	}
	eventually(t, "what waits for them is counted", func() bool { return r.server.memory.Taken() > callers*(whole+mostUnsent) })
	if n, err := io.Copy(io.Discard, clients[0].in); n < sample.DownloadSize || r.refused() > 0 {
		t.Errorf("%d are cut, and one has %d bytes: %v", r.refused(), n, err)
	}
	t.Logf("each takes %d KiB", r.server.memory.Taken()/callers>>10)
}

func TestUploadsThatAPodDoesNotReadStayWithinTheBudget(t *testing.T) {
	t.Parallel()
	const callers, budget = 12, 4 << 20
	r := newRig(t, withMemory(budget))
	r.pod(func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
	ctx, leave := context.WithCancel(t.Context())
	var calling sync.WaitGroup
	var cut atomic.Int64
	for range callers {
		client := r.slowClient()
		calling.Go(func() {
			request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+r.address, strings.NewReader(strings.Repeat("x", 4<<20)))
			if response, err := client.RoundTrip(request); err == nil {
				if _ = response.Body.Close(); response.Header.Get("Torpor-Cause") != gate.Full {
					t.Error("a caller gets ", response.Status)
				}
			}
			cut.Add(1)
		})
	}
	eventually(t, "no more uploads go on than their windows fit", func() bool { return (callers-cut.Load())*connectionWindow <= budget })
	leave()
	calling.Wait()
}
