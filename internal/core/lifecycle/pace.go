package lifecycle

import (
	"time"

	"golang.org/x/time/rate"
)

// pacedWakes is how many wakes a second may start that no caller waits for.
const pacedWakes = 5

// NewPace returns the pace that all apps of an install share.
func NewPace() *rate.Limiter { return rate.NewLimiter(pacedWakes, pacedWakes) }

// A place is an app's among the paced wakes. It keeps the place, so a thousand that wait cost no polling.
type place struct{ at time.Time }

// wait returns how long a step has still to wait. One that is not paced waits for nothing, and gives the place up.
func (t *place) wait(pace *rate.Limiter, paced bool, now time.Time) time.Duration {
	if !paced {
		t.at = time.Time{}
		return 0
	}
	if t.at.IsZero() {
		t.at = now.Add(pace.ReserveN(now, 1).DelayFrom(now))
	}
	return max(t.at.Sub(now), 0)
}
