// Package relay carries connections from the DLX's ports to an app's pods. Every request, stream and tunnel passes the
// app's gate first.
package relay

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/dlx/internal/links"
	"github.com/torpor/torpor/dlx/internal/page"
	"github.com/torpor/torpor/internal/core/link"
	"github.com/torpor/torpor/internal/core/settings"
)

const (
	// IdleTimeout is longer than any common proxy keeps an idle connection, so that the client is the one to close it.
	IdleTimeout = 15 * time.Minute
	// lastCall is how long a connection must have been idle for a shutdown to close it. A close loses the request that
	// crosses it, so this outlasts the 60 to 90 s for which common pools keep a connection.
	lastCall = 2 * time.Minute
	// closeEvery is how often connections are checked for being idle or gone.
	closeEvery = 15 * time.Second
	// Each splice has a kernel pipe of pipeSize.
	maxSplices, pipeSize = 32, 1 << 20
)

// A Protocol is what a Service declares about a port.
type Protocol int

const (
	// Undeclared is told by its first bytes.
	Undeclared Protocol = iota
	// HTTP is of any version, without TLS. Its client speaks first.
	HTTP
	// Opaque is never read.
	Opaque
)

// A Target is where a caller wants to go.
type Target struct {
	Gate     *gate.Gate
	Port     gate.ServicePort
	Protocol Protocol
	// Patience is how long a client may be silent before it is taken to wait for the server. Zero means a moment.
	Patience time.Duration
	// Prefix is a path to put in front of the request's own.
	Prefix string
	// Admits reports whether a caller may use the target at all. It may take a while, and is nil to admit everyone.
	Admits func(caller netip.Addr) bool
	// Placeholders is nil unless its callers come through those.
	Placeholders *links.Set
}

// turnsAway reports whether a caller must get nothing of a target, and counts it if so.
func (s *Server) turnsAway(target *Target, caller netip.Addr) bool {
	denied := target.Admits != nil && !target.Admits(caller)
	if denied {
		s.Refusals.WithLabelValues(gate.Denied).Inc()
	}
	return denied
}

// A Router finds the target of what arrives on one port. One of Fixed, Choose and Models is set.
type Router struct {
	// Fixed returns the target of a whole connection.
	Fixed func() *Target
	// Choose returns the target of one HTTP request, given its headers too, or nil if it names none.
	Choose func(request settings.Request, header func(name string) string) *Target
	// Models are those among which each HTTP request chooses.
	Models Models
	// Greet, if it is set, decides about a connection that claims to be a placeholder's.
	Greet func(from netip.Addr, hello link.Hello) Welcome
	// Checked, if it is set, hears of each caller that is no use.
	Checked func(from netip.Addr, agent string)
}

// Limits bound what callers can make a server hold on to.
type Limits struct {
	// Descriptors is the number of sockets: to callers, to pods, and those of Listen.
	Descriptors int
	// Memory is the number of bytes that those take, with what they have read and not passed on.
	Memory int
	// HeaderTimeout is the time that a caller has to send a request's head.
	HeaderTimeout time.Duration
}

// A Server relays the connections of any number of listeners.
type Server struct {
	// Refusals counts the callers that were turned away, by cause.
	Refusals *prometheus.CounterVec

	page                *page.Template
	limits              Limits
	descriptors, memory *gate.Budget
	// listening counts the sockets of Listen, which wait in the lobby.
	listening atomic.Int64
	lobby     *lobby
	retiring  atomic.Bool
	accepted  atomic.Int64
	// splices has an entry for each copy that holds a kernel pipe.
	splices chan struct{}
	http2   *http2Relay
	buffers sync.Pool

	mu      sync.Mutex
	conns   map[*conn]bool
	sweeper *time.Timer
	// lastClosing belongs to the sweep.
	lastClosing time.Time
}

// A port is one listener's router. Its account has the connections of a shared port that have yet to name their app.
type port struct {
	Router
	unnamed gate.Account
}

// NewServer returns a server that must be shut down.
func NewServer(limits Limits, waiting *page.Template) (*Server, error) {
	waitingRoom, err := newLobby()
	if err != nil {
		return nil, err
	}
	s := &Server{
		lobby: waitingRoom, memory: gate.NewBudget(limits.Memory),
		page: waiting, limits: limits, descriptors: gate.NewBudget(limits.Descriptors), conns: map[*conn]bool{},
		splices: make(chan struct{}, maxSplices),
	}
	s.Refusals = prometheus.NewCounterVec(prometheus.CounterOpts{Name: "torpor_refusals_total",
		Help: "Callers that this DLX has not served, by cause."}, []string{"cause"})
	for _, cause := range gate.Causes() {
		s.Refusals.WithLabelValues(cause)
	}
	s.buffers.New = func() any { return new(buffer) }
	s.http2 = newHTTP2Relay(s)
	return s, nil
}

// Memory returns the budget of the bytes that callers take.
func (s *Server) Memory() *gate.Budget { return s.memory }

// Accepted returns how many connections the server has taken so far.
func (s *Server) Accepted() int64 { return s.accepted.Load() }

// Retire says whether each connection ends with its next response, so that its client makes a new one.
func (s *Server) Retire(retiring bool) { s.retiring.Store(retiring) }

func (s *Server) retires(target *Target) bool {
	return s.retiring.Load() || target.Gate.View().HandedBack()
}

func (s *Server) track(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns[c] = true
	if s.sweeper == nil {
		s.sweeper = time.AfterFunc(measureEvery, s.sweep)
	}
}

func (s *Server) untrack(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
}

func (s *Server) all() []*conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.conns))
}

func (s *Server) closeStale() {
	for _, c := range s.all() {
		c.closeIfIdle(IdleTimeout)
		c.closeIfGone()
	}
}

func (s *Server) sweep() {
	for _, c := range s.all() {
		c.measure()
	}
	if time.Since(s.lastClosing) >= closeEvery {
		s.lastClosing = time.Now()
		s.closeStale()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) == 0 {
		s.sweeper = nil
	} else {
		s.sweeper.Reset(measureEvery + time.Duration(len(s.conns))*measureEach)
	}
}

// Shutdown returns once every connection has ended, or has been cut because ctx did. It returns how many were cut.
// Only a Listener through which pods are dialled may still be open.
func (s *Server) Shutdown(ctx context.Context) (cut int) {
	s.Retire(true)
	defer s.lobby.close()
	var draining sync.WaitGroup
	defer draining.Wait()
	draining.Go(func() { s.http2.shutdown(ctx) })
	for open := s.all(); len(open) > 0; open = s.all() {
		if ctx.Err() != nil {
			cut = max(cut, len(open))
		}
		for _, c := range open {
			c.closeIfIdle(lastCall)
			if ctx.Err() != nil {
				c.abort()
			}
		}
		time.Sleep(20 * time.Millisecond)
	}
	return cut
}
