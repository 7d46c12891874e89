package lifecycle

import (
	"cmp"
	"fmt"
	"time"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file follows what others do to a workload: they release to it, scale it, and delete it.

const (
	// undoWindow is how soon after a sleep a scale-up counts as undoing it. A later one costs no more than a caller would.
	undoWindow       = time.Minute
	undosOfAConflict = 3
	backOff          = time.Hour
)

func (d *decision) followOwner() Step {
	r, w := d.record, d.Workload
	switch _, watched := r.Watch(); {
	case r.Install != d.Install:
		r.Install = d.Install
		return save(r)
	case d.ended() && r.Phase() != stored.PhaseStopped:
		return save(r.toStopped(d.now).refuse(keepawake.Ended.Because("it was deleted, or is a Job that has finished")))
	case d.ended():
		return Step{}
	case w.Size == 0 && d.LendsTemplate && r.Phase() != stored.PhaseStopped:
		// Its pods would serve a release that the other workload has not accepted.
		return save(r.toStopped(d.now))
	case r.Release.Template != w.Template:
		return d.admitIfWoken(d.keepLowerPods(d.newRelease()))
	case w.Size == 0 && r.Phase() != stored.PhaseAsleep && d.zeroIsAutoscalers():
		return d.sleepByAutoscaler()
	case w.Size == 0 && (r.Runs() || r.Phase() == stored.PhaseAsleep && d.stoppedThroughAutoscaler()):
		return d.stop(r)
	case w.Size > 0 && !r.Runs():
		return d.scaledUp()
	case w.Size > r.Size && watched:
		r = r.toDrowsy(d.now).refuse(keepawake.ScaledByHand.Because("it was scaled up"))
		r.Size = w.Size
		return save(r)
	}
	return Step{}
}

// ended reports whether the workload will never run again.
func (d *decision) ended() bool { return d.Workload.DeletionTimestamp != nil || d.Workload.Finished() }

func (d *decision) stop(r Record) Step {
	r = r.toStopped(d.now).refuse(keepawake.ScaledByHand.Because("it was scaled to zero by hand"))
	return save(r).saying("Stopped", "Scaled to zero by hand: traffic will not wake it")
}

// newRelease starts the app, so that a broken release shows at once.
func (d *decision) newRelease() Step {
	const by = "a new release"
	r, w := d.record.refuse(keepawake.NewRelease.Because("its pod template has changed")), d.Workload
	r.Release, r.LastFailure = Release{Template: w.Template, Seen: d.now, Unproven: stored.InRollout}, stored.Failure{}
	r.Queue = stored.Queue{} // At zero, the release would look as if it had rolled out.
	asleep := r.Phase() == stored.PhaseAsleep
	switch sleep := r.Sleep(); {
	case w.Size == 0 && asleep && d.Settings.DryRun:
		r.Resume = stored.Resume{}
		return save(d.toSleep(r, Sleep{SkipHoursUntil: sleep.SkipHoursUntil, DetachedFromGroup: sleep.DetachedFromGroup}, "a dry run does not wake it for a release"))
	case w.Size == 0 && asleep:
		return d.wakeInOrder(r, stored.WakeCause{At: d.now, By: by})
	case w.Size == 0 && r.Phase() == stored.PhaseStopped:
		return save(r)
	case w.Size == 0:
		return d.stop(r)
	case (d.redirected() || asleep && d.hasRoutes()) && !d.serving():
		return save(r.toWaking(by, d.now))
	}
	watch, _ := r.Watch()
	r.Size = w.Size
	return save(d.toRollout(r, d.redirected() || watch.FullyRedirected))
}

func (d *decision) scaledUp() Step {
	manager := cmp.Or(d.Workload.SizeManager, "someone")
	r := d.record.toWaking("a scale-up by "+manager, d.now)
	switch {
	case d.record.Phase() != stored.PhaseAsleep || d.zeroer() != nil:
		r.ScaleConflict = stored.ScaleConflict{}
		return save(r)
	case d.Redeployed || d.now.Sub(d.record.Since) > undoWindow:
		r.ScaleConflict = stored.ScaleConflict{By: manager}
		return save(r)
	}
	r.ScaleConflict = stored.ScaleConflict{Undone: r.ScaleConflict.Undone + 1, By: manager}
	if r.ScaleConflict.Undone < undosOfAConflict {
		return save(r)
	}
	r.ScaleConflict.Until = d.now.Add(backOff)
	return save(r).warning("BackingOff", backingOff(r.ScaleConflict).Message)
}

func backingOff(conflict stored.ScaleConflict) keepawake.Reason {
	return keepawake.ScaleConflict.Because(fmt.Sprintf("%s undid %d sleeps in a row, so Torpor backs off until %s: tell it to leave the size alone, as torpor doctor shows",
		conflict.By, conflict.Undone, conflict.Until.UTC().Format(time.RFC3339)))
}
