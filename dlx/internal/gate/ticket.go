package gate

import (
	"container/list"
	"net/netip"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/lifecycle"
)

// A Caller is a request or a connection that asks for a backend.
type Caller interface {
	// Proceed is called on a goroutine of its own, with a backend or else a refusal. After a refusal the ticket has ended.
	Proceed(backend netip.AddrPort, refusal *Refusal)
	// Presence is asked now and then while the caller is held. It must not block.
	Presence() Presence
	// String says who calls, for the app's owner.
	String() string
}

// Presence is whether a held caller still waits.
type Presence int

const (
	// Waiting is a caller that is still connected.
	Waiting Presence = iota
	// Unsure is one that has closed its side. It may still want its answer, and gives way when the gate is full.
	Unsure
	// Left is one that wants nothing any more.
	Left
	// TooHeavy is one that has sent more than its app's share of the memory can hold.
	TooHeavy
)

type state int

const (
	ended state = iota
	held
	active
	// quiet is an open stream that counts as use only when it carries something.
	quiet
)

// A Ticket is one caller's way through a gate. The zero value has ended, and one that has ended can be used again.
type Ticket struct {
	// From is the caller's address. It is set before the first use.
	From netip.Addr
	// Raw means that the caller is not known to speak HTTP. It is set before Enter.
	Raw bool
	// Agent is the user agent of its first request. It is set before Enter.
	Agent string
	// forwardedFor is the caller that a proxy has named, if that decides the pod.
	forwardedFor string

	gate   *Gate
	port   ServicePort
	caller Caller
	came   time.Time

	// The gate's lock guards the rest.
	state state
	// own means that the caller is a pod of the app's group.
	own bool
	// place is among all that are held, and inLine among those of its port.
	place, inLine *list.Element
	source        *source
	// lane is the last that it was given since it entered.
	lane *lane
	slot *slot
}

func ticketOf(e *list.Element) *Ticket { return e.Value.(*Ticket) }

func (t *Ticket) agent() string {
	if t.Agent == "" {
		return ""
	}
	return " (" + fault.Cut(t.Agent, 100) + ")"
}

func (t *Ticket) overdue() bool { return time.Since(t.came) >= t.gate.View().Settings.HoldTimeout }

// Enter asks for a backend behind port. The caller gets it at once or after a hold, and must then call Connected or Retry.
func (g *Gate) Enter(t *Ticket, port ServicePort, caller Caller) {
	g.mu.Lock()
	defer g.mu.Unlock()
	view := g.View()
	if t.gate != g {
		t.source = nil // It is the last gate's, and under that one's lock.
	}
	t.gate, t.port, t.caller, t.came = g, port, caller, time.Now()
	t.own, t.lane = view.Own[t.From], nil
	if view.amongMembers(t) {
		g.passMember(t, view)
		return
	}
	if g.lines[port] == nil && view.admissionAt(port, t.own) == lifecycle.Forward {
		if l := g.laneFor(t); l != nil {
			if l.doubtful {
				t.slot = l.take()
			}
			t.used()
			g.proceed(t, l)
			return
		}
	}
	switch {
	case view.admission() == lifecycle.Refuse:
		go caller.Proceed(netip.AddrPort{}, view.stopped())
	case view.admissionAt(port, t.own) == lifecycle.Refuse || g.backsOff() && !view.Shared[port]:
		go caller.Proceed(netip.AddrPort{}, failed(view.Record.LastFailure))
	case !g.makeRoom():
		go caller.Proceed(netip.AddrPort{}, AtLimit())
	default:
		if g.wakeRequest == "" && view.admissionAt(port, t.own) == lifecycle.WakeFirst {
			g.wakeRequest = g.describe(caller.String(), t.From) // The app wakes even if this caller is gone by the time of the write.
		}
		g.hold(t, (*list.List).PushBack)
		t.used()
		g.letGo()
	}
}

// Again starts a ticket over a connection that is open already, if the wake check still admits its backend.
func (g *Gate) Again(t *Ticket, port ServicePort, backend netip.AddrPort) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	view := g.View()
	t.own, t.port = view.Own[t.From], port
	switch l := g.boundLane(t, port); {
	case view.amongMembers(t) && slices.Contains(view.Running[port], backend):
	case view.admissionAt(port, t.own) != lifecycle.Forward || !slices.Contains(view.Backends[port], backend) ||
		l != nil && l.backend != backend:
		return false
	}
	t.gate = g
	g.activate(t)
	return true
}

// Retry holds the caller again, ahead of the others, because its backend could not be dialled. refused means that the
// pod has answered that nothing listens there.
func (t *Ticket) Retry(refused bool) {
	g := t.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pause(t.lane)
	g.noteFailure(t.lane, refused)
	g.end(t)
	g.budget.add(1) // It has been let in, so it may pass the cap.
	g.hold(t, (*list.List).PushFront)
	t.used()
	switch view := g.View(); {
	case view.admission() == lifecycle.Refuse:
		g.refuse(t, view.stopped())
	case view.amongMembers(t) || g.shutOut(t):
		g.refuse(t, closed())
	case t.overdue():
		g.refuse(t, view.timedOut())
	}
	g.letGo()
}

// Stream says that the ticket has become a stream. It reports whether the app's owner lets a silent one be closed. If so,
// only Touch counts as use from now on, and cut, which must not block, is called when the app sleeps.
func (g *Gate) Stream(t *Ticket, cut func()) bool {
	if !g.View().Settings.CloseQuietStreams {
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if t.state == active {
		g.count(t, -1)
		t.state, g.quiet[t], g.lastStreamed = quiet, cut, time.Now()
		t.used()
	}
	return t.state == quiet
}

// Touch says that a ticket's connection has carried something. The ticket may have ended.
func (g *Gate) Touch(t *Ticket) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !t.own {
		g.lastStreamed = time.Now()
	}
	g.used(t)
}

// End ends a ticket that has its backend. It does nothing to one that has ended.
func (t *Ticket) End() {
	g := t.gate
	if g == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if t.state == active && g.use.active == 1 && g.View().Settings.Places.Exists() {
		g.notify() // Another app may be waiting for this one to be idle.
	}
	if r := g.View().Record; t.state == active || t.state == quiet && r != nil && r.EndsTurn() {
		t.used()
	}
	if t.state != held {
		g.end(t)
		g.letGo()
	}
}

// Withdraw refuses the caller now, if it is held.
func (t *Ticket) Withdraw() {
	t.gate.mu.Lock()
	defer t.gate.mu.Unlock()
	if t.state == held {
		t.gate.letLeave(t)
	}
}

func (g *Gate) end(t *Ticket) {
	g.count(t, -1)
	delete(g.open, t)
	switch t.state {
	case held:
		g.unhold(t)
	case quiet:
		delete(g.quiet, t)
	case active, ended:
	}
	t.slot.free()
	t.state, t.place, t.inLine, t.slot = ended, nil, nil, nil
}

func (g *Gate) activate(t *Ticket) {
	t.state, g.open[t] = active, struct{}{}
	g.count(t, 1)
}

func (g *Gate) proceed(t *Ticket, l *lane) {
	t.lane = l
	g.activate(t)
	go t.caller.Proceed(l.backend, nil)
}
