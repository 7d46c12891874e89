package lifecycle

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/torpor/torpor/internal/keepawake"
	"github.com/torpor/torpor/internal/stored"
)

// This file follows what others do to a workload: they release to it, scale it, and delete it.

const (
	// undoWindow is how soon after a sleep a scale-up counts as undoing it. A later one costs no more than a caller would.
	undoWindow       = time.Minute
	undosOfAConflict = 3
	backOff          = time.Hour
)

func (d *decision) followOwner() Step {
	r, w, rolledBack := d.record, d.Workload, d.rolledBack()
	switch _, watched := r.Watch(); {
	case r.Install != d.Install:
		r.Install = d.Install
		return save(r)
	case d.ended() && r.Phase() != stored.PhaseStopped:
		return save(r.toStopped(d.now).refuse(keepawake.Ended.Because("it has ended")))
	case d.ended():
		return Step{}
	case r.Release.Template != w.Template || rolledBack:
		return d.newRelease(rolledBack)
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

// zeroIsUnexplained reports whether it is too early to tell a scale to zero by hand from a rollback during sleep, which
// brings back the record of a running app. The Deployment's controller tells them apart, by raising the revision.
func (d *decision) zeroIsUnexplained() bool {
	return d.Workload.Size == 0 && d.record.Runs() && !d.Workload.Observed && !d.ended()
}

// ended reports whether the workload will never run again.
func (d *decision) ended() bool { return d.Workload.DeletionTimestamp != nil || d.Workload.Finished() }

// rolledBack reports whether the record has come back together with its template.
func (d *decision) rolledBack() bool {
	recorded, w := d.record.Release, d.Workload
	if recorded.Template != w.Template || w.Revision == "" {
		return false
	}
	if recorded.Revision != "" {
		return recorded.Revision != w.Revision
	}
	// The record's own release raises the revision by one at most. Leaving it and coming back raises it by two.
	previous, _ := strconv.Atoi(recorded.Previous)
	current, _ := strconv.Atoi(w.Revision)
	return current > previous+1
}

func (d *decision) stop(r Record) Step {
	r = r.toStopped(d.now).refuse(keepawake.ScaledByHand.Because("it was scaled to zero by hand"))
	return save(r).saying("Stopped", "Scaled to zero by hand: traffic will not wake it")
}

// newRelease starts the app, so that a broken release shows at once.
func (d *decision) newRelease(rolledBack bool) Step {
	const by = "a new release"
	r, w := d.record.refuse(keepawake.NewRelease.Because("a new release came")), d.Workload
	r.Release, r.LastFailure = Release{Template: w.Template, Previous: w.Revision, Seen: d.now, Unproven: stored.InRollout}, stored.Failure{}
	r.Queue = stored.Queue{} // At zero, the release would look as if it had rolled out.
	asleep := r.Phase() == stored.PhaseAsleep
	if rolledBack {
		// The record is as old as the template, and says nothing about the present.
		asleep = d.redirected() || !d.hasRoutes() && r.Phase() != stored.PhaseStopped
	}
	switch sleep := r.Sleep(); {
	case w.Size == 0 && asleep && d.Settings.DryRun:
		return save(d.toSleep(r, Sleep{SkipHoursUntil: sleep.SkipHoursUntil, DetachedFromGroup: sleep.DetachedFromGroup}, "a dry run does not wake it for a release"))
	case w.Size == 0 && asleep && r.Phase() == stored.PhaseAsleep:
		return d.wakeInOrder(r, stored.WakeCause{At: d.now, By: by})
	case w.Size == 0 && asleep:
		return wakeTo(r, d.wakeSize(r), by, d.now)
	case w.Size == 0 && r.Phase() == stored.PhaseStopped:
		return save(r)
	case w.Size == 0:
		return d.stop(r)
	case d.redirected() && !d.serving():
		return save(r.toWaking(by, d.now))
	}
	r.Size = w.Size
	return save(d.toRollout(r, d.redirected()))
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
