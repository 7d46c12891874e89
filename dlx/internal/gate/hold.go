package gate

import (
	"container/list"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/stored"
)

// A held caller has no goroutine and no timer of its own: one sweep looks at them all.
const (
	sweepEvery = 200 * time.Millisecond
	// sweepEach stretches the interval, so that sweeping never takes more than a small share of a core.
	sweepEach = 100 * time.Microsecond
)

// makeRoom takes a place among the held, if need be from a caller that may have left.
func (g *Gate) makeRoom() bool {
	for {
		if g.held.Len() < int(g.View().Settings.MaxHeld) && g.budget.Take(g.held.Len()) {
			return true
		}
		if len(g.leaving) == 0 {
			return false
		}
		for t := range g.leaving {
			g.refuse(t, AtLimit())
			break
		}
	}
}

// hold puts a ticket among the held, at the end that push chooses.
func (g *Gate) hold(t *Ticket, push func(*list.List, any) *list.Element) {
	if g.lines[t.port] == nil {
		g.lines[t.port] = list.New()
	}
	t.state, t.place, t.inLine = held, push(&g.held, t), push(g.lines[t.port], t)
	g.count(t, 1)
	if g.sweeper == nil {
		g.sweeper = time.AfterFunc(sweepEvery, g.sweep)
	}
}

func (g *Gate) unhold(t *Ticket) {
	g.held.Remove(t.place)
	line := g.lines[t.port]
	line.Remove(t.inLine)
	if line.Len() == 0 {
		delete(g.lines, t.port)
	}
	delete(g.leaving, t)
	g.budget.add(-1)
}

func (g *Gate) refuse(t *Ticket, refusal *Refusal) {
	g.end(t)
	go t.caller.Proceed(netip.AddrPort{}, refusal)
}

func (g *Gate) letLeave(t *Ticket) {
	g.refuse(t, left())
	g.departures = g.departures.Plus(stored.Departures{Lost: 1, Last: time.Now()})
	g.notify()
}

// NoteDelivered counts a request that has gone to a pod after its caller had left.
func (g *Gate) NoteDelivered() {
	g.NoteDepartures(stored.Departures{Delivered: 1, Last: time.Now()})
	g.notify()
}

// NoteDepartures adds to those that are yet to be recorded.
func (g *Gate) NoteDepartures(more stored.Departures) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.departures = g.departures.Plus(more)
}

// TakeDepartures returns those that are yet to be recorded, and forgets them. It has none while callers are held, so that a
// wake costs one write for all.
func (g *Gate) TakeDepartures() (taken stored.Departures) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.held.Len() == 0 {
		taken, g.departures = g.departures, stored.Departures{}
	}
	return taken
}

// refuseAll refuses the held callers that came by a time, unless another app may still serve them.
func (g *Gate) refuseAll(refusal *Refusal, by time.Time) {
	for e := g.held.Front(); e != nil; {
		t := ticketOf(e)
		if e = e.Next(); !t.came.After(by) && !g.View().Shared[t.port] {
			g.refuse(t, refusal)
		}
	}
}

// sweep refuses those whose hold-timeout has passed or whose port is closed, and frees the places of those who have left.
func (g *Gate) sweep() {
	g.mu.Lock()
	places := make([]*list.Element, 0, g.held.Len())
	for e := g.held.Front(); e != nil; e = e.Next() {
		places = append(places, e)
	}
	g.mu.Unlock()
	for _, place := range places {
		g.check(place)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.held.Len() == 0 {
		g.sweeper = nil
	} else {
		g.sweeper.Reset(sweepEvery + time.Duration(g.held.Len())*sweepEach)
	}
}

func (g *Gate) check(place *list.Element) {
	g.mu.Lock()
	defer g.mu.Unlock()
	// A ticket that has moved on may be at another gate by now, so only the list can tell whether it is still here.
	if place != g.held.Front() && place.Prev() == nil {
		return
	}
	t := ticketOf(place)
	switch presence := t.caller.Presence(); {
	case presence == Left:
		g.letLeave(t)
	case presence == TooHeavy:
		g.refuse(t, AtLimit())
	case g.shutOut(t):
		g.refuse(t, closed())
	case t.overdue():
		g.refuse(t, g.View().timedOut())
	case presence == Unsure:
		g.leaving[t] = true
	}
}

// Progress is how far a start has come.
type Progress struct {
	// Expected is the median of the last starts, or 0.
	Elapsed, Expected time.Duration
	// WaitsForRoom means that others have the room that the app needs. Place is its place in the queue, or 0.
	WaitsForRoom bool
	Place        int
	// Failure is the class of the cause, if the start has just failed.
	Failure string
}

// Visit is for a caller that comes back by itself. If it would be held for a start, Visit wakes the app and reports true.
func (g *Gate) Visit(port ServicePort, by func() string, from netip.Addr) (Progress, bool) {
	view, now := g.View(), time.Now()
	r := view.Record
	if r == nil || view.admission() == lifecycle.Refuse || view.Closed[port] {
		return Progress{}, false
	}
	var stack lifecycle.Stack
	if view.Directory != nil {
		stack = view.Directory.Stack()
	}
	if len(view.Backends[port]) > 0 && !r.EndsTurn() && !stack.Starting {
		return Progress{}, false
	}
	expected := max(r.Savings.MedianStart(), stack.Expected)
	progress := Progress{Expected: expected, WaitsForRoom: r.WaitsForRoom(), Place: max(r.Queue.Place, 0)}
	switch {
	case g.wakeIsRefused():
		return Progress{Failure: string(diagnose.Forbidden)}, true
	case g.showsFailure():
		return Progress{Failure: failed(r.LastFailure).Cause}, true
	case r.QueuedWake().Exists():
		progress.Elapsed = max(now.Sub(r.QueuedWake().At), 0)
	case stack.Starting || r.RetryWanted() || r.Phase() == stored.PhaseWaking && !r.StartHasFailed():
		progress.Elapsed = max(now.Sub(r.LastWake.At), 0)
	}
	g.RequestWake(by(), from)
	return progress, true
}

// share is how many places an app may have for each that stays free.
const share = 8

// A Budget shares a limit among apps. However many are flooded, some places stay free for one that has few.
type Budget struct {
	limit int64
	taken atomic.Int64
}

// An Account is what one app's callers have of a replica's sockets and memory, over all of the app's ports.
type Account struct{ Sockets, Bytes atomic.Int64 }

// NewBudget returns a budget of limit places.
func NewBudget(limit int) *Budget { return &Budget{limit: int64(limit)} }

// Take takes a place for an app that has so many already, and reports whether there was one.
func (b *Budget) Take(has int) bool { return b.take(1, int64(has)) }

func (b *Budget) take(places, has int64) bool {
	if free := b.limit - b.taken.Add(places); free < 0 || has > share*free {
		b.add(-places)
		return false
	}
	return true
}

// Charge takes places for a count of an Account, or returns them if they are negative, and reports whether it could. A
// priority above 1 lets the account go on for longer as they run out.
func (b *Budget) Charge(count *atomic.Int64, places, priority int64) bool {
	if places <= 0 {
		b.add(places)
	} else if !b.take(places, (count.Load()+places-1)/priority) {
		// All that it asks for counts, or one large charge could take what is kept for a higher priority.
		return false
	}
	count.Add(places)
	return true
}

// Taken returns how many places are taken.
func (b *Budget) Taken() int64 { return b.taken.Load() }

// Limit returns how many places there are.
func (b *Budget) Limit() int64 { return b.limit }

func (b *Budget) add(n int64) { b.taken.Add(n) }
