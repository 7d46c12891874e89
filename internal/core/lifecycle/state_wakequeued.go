package lifecycle

import (
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// WakeQueued is an app that has been woken, and stays at zero until the lower orders of its group have started,
// those that have waited longer have their room, it has a place, or its last pod has ended. It is stored as Asleep, and torpor status
// shows it as Waking.
type WakeQueued struct {
	Sleep
	// AfterFailure means that it went to zero because its start had failed.
	AfterFailure bool
	Cause        stored.WakeCause
}

// Phase is a part of State.
func (WakeQueued) Phase() stored.Phase { return stored.PhaseAsleep }

func (s WakeQueued) advance(d *decision) Step {
	return d.wakeIfCaused(s.Cause, d.groupWake(), d.callerWake(), d.scheduledWake())
}

func (WakeQueued) position(d *decision, r Route) routing.Position { return d.withoutPods(r) }

func (s WakeQueued) admit() (caller, own Admission) {
	if s.Cause.Scheduled {
		return WakeFirst, Hold // The caller's wake replaces the clock's, and so is not paced.
	}
	return Hold, Hold
}

func (s WakeQueued) store(into *stored.Record) {
	s.Sleep.store(into)
	into.StartFailed, into.QueuedWake = s.AfterFailure, s.Cause
}

// wakeInOrder wakes a sleeping app, or queues the wake while others have yet to start.
func (d *decision) wakeInOrder(r Record, cause stored.WakeCause) Step {
	// A release must not stay at zero, where it looks rolled out. The chart's policy holds its pods back meanwhile.
	released := r.Release.Unproven == stored.InRollout && r.Release.Revision == ""
	if d.lingers() && !released || d.lowerOrder(Peer.yetToStart) || d.groupEndsTurn() || r.Queue.Behind && d.standsBehind() ||
		r.Sleep().PodsUnseen && !d.passed(r.Since, d.Settle) || !d.hasPlace() {
		cause.Announced = true
		return save(r.queueWake(cause))
	}
	if r.Sleep().PodsUnseen {
		r.OldPods = d.existingPods()
	}
	cause.Announced = false // The wake's own Event is still to come.
	step := wakeTo(r, d.wakeSize(r), cause.By, d.now)
	step.Record.LastWake, step.Paced = cause, cause.Scheduled
	return d.inPlace(step)
}
