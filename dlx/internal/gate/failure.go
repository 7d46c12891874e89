package gate

import (
	"time"

	"github.com/torpor/torpor/internal/lifecycle"
)

// This file says for how long callers hear of a failed start, and cause no new one.

const (
	// newsLag is how long the news of a failure takes to reach a replica.
	newsLag = 250 * time.Millisecond
	// failureNews is how long a visit hears of a failure. A page that reloads by itself would otherwise never see it.
	failureNews = 10 * time.Second
	// longestHeldPause is how much of the pause before the next start a caller is held for. One that would wait longer
	// is told of the failure at once.
	longestHeldPause = 15 * time.Second
)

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
