package gate

import (
	"net/netip"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/lifecycle"
)

// Held callers are let go at a pace that a listen backlog survives. Each takes a slot, from when it is let go until the pod
// has answered it or has had time to accept it.
const (
	slots       = 32
	acceptGrace = 50 * time.Millisecond
	// redialPause follows a dial that failed.
	redialPause = 20 * time.Millisecond
)

// A lane is the way to one port of one pod. Each has its own pace, so that a port that fails delays no other.
type lane struct {
	backend netip.AddrPort
	taken   int
	// doubtful means that the last dial failed, so that only one caller at a time tries.
	doubtful bool
	paused   bool
	refusals refusals
}

func (l *lane) hasRoom() bool {
	if l.doubtful {
		return !l.paused && l.taken == 0
	}
	return l.taken < slots
}

func (l *lane) sound() bool { return !l.doubtful }

func anyLane(*lane) bool { return true }

func (g *Gate) lane(backend netip.AddrPort) *lane {
	if g.lanes[backend] == nil {
		g.lanes[backend] = &lane{backend: backend}
	}
	return g.lanes[backend]
}

// closeLanes forgets the backends that a view no longer has.
func (g *Gate) closeLanes(view *View) {
	kept := map[netip.AddrPort]*lane{}
	for _, backends := range view.Backends {
		for _, backend := range backends {
			if l := g.lanes[backend]; l != nil {
				kept[backend] = l
			}
		}
	}
	g.lanes = kept
}

// pick returns the next lane behind a port that fits, taking the pods by turns, or nil.
func (g *Gate) pick(port ServicePort, fits func(*lane) bool) *lane {
	backends := g.View().Backends[port]
	for range backends {
		g.turn++
		if l := g.lane(backends[g.turn%uint(len(backends))]); fits(l) {
			return l
		}
	}
	return nil
}

// laneFor returns a lane that has room for a ticket, or nil. One whose dial has failed tries no other doubtful lane while
// there is a sound one, and gives up the pod that it is bound to.
func (g *Gate) laneFor(t *Ticket) *lane {
	view := g.View()
	if l := g.boundLane(t, t.port); l != nil && t.lane == nil {
		if l.hasRoom() {
			return l
		} else if l.sound() {
			return nil // It waits for its own pod.
		}
	}
	wary := t.lane != nil && slices.ContainsFunc(view.Backends[t.port],
		func(backend netip.AddrPort) bool { return g.lane(backend).sound() })
	return g.pick(t.port, func(l *lane) bool { return l.hasRoom() && (!wary || l.sound()) && view.takes(t, l.backend) })
}

func (g *Gate) pause(l *lane) {
	l.doubtful = true
	if l.paused {
		return
	}
	l.paused = true
	time.AfterFunc(redialPause, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		l.paused = false
		g.letGo()
	})
}

// letGo lets go the oldest callers of each port, while its lanes have room.
func (g *Gate) letGo() {
	view := g.View()
	if g.held.Len() == 0 || len(view.Backends) == 0 ||
		len(view.Shared) == 0 && view.admissionAt(ServicePort{}, g.held.Len() > g.use.held) != lifecycle.Forward {
		return
	}
	for _, line := range g.lines {
		for e := line.Front(); e != nil; {
			t := ticketOf(e)
			if e = e.Next(); view.admissionAt(t.port, t.own) != lifecycle.Forward {
				continue
			}
			l := g.laneFor(t)
			if l == nil && t.Raw && len(view.HTTPOnly) > 0 {
				continue
			} else if l == nil {
				break
			}
			g.end(t)
			t.slot = l.take()
			g.proceed(t, l)
		}
	}
}

// A slot outlives its ticket, which may be in use again by the time that the grace ends.
type slot struct {
	lane  *lane
	grace *time.Timer
	freed bool
}

func (l *lane) take() *slot {
	l.taken++
	return &slot{lane: l}
}

func (s *slot) free() {
	if s == nil || s.freed {
		return
	}
	if s.grace != nil {
		s.grace.Stop()
	}
	s.freed = true
	s.lane.taken--
}

// Connected says that the backend was dialled.
func (t *Ticket) Connected() {
	g := t.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	t.lane.doubtful, t.lane.refusals = false, refusals{}
	delete(g.starting, t.lane.backend.Addr())
	if s := t.slot; s != nil && s.grace == nil {
		s.grace = time.AfterFunc(acceptGrace, func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			s.free()
			g.letGo()
		})
	}
	g.letGo()
}
