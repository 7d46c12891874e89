package lifecycle

import (
	"time"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// Stopped is an app that a person has scaled to zero, or that has ended. Traffic does not wake it.
type Stopped struct {
	// HandingBack means that a Service may still lead to the DLX.
	HandingBack bool
}

// StopByCommand returns the write by which a person stops a sleeping app, or a Wait for any other. Its size is zero already,
// so nothing else would show the wish.
func StopByCommand(r Record, now time.Time) Step {
	if r.Phase() != stored.PhaseAsleep {
		return Step{}
	}
	return save(r.toStopped(now))
}

// Phase is a part of State.
func (Stopped) Phase() stored.Phase { return stored.PhaseStopped }

func (Stopped) advance(d *decision) Step {
	if d.record.Request.Exists() {
		return save(d.record.refuse(keepawake.ScaledByHand.Because("it was scaled to zero by hand: wake it first")))
	}
	return Step{}
}

func (Stopped) position(*decision, Route) routing.Position { return routing.PodsOnly }

func (Stopped) admit() (caller, own Admission) { return Refuse, Refuse }

func (s Stopped) store(into *stored.Record) { into.Redirected = s.HandingBack }
