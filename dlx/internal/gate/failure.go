package gate

import (
	"time"

	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file says for how long callers hear of a failed start, and cause no new one.

const (
	// The news of a failure takes between these to reach a replica.
	leastNewsLag, mostNewsLag = 250 * time.Millisecond, 30 * time.Second
	// failureNews is how long a visit hears of a failure. A page that reloads by itself would otherwise never see it.
	failureNews = 10 * time.Second
	// longestHeldPause is how much of the pause before the next start a caller is held for. One that would wait longer
	// is told of the failure at once.
	longestHeldPause = 15 * time.Second
	// refusalPatience is how long a caller is held while the wake is refused. A webhook may only be restarting.
	refusalPatience = 2 * time.Second
)

// failedAt dates a failure that has just been heard of. Its own time is by another machine's clock.
func failedAt(failure stored.Failure) time.Time {
	return time.Now().Add(-min(max(time.Since(failure.At), leastNewsLag), mostNewsLag))
}

func (g *Gate) awaitsRetry() bool {
	r := g.View().Record
	return r != nil && r.StartHasFailed() && g.View().admission() == lifecycle.WakeFirst
}

func (g *Gate) backsOff() bool {
	return g.awaitsRetry() && g.View().Record.RetryPause()-time.Since(g.failureSeen) > longestHeldPause
}

func (g *Gate) showsFailure() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.backsOff() || g.awaitsRetry() && time.Since(g.failureSeen) < failureNews
}

// RefuseWake says that the API server has refused the write of the wake. It refuses the callers who have waited long
// enough for that to pass, and reports whether others are still held. The wake stays wanted.
func (g *Gate) RefuseWake() (held bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refusalSeen = time.Now()
	g.refuseAll(failed(stored.Failure{Class: diagnose.Forbidden}), time.Now().Add(-refusalPatience))
	return g.held.Len() > 0
}

// wakeIsRefused reports whether the last try at the wake is recent, and was refused.
func (g *Gate) wakeIsRefused() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Since(g.refusalSeen) < failureNews && g.View().admission() == lifecycle.WakeFirst
}
