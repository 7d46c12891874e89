package gate

import (
	"net/netip"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file keeps use by who has made it, and judges it only when it is asked for. A pod can call before the cluster shows its
// address, and the calls of an app cease to count when that sleeps.

const (
	// mostSources is how many addresses are told apart at a time. Any further one is use, whoever has it.
	mostSources = 256
	// An address that is no live pod's after podNews may be an ended one's. It is forgotten after sourceLasts without a call.
	podNews, sourceLasts = 2 * time.Second, time.Minute
)

// A Directory knows the cluster's pods and apps.
type Directory interface {
	Identify(address netip.Addr, ended bool) (observe.Identity, bool)
	CountsUntil(caller types.UID, called time.Time) time.Time
	// Stack returns all that starts with the app.
	Stack() lifecycle.Stack
}

// A source is one address that has called.
type source struct {
	observe.Identity
	// agent is the user agent of its first request, in brackets.
	agent string
	// checked is when it was last found to be a pod's. A connection may outlast its pod, and keeps its source.
	first, last, checked time.Time
}

// noteSource notes a call of a ticket's address.
func (g *Gate) noteSource(t *Ticket) {
	now, known := time.Now(), g.sources[t.From]
	switch {
	case known != nil:
		t.source = known
	case len(g.sources) >= mostSources || g.View().Directory == nil:
		if !t.own {
			g.last = now
		}
		return
	case t.source == nil:
		t.source = &source{first: now, agent: t.agent(), Identity: observe.Identity{NoUse: t.own}}
	}
	t.source.last, g.sources[t.From] = now, t.source
	t.source.NoUse = t.source.NoUse || t.own
}

// lastUse returns the last that counts.
func (g *Gate) lastUse() time.Time {
	directory, now := g.View().Directory, time.Now()
	last := g.last
	for address, s := range g.sources {
		// One pod may have got the address of another.
		if directory != nil && s.last.After(s.checked) {
			if who, found := directory.Identify(address, s.checked.IsZero() && now.Sub(s.first) > podNews); found {
				who.NoUse = who.NoUse || g.View().Own[address]
				s.Identity, s.checked = who, now
			}
		}
		if s.UID != "" {
			g.calls[s.UID] = call{lifecycle.Latest(g.calls[s.UID].last, s.last), s.NoUse}
		} else if !s.NoUse {
			last = lifecycle.Latest(last, s.last)
		}
		if s.last.After(g.visit.At) && s.isKnownUse(now) {
			g.visit = stored.Visit{At: s.last, By: s.name(address)}
		}
		if now.Sub(s.last) > sourceLasts {
			if delete(g.sources, address); s.UID == "" && !s.NoUse {
				g.last = lifecycle.Latest(g.last, s.last)
			}
		}
	}
	for uid, c := range g.calls {
		if !c.noUse && directory != nil {
			last = lifecycle.Latest(last, directory.CountsUntil(uid, c.last))
		}
	}
	return last
}

// A call is an app's last.
type call struct {
	last  time.Time
	noUse bool
}

func (s *source) name(address netip.Addr) string {
	if s.Name != "" {
		return s.Name + s.agent
	}
	return address.String() + s.agent
}

// isKnownUse is false while the cluster may yet show whose address it is.
func (s *source) isKnownUse(now time.Time) bool {
	return !s.NoUse && (!s.checked.IsZero() || now.Sub(s.first) > podNews)
}

// Calls returns when each app has last called, and a caller that is use, or else the last that was.
func (g *Gate) Calls() (map[types.UID]time.Time, stored.Visit) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.lastUse()
	all := make(map[types.UID]time.Time, len(g.calls))
	for uid, c := range g.calls {
		all[uid] = c.last
	}
	for t := range g.open {
		if s := t.source; !t.own && s != nil && s.isKnownUse(time.Now()) {
			return all, stored.Visit{At: time.Now(), By: s.name(t.From)}
		}
	}
	return all, g.visit
}

// ForgetCaller drops what is known of an app that is gone. Its calls stay use.
func (g *Gate) ForgetCaller(uid types.UID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if c := g.calls[uid]; !c.noUse {
		g.last = lifecycle.Latest(g.last, c.last)
	}
	delete(g.calls, uid)
}

// describe says who calls, by the name of the workload if the app's owner may know that.
func (g *Gate) describe(text string, from netip.Addr) string {
	if directory := g.View().Directory; directory != nil {
		if who, _ := directory.Identify(from, false); who.Name != "" {
			return strings.Replace(text, " from "+from.String(), " from "+who.Name, 1)
		}
	}
	return text
}

// CalledLately reports whether Calls may have news.
func (g *Gate) CalledLately() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.sources) > 0
}
