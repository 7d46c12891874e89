package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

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
