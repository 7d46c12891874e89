package lifecycle

import (
	"reflect"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/companion"
	"github.com/torpor/torpor/internal/core/front"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has the decisions that change no phase.

// handedBack reports whether the app's Services are as their owner wrote them, and should be.
func (d *decision) handedBack() bool {
	return (d.record.Phase() == stored.PhaseAwake || d.record.Phase() == stored.PhaseStopped) && !d.redirected()
}

func (d *decision) forget() Step {
	// The callers of a front door that lags still come to a placeholder that is on its way out.
	draining := func(r Route) bool {
		return d.Placeholders.Linger && !d.passed(r.Since, d.Settle+front.Patience(nil, d.record.Proof))
	}
	if d.Enrolled || !d.handedBack() || d.Placeholders.Exist || slices.ContainsFunc(d.Routes, draining) ||
		d.record.Partition.Exists() || len(d.pausedPods()) > 0 || d.Stranded != "" ||
		slices.ContainsFunc(d.Companions, func(c *companion.Companion) bool { return c.Mark != nil }) {
		return Step{}
	}
	return Step{Action: Forget}.saying("Released", "Torpor has restored it, and no longer manages it")
}

// announceWake publishes the Event of a wake, which anyone may have written.
func (d *decision) announceWake() Step {
	r := d.record
	if !r.LastWake.Exists() || r.LastWake.Announced {
		return Step{}
	}
	r.LastWake.Announced = true
	return save(r).saying("Waking", "Woken by "+r.LastWake.Describe())
}

// updateNotes records the end of a hand-back, the release's revision, and the rule that keeps the app awake. It also
// takes times out of the future.
func (d *decision) updateNotes() Step {
	r := d.record
	if d.handedBack() && r.Redirected() {
		r.IdleSince = d.now
		if awake, runs := r.state.(Awake); runs {
			r.state = Awake{Rollout: awake.Rollout}
		} else {
			r.state = Stopped{}
		}
	}
	// Whoever wrote these may have a clock that is ahead. They would keep the app up until this one had caught up.
	for _, written := range []*time.Time{&r.LastWake.At, &r.IdleSince} {
		if written.Sub(d.now) > time.Second {
			*written = d.now
		}
	}
	if r.Queue.Behind && !d.standsBehind() {
		r.Queue = stored.Queue{}
	}
	if d.Workload.Observed {
		r.Release.Revision = d.Workload.Revision
	}
	r.Rule = d.keepAwake(false)
	if !r.Runs() {
		r.Rule = d.faultAtZero()
	}
	r.MissingPolicies = d.MissingPolicies
	if d.byPlaceholder() && r.Rule.Code != keepawake.Unreachable {
		r.MissingPolicies = nil
	}
	r = d.noteCallers(d.noteWay(r))
	r.Defaults = d.Defaults
	if r.Rule.Exists() {
		r.Evidence = keepawake.Reason{}
	}
	if !d.Settings.DryRun {
		r.DryRun = stored.Savings{}
	} else if !r.Runs() {
		r.DryRun = r.DryRun.Close(d.now)
	}
	if !slices.ContainsFunc(d.Pods, r.mayBePaused) {
		r.PausedPods = nil
	}
	r.Originals = d.originals()
	if !r.SizeGuessed.IsZero() && (r.Size != 1 || d.Workload.Size > 1 || d.passed(r.SizeGuessed, guessShown)) {
		r.SizeGuessed = time.Time{}
	}
	switch {
	case reflect.DeepEqual(r, *d.Record):
		return Step{}
	case d.record.Rule.IsFault() && !r.Rule.IsFault() && d.Enrolled:
		return save(r).saying("Resolved", "This no longer holds: "+d.record.Rule.Message)
	case !r.Rule.IsFault() || r.Rule.Code == d.record.Rule.Code:
		return save(r)
	case r.Runs():
		return save(r).warning("KeptUp", "It stays up: "+r.Rule.Message)
	case r.Rule.Code == keepawake.CannotRedirect:
		return save(r) // The controller has said so.
	}
	return save(r).warning("CannotWake", "A connection would not wake it: "+r.Rule.Message)
}

// originals returns the copies to keep of what the app's redirects have replaced. One outlasts a hand-back, so that the
// next redirect needs no write. A new one waits for the deploy that may have brought it, and may be about to write the workload.
func (d *decision) originals() (kept []stored.Original) {
	for _, r := range d.Routes {
		of := func(all []stored.Original) []stored.Original {
			return slices.DeleteFunc(slices.Clone(all), func(o stored.Original) bool { return o.Service != r.Service || !r.Wanted })
		}
		copied := of(d.record.Originals)
		if current := of(d.Originals); len(current) > 0 && !reflect.DeepEqual(current, copied) && d.passed(r.Since, deployPause) {
			copied = current
		}
		kept = append(kept, copied...)
	}
	return kept
}

// confirmOldPods has the pods that survive a short sleep trusted again, whatever state the app has reached since.
func (d *decision) confirmOldPods() Step {
	r, w := d.record, d.Workload
	// Without an observed generation, only time shows that the workload's controller has seen the wake.
	if r.Runs() && len(d.oldPods()) > 0 && w.Observed &&
		(!w.NoObservedGeneration || d.passed(Latest(r.LastWake.At, r.StartBegan()), d.Settle)) {
		return Step{Action: ConfirmOldPods}
	}
	return Step{}
}
