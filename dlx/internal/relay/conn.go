package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/dlx/internal/http1"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/link"
)

const (
	// speakFirst is the default of a target's Patience.
	speakFirst = 200 * time.Millisecond
	// dialTimeout allows for two lost SYNs.
	dialTimeout = 4 * time.Second
	// stall is how long bytes are kept from a running pod, or from its caller, in the hope that they turn out to be
	// HTTP. After that the connection is a tunnel.
	stall = time.Second
	// dialPriority lets held callers reach their pods when no more callers are accepted.
	dialPriority = 2
	// transferPriority lets what is under way go on when no more pods are dialled.
	transferPriority = 4
)

// An outcome is what the goroutine that reads from the client does next.
type outcome int

const (
	carryOn outcome = iota
	// parked means that the gate has the connection, and will go on with it on another goroutine.
	parked
	over
)

type phase int

const (
	// between is HTTP with no request open, and exchanging HTTP with one.
	between phase = iota
	exchanging
	// undecided is a tunnel through which neither side has sent anything.
	undecided
	tunnelling
	// ending means that the client gets nothing more.
	ending
)

// A conn is one client's connection. One goroutine at a time reads from the client, and none while it is held. Each
// connection to a pod has another.
type conn struct {
	server *Server
	port   *port
	client socket
	target *Target
	ticket gate.Ticket
	// head is the current request, unless the connection is raw: to be tunnelled.
	head http1.Head
	raw  bool
	// stayed means that the client was seen waiting, with its side open, after it had sent its request.
	stayed bool
	// delivering means that the held request is whole, and goes to the pod even if the client leaves.
	delivering bool
	// sent is when the last request had been passed on whole.
	sent time.Time
	// users counts the readers. The last to leave cleans up.
	users atomic.Int32
	// touchy is the app's gate while the connection counts as use only when it carries something.
	touchy atomic.Pointer[gate.Gate]
	// oneWay means that the pod has closed its side of a tunnel, or has said that it will.
	oneWay atomic.Bool

	// lent is set once net/http serves the connection.
	lent atomic.Pointer[lentConn]

	mu       sync.Mutex
	backlog  backlog
	changed  sync.Cond
	phase    phase
	upstream *upstream
	exchange exchange
	// finished means that the client has closed its side.
	finished bool
	// spared is until when a request that is being delivered outlives its client.
	spared time.Time
	// idleSince is zero while the connection is at work.
	idleSince time.Time
}

// An upstream is a connection to a pod.
type upstream struct {
	socket
	gate    *gate.Gate
	port    gate.ServicePort
	backend netip.AddrPort
}

func newConn(s *Server, p *port, client *net.TCPConn, opened charge) *conn {
	c := &conn{server: s, port: p}
	c.changed.L = &c.mu
	if peer, ok := client.RemoteAddr().(*net.TCPAddr); ok {
		c.ticket.From = peer.AddrPort().Addr().Unmap()
	}
	c.client.init(client, opened)
	c.users.Store(1)
	return c
}

func (c *conn) run(first func() outcome) {
	next := first()
	for next == carryOn {
		next = c.nextRequest()
	}
	if next == over {
		c.leave()
	}
}

func (c *conn) leave() {
	if c.users.Add(-1) > 0 {
		return
	}
	c.ticket.End()
	_ = c.client.Close()
	c.release()
}

// release gives back all that the connection has taken.
func (c *conn) release() {
	c.mu.Lock()
	c.countBacklog(nil)
	c.mu.Unlock()
	c.client.free()
	c.server.untrack(c)
}

// abort cuts the connection. Its readers, or the gate's sweep, then notice and leave.
func (c *conn) abort() outcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cut()
	return over
}

func (c *conn) cut() {
	c.phase = ending
	c.dropUpstream()
	_ = c.client.Close()
	c.changed.Broadcast()
}

func (c *conn) dropUpstream() {
	if c.upstream != nil {
		_ = c.upstream.Close()
		c.upstream = nil
	}
}

func (c *conn) closeIfIdle(span time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.idleSince.IsZero() && time.Since(c.idleSince) >= span {
		c.cut()
	}
}

// closeIfGone cuts a connection of which one side had closed, and has since been found to be gone for good. Nobody reads
// from that side, so only TCP's keep-alive notices.
func (c *conn) closeIfGone() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.upstream != nil && (c.client.failed() && time.Now().After(c.spared) || c.oneWay.Load() && c.upstream.failed()) {
		c.cut()
	}
}

// mayTunnel reports whether all of the connection is for one app. On the shared port the next request may be for another.
func (c *conn) mayTunnel() bool { return c.port.Fixed != nil }

func isTimeout(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }

func isRefusal(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }

// within gives the client's reads a deadline, until the returned function is called.
func (c *conn) within(span time.Duration) func() {
	_ = c.client.SetReadDeadline(time.Now().Add(span))
	return func() { _ = c.client.SetReadDeadline(time.Time{}) }
}

