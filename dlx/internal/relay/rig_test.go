package relay

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/dlx/internal/page"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/test/sample"
)

// patience bounds every wait, so that a fault shows as a failure and not as a hang.
const patience = time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(context.WithoutCancel(t.Context()), 2*time.Millisecond, patience, true,
		func(context.Context) (bool, error) { return holds(), nil }) != nil {
		t.Fatal("gave up waiting until ", what)
	}
}

func listen(t *testing.T) *net.TCPListener {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func addressOf(listener net.Listener) netip.AddrPort {
	return listener.Addr().(*net.TCPAddr).AddrPort()
}

// A rig is a server with one port, for one sleeping app.
type rig struct {
	t        *testing.T
	server   *Server
	target   *Target
	settings settings.Settings
	address  string
	// stop shuts the server down, and returns how many connections it had to cut.
	stop func(context.Context) int
}

func newRig(t *testing.T, changes ...func(*rig)) *rig {
	t.Helper()
	r := &rig{t: t, target: &Target{}, settings: settings.Settings{HoldTimeout: patience, MaxHeld: 10000, IgnoreAgents: []string{"kube-probe"}}}
	waiting, err := page.Load("")
	check(t, err)
	r.server, err = NewServer(Limits{Descriptors: 12000, Memory: 1 << 30, HeaderTimeout: patience}, waiting)
	check(t, err)
	for _, change := range changes {
		change(r)
	}
	r.target.Gate = gate.New(r.view(stored.PhaseAsleep), gate.NewBudget(10000), func() {})
	listener, err := r.server.Listen(loopback, Router{Fixed: func() *Target { return r.target }})
	check(t, err)
	r.address = listener.Addr().String()
	r.stop = func(ctx context.Context) int {
		listener.Close()
		return r.server.Shutdown(ctx)
	}
	// By now the test has closed its clients, and nothing of theirs may be left.
	t.Cleanup(func() {
		eventually(t, "every connection and pass has ended", func() bool { return len(r.server.all()) == 0 && r.use() == [2]int{} })
		r.stop(t.Context())
		eventually(t, "every descriptor and byte is given back", func() bool { return r.server.descriptors.Taken() == 0 && r.server.memory.Taken() == 0 })
	})
	return r
}

var loopback = netip.MustParseAddrPort("127.0.0.1:0")

// open gives the server another port, and returns a rig that can only dial it.
func (r *rig) open(router Router) *rig {
	r.t.Helper()
	listener, err := r.server.Listen(loopback, router)
	check(r.t, err)
	r.t.Cleanup(listener.Close)
	return &rig{t: r.t, address: listener.Addr().String()}
}

func (r *rig) view(phase stored.Phase, backends ...netip.AddrPort) *gate.View {
	record := stored.Record{Phase: phase}
	if phase == stored.PhaseClosing {
		record.ClosingID, record.SleepRequest = "closing", stored.SleepRequest{ID: "request", Accepted: time.Unix(1, 0)}
	}
	view := &gate.View{Record: new(lifecycle.FromStored(record)), Size: 1, Settings: r.settings}
	if len(backends) > 0 {
		view.Backends = map[gate.ServicePort][]netip.AddrPort{{}: backends}
	}
	return view
}

func (r *rig) show(phase stored.Phase, backends ...netip.AddrPort) {
	r.target.Gate.Show(r.view(phase, backends...))
}

// use returns the numbers of held and of active callers.
func (r *rig) use() [2]int {
	use, _ := r.target.Gate.Use()
	return [2]int{use.Held, use.Active}
}

func (r *rig) awaitUse(held, active int) {
	r.t.Helper()
	eventually(r.t, "the gate has the expected callers", func() bool { return r.use() == [2]int{held, active} })
}

// wakeOnHold gives the app a backend as soon as a caller is held.
func (r *rig) wakeOnHold(backend netip.AddrPort) {
	var waking sync.WaitGroup
	r.t.Cleanup(waking.Wait)
	waking.Go(func() {
		for r.use()[0] == 0 && r.t.Context().Err() == nil {
			time.Sleep(time.Millisecond)
		}
		r.show(stored.PhaseDrowsy, backend)
	})
}

func (r *rig) web() netip.AddrPort {
	server, listener := sample.HTTP(), listen(r.t)
	go server.Serve(listener) //nolint:errcheck // It returns when it is closed.
	r.t.Cleanup(func() { _ = server.Close() })
	return addressOf(listener)
}

func (r *rig) grpc() netip.AddrPort {
	server, _ := sample.GRPC()
	listener := listen(r.t)
	go server.Serve(listener) //nolint:errcheck // It returns when it is stopped.
	r.t.Cleanup(server.Stop)
	return addressOf(listener)
}

// client returns a client of HTTP/1, or of HTTP/2 without TLS.
func (r *rig) client(http2 bool) *http.Client {
	var protocols http.Protocols
	protocols.SetHTTP1(!http2)
	protocols.SetUnencryptedHTTP2(http2)
	client := &http.Client{Transport: &http.Transport{Protocols: &protocols}}
	r.t.Cleanup(client.CloseIdleConnections)
	return client
}

func (r *rig) echo(greeting string) netip.AddrPort {
	listener := listen(r.t)
	go sample.Echo(listener, greeting)
	return addressOf(listener)
}

// A wire is one end of a connection, which the test speaks over byte by byte.
type wire struct {
	t *testing.T
	*net.TCPConn
	in *bufio.Reader
}

func newWire(t *testing.T, conn net.Conn) *wire {
	t.Helper()
	t.Cleanup(func() { _ = conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(patience)))
	return &wire{t, conn.(*net.TCPConn), bufio.NewReader(conn)}
}

func (r *rig) dial() *wire {
	r.t.Helper()
	conn, err := new(net.Dialer).DialContext(r.t.Context(), "tcp", r.address)
	check(r.t, err)
	return newWire(r.t, conn)
}

// scripted makes the app Drowsy, with a pod that the test plays. It returns the function that takes its next connection.
func (r *rig) scripted() (accept func() *wire) {
	listener := listen(r.t)
	check(r.t, listener.SetDeadline(time.Now().Add(patience)))
	r.show(stored.PhaseDrowsy, addressOf(listener))
	return func() *wire {
		r.t.Helper()
		conn, err := listener.Accept()
		check(r.t, err)
		return newWire(r.t, conn)
	}
}

func (w *wire) send(text string) *wire {
	w.t.Helper()
	_, err := io.WriteString(w, text)
	check(w.t, err)
	return w
}

func (w *wire) expect(want string) *wire {
	w.t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(w.in, got); string(got) != want {
		w.t.Fatalf("got %.200q (%v), want %.200q", got[:n], err, want)
	}
	return w
}

func (w *wire) expectEnd() {
	w.t.Helper()
	if rest, err := io.ReadAll(w.in); len(rest) > 0 || isTimeout(err) {
		w.t.Fatalf("got %.200q (%v), want the end", rest, err)
	}
}

// response reads one response, which must have this status and contain this text.
func (w *wire) response(status int, text string) http.Header {
	w.t.Helper()
	response, err := http.ReadResponse(w.in, nil)
	check(w.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status || !strings.Contains(string(body), text) {
		w.t.Fatalf("got %s with %.200q (%v), want %d with %.200q", response.Status, body, err, status, text)
	}
	return response.Header
}
