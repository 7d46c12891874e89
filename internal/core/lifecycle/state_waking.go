package lifecycle

import (
	"fmt"
	"time"

	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// Waking is an app whose size is above zero again. The DLX holds its callers until a pod is ready, or the start fails.
type Waking struct{ Began time.Time }

// Phase is a part of State.
func (Waking) Phase() stored.Phase { return stored.PhaseWaking }

func (s Waking) advance(d *decision) Step {
	r := d.record
	switch {
	case d.serving():
		return d.started()
	case !d.Enrolled && !d.dlxReady() || d.leavesStart():
		return save(r.toAwake(d.now).refuse(restoring()))
	case r.Request.Manual || r.Request.EndsTurn:
		return d.answerRequest()
	case r.Request.Exists():
		return save(r.refuse(keepawake.Starting.Because("it is still starting")))
	case d.stepsBack():
		r.state = SteppingBack{Began: s.Began, ID: d.NextClosingID}
		return save(r)
	}
	if failure := d.failure(); failure.Exists() {
		return d.fail(failure)
	}
	return Step{}
}

func (Waking) position(d *decision, r Route) routing.Position {
	if d.startsWithoutDLX(r) {
		return routing.PodsOnly
	}
	if !r.Headless && (d.startsUncalled() || d.Stack.Exists) {
		return routing.ProxyOnly
	}
	return d.withoutPods(r)
}

func (Waking) admit() (caller, own Admission) { return Forward, Forward }

func (s Waking) store(into *stored.Record) { into.Redirected, into.StartBegan = true, s.Began }

// leavePatience is how long an install that is being removed holds the callers of an app that starts.
const leavePatience = time.Minute

// leavesStart reports whether an install that is being removed has waited long enough for a start. The app has its size, and
// needs no more than its Services. A pod that lacks room is not waited for.
func (d *decision) leavesStart() bool {
	patience := leavePatience
	if d.finding().Class == diagnose.NoCapacity {
		patience = diagnosisDelay
	}
	return d.Leaving && d.record.Starting() && d.passed(d.StartSeen, patience)
}

// started ends a wake, once a pod is ready.
func (d *decision) started() Step {
	r, began := d.record, d.record.StartBegan()
	if step := d.announceWake(); step.Action != Wait {
		return step
	}
	took := max(d.now.Sub(r.Since), 0) // Whoever woke it may have a clock that is ahead.
	awake := Awake{HandingBack: true}
	if d.Workload.Unfinished {
		awake.Rollout = began // It is the last release that serves.
	}
	r = r.enter(awake, d.now)
	if d.staysInPath() || d.startsUncalled() && d.idlesByTraffic() && !d.keepAwake(false).Exists() {
		r = r.toDrowsy(d.now)
	}
	switch {
	case began.IsZero(): // Its pods have recovered from a failed start, which says nothing about the next one.
	case r.LastWake.Scheduled:
		r.Savings = r.Savings.Started(d.now.Sub(began)) // Its wait for a turn is no part of the start.
	default:
		r.Savings = r.Savings.Started(d.now.Sub(r.LastWake.At))
	}
	if r.Release.Unproven != stored.InRollout || d.Workload.RolledOut {
		r.Release.Unproven = ""
	}
	r.Resume = stored.Resume{}
	r.Size, r.LastStarted, r.LastFailure, r.Queue = d.Workload.Size, d.now, stored.Failure{}, stored.Queue{}
	return save(r).saying("Awake", fmt.Sprintf("A pod is ready after %s", took.Round(100*time.Millisecond)))
}
