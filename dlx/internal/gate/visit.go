package gate

import (
	"time"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/lifecycle"
)

// failureNews is how long a visit hears of a failed start, and does not cause a new one. A page that reloads by itself
// would otherwise never see the failure.
const failureNews = 10 * time.Second

// Progress is how far a start has come.
type Progress struct {
	// Expected is the median of the last starts, or 0.
	Elapsed, Expected time.Duration
	// Failure is the class of the cause, if the start has just failed.
	Failure string
}

// Visit is for a caller that comes back by itself. If it would be held for a start, Visit wakes the app and reports true.
func (g *Gate) Visit(door Door, by func() string) (Progress, bool) {
	view, now := g.View(), time.Now()
	r := view.Record
	if r == nil || view.admission() == lifecycle.Refuse || len(view.Backends[door]) > 0 || view.Closed[door] {
		return Progress{}, false
	}
	progress := Progress{Expected: r.Ledger.MedianStart()}
	switch {
	case r.Failed && !r.Retry && now.Sub(r.Failure.At) < failureNews:
		return Progress{Failure: failed(r.Failure).Cause}, true
	case !r.Called.At.IsZero():
		progress.Elapsed = max(now.Sub(r.Called.At), 0)
	case r.Retry || r.Phase == app.Waking && !r.Failed:
		progress.Elapsed = max(now.Sub(r.Woke.At), 0)
	}
	g.Nudge(by())
	return progress, true
}
