package lifecycle

import (
	"cmp"
	"time"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has the wakes that anyone may write, without the controller.

// WakeByTraffic returns the write by which use wakes an app or cancels its sleep, or a Wait if none is needed.
func WakeByTraffic(r Record, size int32, by string, now time.Time) Step {
	step := wakeByUse(r, size, by, now)
	if cause := step.Record.QueuedWake(); cause.Exists() {
		cause.ByCaller = true
		step.Record.state = step.Record.withWake(cause)
	} else if step.Record.LastWake.At.Equal(now) {
		step.Record.LastWake.ByCaller = true
	}
	return step
}

func wakeByUse(r Record, size int32, by string, now time.Time) Step {
	_, closing := r.state.(Closing)
	switch {
	case Admit(&r, size) != WakeFirst:
		return Step{}
	case r.hasFailedPods():
		return save(r.askForNewPods(by, now))
	case closing:
		return save(r.cancelSleep(keepawake.InUse.Because("it is in use, by "+by), now))
	case size > 0 && !r.IsPaused():
		return save(r.toWaking(by, now))
	case r.wakesThroughController(now):
		return save(r.queueWake(stored.WakeCause{At: now, By: by}))
	}
	return wakeTo(r, cmp.Or(r.WakeTo, r.Size), by, now)
}

// FollowQuery returns the write that the answer to an app's torpor/query calls for, or a Wait. Work wakes a sleeping app,
// as a caller does. A fault wakes nothing, and is recorded.
func FollowQuery(r Record, size int32, work bool, fault string, now time.Time) Step {
	changed, failedBefore := r.QueryFault != fault, r.QueryFault != ""
	r.QueryFault = fault
	if work && (r.Phase() == stored.PhaseAsleep || r.IsPaused()) {
		if step := wakeByUse(r, size, "its torpor/query, which is above 0", now); step.Action != Wait {
			return step
		}
	}
	switch {
	case !changed:
		return Step{}
	case !failedBefore:
		return save(r).warning("QueryFailed", "Its query neither wakes it nor lets it sleep: "+fault)
	}
	return save(r)
}

// WakeByCommand returns the write by which a person or a host wakes an app and has it handed back. size is the present
// size, and to the one that is asked for, or 0 to leave that to the record.
func WakeByCommand(r Record, size, to int32, by string, now time.Time) Step {
	var step Step
	switch queued := r.QueuedWake(); {
	case r.hasFailedPods() && queued.Exists() && !queued.Scheduled:
		return Step{}
	case r.hasFailedPods():
		r = r.askForNewPods(by, now)
		r.Size, r.LastFailure.Repeats = cmp.Or(to, r.Size), 0 // Whoever asks may have mended it.
		if step = save(r); !r.Runs() {
			return step
		}
	case size > 0 && r.IsPaused():
		step = save(r.queueWake(stored.WakeCause{At: now, By: by}).refuse(wokenBy(by)))
	case size == 0 && (to == 0 || r.Seat.Shared || r.Lingers && r.Phase() == stored.PhaseAsleep) && r.wakesThroughController(now):
		r.Size = cmp.Or(to, r.Size)
		return save(r.queueWake(stored.WakeCause{At: now, By: by}))
	case size == 0:
		return wakeTo(r, cmp.Or(to, r.WakeTo, r.Size), by, now)
	case r.Phase() == stored.PhaseWaking:
		step = save(r.refuse(wokenBy(by)))
	case !r.Runs():
		step = save(r.toWaking(by, now))
	default:
		step = save(r.toAwake(now).refuse(wokenBy(by)))
	}
	if to > 0 && to != size {
		step.Size = &to
	}
	return step
}

// wakesThroughController reports whether others may have to start or pause before a sleeping app, or its last pod has to
// end. A queue that nobody keeps up any more does not count, since there may be no controller either.
func (r Record) wakesThroughController(now time.Time) bool {
	return r.Sleep().HasDependencies || r.Seat.Shared || r.IsPaused() || r.Phase() == stored.PhaseAsleep &&
		(r.Lingers || r.Queue.Behind && now.Sub(r.Queue.Noted) < QueueLapse)
}

// hasFailedPods reports whether the pods of a failed start are still there. They must go before the app starts again.
func (r Record) hasFailedPods() bool {
	return r.StartHasFailed() && !r.wakeWasRefused() && (r.Runs() || r.Sleep().PodsRemain)
}

// askForNewPods has the controller replace the pods of a failed start.
func (r Record) askForNewPods(by string, now time.Time) Record {
	switch s := r.state.(type) {
	case StartFailed:
		r.state = StartFailed{RetryWanted: true}
	case ClosingFailed:
		r.state = ClosingFailed{ID: s.ID, RetryWanted: true}
	default:
		r.state = Restarting{r.Sleep()}
	}
	r.LastWake = stored.WakeCause{At: now, By: by, Announced: true}
	return r.refuse(wokenBy(by))
}

// queueWake leaves the wake of a sleeping app to the controller. One that restarts is about to wake already.
func (r Record) queueWake(cause stored.WakeCause) Record {
	if earlier := r.QueuedWake(); (r.Queue.Exists() || r.Seat.Shared) && earlier.Exists() {
		cause.At = earlier.At // It keeps its place.
	}
	if r = r.cutShort(cause.At); !r.RetryWanted() {
		r.state = r.withWake(cause)
	}
	return r
}

func (r Record) withWake(cause stored.WakeCause) State {
	if r.IsPaused() {
		cause.Announced = true // The Event of its resume tells of it.
		return Paused{Wake: cause}
	}
	return WakeQueued{Sleep: r.Sleep(), AfterFailure: r.StartHasFailed(), Cause: cause}
}
