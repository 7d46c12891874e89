package gate

import (
	"time"

	"github.com/torpor/torpor/internal/lifecycle"
)

// Held callers are let go at a pace that a listen backlog survives. Each takes a slot, from its release until the pod
// has answered it or has had time to accept it.
const (
	slots       = 32
	acceptGrace = 50 * time.Millisecond
	// redialPause follows a dial that failed.
	redialPause = 20 * time.Millisecond
)

type pace struct {
	taken int
	// doubtful means that the last dial failed, so that only one caller at a time tries.
	doubtful bool
	resume   *time.Timer
	turn     uint
}

func (g *Gate) paused() bool { return g.resume != nil }

func (g *Gate) pause() {
	g.doubtful = true
	if g.paused() {
		return
	}
	g.resume = time.AfterFunc(redialPause, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.resume = nil
		g.release()
	})
}

// release lets go the oldest callers that have a backend, while there are slots.
func (g *Gate) release() {
	if g.held.Len() == 0 || g.paused() || len(g.View().Backends) == 0 || g.View().admissionOf(g.held.Len() > g.use.held) != lifecycle.Forward {
		return
	}
	for e := g.held.Front(); e != nil && g.taken < slots && (!g.doubtful || g.taken == 0); {
		p := passOf(e)
		e = e.Next()
		if backend, ok := g.pick(p.door, p.own); ok {
			g.end(p)
			p.slot = &slot{}
			g.taken++
			g.proceed(p, backend)
		}
	}
}

// A slot outlives its pass, which may be in use again by the time that the grace ends.
type slot struct {
	grace *time.Timer
	freed bool
}

func (g *Gate) free(s *slot) {
	if s == nil || s.freed {
		return
	}
	if s.grace != nil {
		s.grace.Stop()
	}
	s.freed = true
	g.taken--
}

// Connected says that the backend was dialled.
func (p *Pass) Connected() {
	g := p.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	g.doubtful = false
	if s := p.slot; s != nil && s.grace == nil {
		s.grace = time.AfterFunc(acceptGrace, func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.free(s)
			g.release()
		})
	}
	g.release()
}