// sniff reads the first bytes, and starts the relay that they call for.
func (c *conn) sniff() outcome {
	declared, patience := HTTP, c.server.limits.HeaderTimeout
	if c.port.Fixed != nil {
		c.target = c.port.Fixed()
		if declared = c.target.Protocol; c.server.turnsAway(c.target, c.ticket.From) {
			return over
		}
	}
	if declared != HTTP {
		patience = cmp.Or(c.target.Patience, speakFirst)
	}
	lift := c.within(patience)
	protocol, err := http1.Unknown, error(nil)
	for protocol == http1.Unknown && err == nil {
		// A process that was not scheduled for a while meets its deadline before it sees what came in time.
		if err = c.client.fill(little); isTimeout(err) && c.client.fillNow(little) {
			err = nil
		}
		if protocol = http1.Sniff(c.client.data); declared == Opaque || protocol == http1.Unknown && len(c.client.data) >= little {
			protocol = http1.Other
		}
	}
	lift()
	switch {
	case errors.Is(err, errNoMemory):
		return c.refuse(gate.AtLimit())
	case c.port.Greet != nil && len(c.client.data) > 0 && c.client.data[0] == link.Magic[0]:
		return c.greet()
	case declared == HTTP && isTimeout(err) && len(c.client.data) > 0:
		if c.mayTunnel() {
			return c.enter(true)
		}
		return c.answerItself(plain(http.StatusRequestTimeout))
	case len(c.client.data) == 0 && (declared == HTTP || !isTimeout(err)):
		c.port.checked(c.ticket.From, "")
		return over // A health check, which wakes nothing.
	case protocol == http1.HTTP2:
		return c.server.http2.serve(c)
	case protocol == http1.HTTP1 || declared == HTTP:
		return carryOn
	}
	return c.enter(true)
}

// enter hands the connection to the gate.
func (c *conn) enter(raw bool) outcome {
	c.client.shrink()
	c.raw, c.stayed = raw, false
	if !raw {
		c.head.ReadRequest(c.client.data)
		if c.ticket.Agent == "" {
			c.ticket.Agent = string(c.head.Agent[:min(len(c.head.Agent), 128)])
		}
	}
	c.ticket.Raw = raw
	c.mu.Lock()
	c.countBacklog(nil)
	c.mu.Unlock()
	c.target.Gate.Enter(&c.ticket, c.target.Port, c)
	return parked
}

// Proceed goes on with a connection that the gate has let go.
func (c *conn) Proceed(backend netip.AddrPort, refusal *gate.Refusal) {
	c.run(func() outcome {
		if refusal != nil {
			return c.refuse(refusal)
		}
		up, err := c.dial(backend)
		if err != nil {
			c.ticket.Retry(isRefusal(err))
			return parked
		}
		c.ticket.Connected()
		if c.raw {
			return c.tunnel(up)
		} else if c.delivering {
			return c.deliver(up)
		}
		return c.sendFirst(up, false)
	})
}

func (c *conn) dial(backend netip.AddrPort) (*upstream, error) {
	taken := charge{server: c.server, account: &c.target.Gate.Account, priority: dialPriority}
	if !taken.open() {
		return nil, errNoShare()
	}
	tcp, err := c.target.dial(context.Background(), backend, time.Minute)
	if err != nil {
		taken.close()
		return nil, err
	}
	if taken.account.Sockets.Load() > manySockets {
		_ = tcp.SetReadBuffer(crowdedQueue) // What it queues is measured anyway.
	}
	up := &upstream{gate: c.target.Gate, port: c.target.Port, backend: backend}
	up.init(tcp, taken)
	return up, nil
}

// attach makes up the connection's upstream, and starts its reader. It reports false if the connection was cut.
func (c *conn) attach(up *upstream, begin, reader func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	alive := c.phase != ending
	if alive {
		c.upstream = up
		c.countBacklog(&up.gate.Account)
		begin()
	}
	c.users.Add(1)
	go func() {
		if alive {
			reader()
		}
		_ = up.Close()
		up.free()
		c.leave()
	}()
	return alive
}

// Presence takes an HTTP client that closes its side after a wait as gone, and one that did so at once as half-closing.
func (c *conn) Presence() gate.Presence {
	finished, broken, unread := c.client.peer()
	switch {
	case c.delivering:
	case broken || finished && !c.raw && c.stayed:
		return gate.Left
	case unread > 0 && !c.client.charge.keep(len(c.client.data)+unread):
		// The kernel counts its buffers against the pod's limit.
		return gate.TooHeavy
	case finished:
		return gate.Unsure
	}
	c.stayed = true
	return gate.Waiting
}

func (c *conn) String() string {
	if c.raw {
		return "a connection from " + c.ticket.From.String()
	}
	return describe(string(c.head.Method), string(c.head.Path()), string(c.head.Agent), c.ticket.From)
}

// describe leaves out the query, which may hold secrets.
func describe(method, path, agent string, from netip.Addr) string {
	text := fmt.Sprintf("%s %s from %s", fault.Cut(method, 20), fault.Cut(path, 100), from)
	if agent != "" {
		text += " (" + fault.Cut(agent, 100) + ")"
	}
	return text
}
