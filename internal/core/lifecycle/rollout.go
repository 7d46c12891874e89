package lifecycle

import (
	"cmp"
	"time"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/stored"
)

// defaultDeadline is a Deployment's default, and serves for the kinds that have none.
const defaultDeadline = 10 * time.Minute

// awaitsDeadline reports whether a rollout has stalled, and its deadline has yet to pass. At zero it would count as
// complete, and whoever waits for it would take a broken release for a good one.
func (d *decision) awaitsDeadline() bool {
	r, w := d.record, d.Workload
	inRollout := r.Release.Unproven == stored.InRollout
	if r.Starting() || w.Size == 0 || w.RolledOut && d.serving() || w.Deadline.Passed {
		return false
	}
	// A Deployment counts no deadline for a release that came while it was at zero.
	return w.Deadline.Running && (inRollout || r.LastFailure.Exists()) || inRollout && !d.passed(r.Release.Seen, cmp.Or(w.Deadline.Span, defaultDeadline))
}

// followRollout ends a start that an enrolment or a release began while the app was Awake or Drowsy.
func (d *decision) followRollout() Step {
	r := d.record
	if d.Workload.RolledOut && d.serving() {
		if !r.Starting() && !r.LastFailure.Exists() && r.Release.Unproven == "" {
			return Step{}
		}
		r.Release.Unproven = ""
		return save(r.endRollout(stored.Failure{}, d.now))
	}
	// A Drowsy app has callers to answer, whenever its pods break.
	if !r.Starting() && (r.Phase() != stored.PhaseDrowsy || d.serving()) {
		return Step{}
	}
	failure := d.failure()
	if !failure.Exists() {
		return Step{}
	}
	switch reason := d.keepAwake(false); {
	case d.Workload.Unfinished && d.serving() && d.finding().Detail == "":
		return save(r.endRollout(stored.Failure{}, d.now)) // It is paused, or waits to be promoted.
	case !d.serving() && (!reason.Exists() || reason.Code == keepawake.Starting):
		return d.fail(failure)
	case r.Starting():
		return save(r.endRollout(failure, d.now)).warning("StartFailed", failure.Detail)
	}
	return Step{}
}

func (r Record) endRollout(failure stored.Failure, now time.Time) Record {
	switch s := r.state.(type) {
	case Awake:
		r.state = Awake{HandingBack: s.HandingBack}
	case Drowsy:
		r.state = Drowsy{Watch{FullyRedirected: s.FullyRedirected}}
	}
	if r.LastFailure, r.IdleSince = failure, now; failure.Exists() {
		r.Savings = r.Savings.Mark(failure.Condition(), now)
	} else {
		r.Savings = r.Savings.Mark(stored.Up, now)
	}
	return r
}

// toRollout returns the record of an app that a deploy has left with its pods.
func (d *decision) toRollout(r Record, wasRedirected bool) Record {
	r = r.enter(Awake{HandingBack: d.redirected(), Rollout: d.now}, d.now)
	if wasRedirected && d.staysInPath() {
		r = r.toDrowsy(d.now)
	}
	return r
}
