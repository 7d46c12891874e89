package room

import (
	"cmp"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

const (
	// askAgainAfter is the pause after a warm app was asked to give way, and has stayed up.
	askAgainAfter = 5 * time.Second
	// stopPatience is how long the controller or operator of an app at zero gets to delete its pods.
	stopPatience = 5 * time.Minute
)

// A stance is whether a tenant gives way. The order is that in which they are asked.
type stance int

const (
	warm stance = iota
	takesTurns
	stays
)

// A tenant is a Group with what follows from its members.
type tenant struct {
	Group
	// running are the apps that have a size above zero. The first stops last, and speaks for all.
	running []Member
	pods    []*pod
	stance  stance
	// since is its last use if it is warm, and else when its turn began. from is when it may go, and never before now.
	since, from time.Time
	priority    int32
	// leaving means that it is on its way to zero. booked means that a plan counts on it.
	leaving, booked bool
	// waitsSince is zero unless one of its apps has been woken, and has not got its room.
	waitsSince time.Time
}

func (l *ledger) newTenant(group Group) *tenant {
	t := &tenant{Group: group, stance: stays, from: l.now}
	for _, m := range group.Members {
		if m.Record == nil {
			continue
		}
		if m.Workload.Size > 0 {
			t.running = append(t.running, m)
		}
		t.leaving = t.leaving || m.Record.Request.Exists() && !m.willPause()
	}
	for _, m := range group.Members {
		for _, given := range m.Pods {
			if p := l.pods[given.UID]; p != nil && m.Record != nil {
				p.tenant, t.pods = t, append(t.pods, p)
				p.leaving = p.leaving || p.Live() &&
					(t.leaving || m.Workload.Size == 0 && l.now.Sub(m.Record.Since) < stopPatience || m.stepsBack())
			}
		}
		if since := m.waitsSince(); !since.IsZero() && m.lacksRoom() && (t.waitsSince.IsZero() || since.Before(t.waitsSince)) {
			t.waitsSince = since
		}
	}
	if len(t.running) > 0 {
		slices.SortStableFunc(t.running, func(a, b Member) int { return cmp.Compare(a.Settings.Order, b.Settings.Order) })
		t.priority = slices.MaxFunc(t.running,
			func(a, b Member) int { return cmp.Compare(a.Settings.Priority, b.Settings.Priority) }).Settings.Priority
		t.takeStance(l.memory.asked[t.running[0].Workload.UID], l.now)
	}
	return t
}

func (t *tenant) all(has func(Member) bool) bool {
	return !slices.ContainsFunc(t.running, func(m Member) bool { return !has(m) })
}

// takeStance finds whether and when the tenant gives way. asked is when it was last asked to.
func (t *tenant) takeStance(asked, now time.Time) {
	switch {
	case t.leaving || t.HasJob || t.running[0].Record.Request.Exists() || !t.all(func(m Member) bool { return m.keptUp(now) == "" }):
	case t.all(func(m Member) bool { return m.isWarm(now) }) && now.Sub(asked) >= askAgainAfter:
		t.stance = warm
		for _, m := range t.running {
			t.since = lifecycle.Latest(t.since, m.lastUse())
		}
	case t.all(func(m Member) bool { return m.Settings.Turn > 0 }):
		t.stance, t.since = takesTurns, asked
		var turn time.Duration
		for _, m := range t.running {
			t.since, turn = lifecycle.Latest(t.since, m.turnBegan(now)), max(turn, m.Settings.Turn)
		}
		t.from = lifecycle.Latest(now, t.since.Add(turn))
	}
}

// goesBefore orders tenants as they are asked to give way.
func goesBefore(a, b *tenant) int {
	return cmp.Or(compareRanks(a, b), a.since.Compare(b.since), model.Compare(a.running[0].Workload, b.running[0].Workload))
}

// compareRanks compares what matters more than how many have to go.
func compareRanks(a, b *tenant) int {
	return cmp.Or(cmp.Compare(a.stance, b.stance), a.from.Compare(b.from), cmp.Compare(a.priority, b.priority))
}

// sharesRoom reports whether the tenant has agreed to wait for others.
func (t *tenant) sharesRoom() bool {
	return slices.ContainsFunc(t.Members, func(m Member) bool { return m.Settings.SharesRoom() })
}

// keptUp returns the rule against the app's sleep, or "". The record lags a change of its settings.
func (m Member) keptUp(now time.Time) string {
	if held, by := m.Settings.HeldUntil(now); !held.IsZero() {
		return "it is held awake by " + by
	}
	return cmp.Or(m.Settings.Invalid, m.Record.Rule.Message)
}

// willPause reports whether the request for its sleep may leave it its pods.
func (m Member) willPause() bool {
	return m.Settings.LightSleep.Exists() && !m.Record.Request.NeedsZero()
}

func (m Member) lastUse() time.Time {
	if m.Record.IsPaused() {
		return lifecycle.Latest(m.Record.Since, m.Record.QueuedWake().At)
	}
	return m.Warm.LastUse
}

// isWarm holds for a paused app even if it waits for a place. The app that has that place may be waiting for its room.
func (m Member) isWarm(now time.Time) bool {
	if m.Record.IsPaused() {
		return m.Record.Seat.Tenure == stored.Vacated
	}
	watch, _ := m.Record.Watch()
	return m.Warm.IdleFor > 0 && now.Sub(m.UnusedSince) >= m.Warm.IdleFor && (watch.FullyRedirected || m.Record.StartHasFailed()) &&
		!m.Record.Evidence.Exists() && !m.Record.Starting()
}

// turnBegan is now for an app that is still starting, so that every turn serves callers. It runs nonetheless for one
// whose start has failed, and for one that has only a part of its room: two of those would wait for each other for good.
func (m Member) turnBegan(now time.Time) time.Time {
	r := m.Record
	if watch, _ := r.Watch(); watch.FullyRedirected && !r.Starting() && m.serves() {
		return lifecycle.Latest(r.Since, r.LastStarted)
	}
	if r.Phase() == stored.PhaseWaking && (r.StartHasFailed() || m.lacksRoom()) {
		return r.Since
	}
	return now
}

func (m Member) lacksRoom() bool {
	return m.Workload.Size == 0 && m.Record.Queue.Behind || slices.ContainsFunc(m.Pods, lacksRoom)
}

func (m Member) serves() bool {
	return slices.ContainsFunc(m.Pods, func(p *model.Pod) bool { return p.Ready && lifecycle.Trusted(m.Record, p) })
}

func (m Member) stepsBack() bool {
	_, steps := m.Record.State().(lifecycle.SteppingBack)
	return steps
}

// waitsSince returns since when callers may have waited for the app's first pod. It is zero if none does.
func (m Member) waitsSince() time.Time {
	switch r := m.Record; {
	case r == nil || m.serves() || r.Request.Exists():
	case r.QueuedWake().Exists():
		return r.QueuedWake().At
	case r.StartHasFailed() && !r.RetryWanted():
	case r.Phase() == stored.PhaseWaking && r.LastWake.Exists():
		return r.LastWake.At
	case r.Runs():
		return r.Since
	}
	return time.Time{}
}
