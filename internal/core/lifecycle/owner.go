package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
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
	case w.Size > 0 && r.IsPaused():
		return Step{} // It needs a place first.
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
		return save(d.toSleep(r, Sleep{SkipHoursUntil: sleep.SkipHoursUntil, DetachedFromGroup: sleep.DetachedFromGroup},
			"a dry run does not wake it for a release"))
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
	return keepawake.ScaleConflict.Because(fmt.Sprintf("%s undid %d sleeps in a row, so Torpor backs off until %s: "+
		"tell it to leave the size alone, as torpor doctor shows",
		conflict.By, conflict.Undone, conflict.Until.UTC().Format(time.RFC3339)))
}

// deployPause is how long a deploy has an app's objects to itself. A deploy writes them one by one, and the answer to
// its first write would meet its second: kubectl replace fails if an object changes between its read and its write.
const deployPause = 500 * time.Millisecond

// amidDeploy reports whether a deploy has changed a redirected app, in a way whose repair no caller waits for.
func (seen *Observation) amidDeploy() bool {
	broken := slices.ContainsFunc(seen.Routes, func(r Route) bool { return r.Wanted && r.Position == routing.ProxyOnly && !r.Intact })
	switch {
	case broken || seen.Workload.Size == 0 || !seen.serving() || !seen.dlxReady():
		return false
	case seen.Record == nil:
		return seen.redirected()
	}
	watch, _ := seen.Record.Watch()
	return watch.FullyRedirected && (seen.Record.Release.Template != seen.Workload.Template || !seen.proxyOnly())
}

// These bound the wait for a workload's controller. Nothing shows when an operator has taken up a release.
const answerPatience, operatorPause = 20 * time.Second, 5 * time.Second

// unanswered reports whether the workload's controller has yet to act on a release, or its operator on a new size.
// Each begins with a write of the status at the version that it has seen, which any write of Torpor's would fail. A
// Deployment's deadline then never starts, and Zalando's operator drops the change.
func (seen *Observation) unanswered() bool {
	r, w := cmp.Or(seen.Record, seen.Lost), seen.Workload
	switch {
	case r == nil:
		return w.Size > 0 && !w.Observed
	case !w.Kind.Operated():
		return w.Size > 0 && seen.awaitsRollout(r)
	}
	live := model.Count(seen.Pods, (*model.Pod).Live)
	return r.Release.Template != w.Template || (w.Size == 0) != (live == 0) || w.Size > max(r.Size, live)
}

func (seen *Observation) awaitsRollout(r *Record) bool {
	w, inRollout := seen.Workload, r.Release.Unproven == stored.InRollout
	switch {
	case r.Resume.Exists() || r.Lingers:
		return false // It is the controller that waits, for Torpor.
	case !w.Observed && (r.Release.Template != w.Template || inRollout && r.Release.Revision == ""):
		return true
	}
	// With Recreate, the rollout begins only once the old pods have ended.
	return inRollout && w.Takeover == model.Recreate && !w.Paused && !w.Deadline.Running && !w.Deadline.Passed &&
		!slices.ContainsFunc(seen.Pods, func(pod *model.Pod) bool { return pod.Live() && pod.Node != "" })
}

// recreating reports whether the workload's controller is waiting for an old pod, whose node may yet end it.
func (seen *Observation) recreating(now time.Time) bool {
	return seen.Workload.Takeover == model.Recreate && slices.ContainsFunc(seen.Pods, func(pod *model.Pod) bool {
		return pod.DeletionTimestamp != nil && now.Sub(pod.DeletionTimestamp.Time) < lingerPatience
	})
}

func (d *decision) leavesToController() bool {
	patience := answerPatience
	if last := cmp.Or(d.Record, d.Lost); d.Workload.Kind.Operated() && last != nil && last.Release.Template != d.Workload.Template {
		patience = operatorPause
	}
	return !d.passed(d.UnansweredSince, patience)
}

// stayQuiet makes the steps that write other objects than the workload.
func (d *decision) stayQuiet() Step {
	if d.Record != nil {
		for _, decide := range []func() Step{d.reroute, d.switchCompanions} {
			if step := decide(); step.Action != Wait {
				return step
			}
		}
	}
	return Step{After: d.after, Quiet: true}
}
