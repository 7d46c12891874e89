package gate

import (
	"time"

	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/stored"
)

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
func (g *Gate) Visit(port ServicePort, by func() string) (Progress, bool) {
	view, now := g.View(), time.Now()
	r := view.Record
	if r == nil || view.admission() == lifecycle.Refuse || len(view.Backends[port]) > 0 && !r.EndsTurn() || view.Closed[port] {
		return Progress{}, false
	}
	progress := Progress{Expected: r.Savings.MedianStart(), WaitsForRoom: r.WaitsForRoom(), Place: max(r.Queue.Place, 0)}
	switch {
	case g.wakeIsRefused():
		return Progress{Failure: string(diagnose.Forbidden)}, true
	case g.showsFailure():
		return Progress{Failure: failed(r.LastFailure).Cause}, true
	case r.QueuedWake().Exists():
		progress.Elapsed = max(now.Sub(r.QueuedWake().At), 0)
	case r.RetryWanted() || r.Phase() == stored.PhaseWaking && !r.StartHasFailed():
		progress.Elapsed = max(now.Sub(r.LastWake.At), 0)
	}
	g.RequestWake(by())
	return progress, true
}
