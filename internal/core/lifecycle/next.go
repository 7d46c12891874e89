package lifecycle

import "time"

// Next returns the one write that brings the app closer to where it should be, or a wait. The same observation at the
// same time always gives the same step. It is the first step of the controller's Plan.
//
// The decisions come in this order, and the first that has a write wins. That write brings a new observation, and so
// the next call.
func Next(seen Observation, now time.Time) Step {
	d := newDecision(seen, now)
	switch {
	// 1. A deploy that is under way is left to finish.
	case !d.passed(seen.DeployedSince, deployPause):
		return Step{After: d.after}
	// 2. So is the workload's own controller, as it takes up a change.
	case d.leavesToController():
		return d.stayQuiet()
	// 3. An app without a record gets its last one back, or its first.
	case seen.Record == nil && seen.Lost != nil:
		return d.putBack()
	case seen.Record == nil:
		return d.enrol()
	}
	for _, decide := range []func() Step{
		// 4. What others have done to the workload overrules the state: a release, a change of size, a deletion.
		d.followOwner,
		// 5. A request for sleep spreads through the group, and so does its refusal.
		d.followGroup,
		// 6. What holds back the pods of a wake is taken away.
		d.resume,
		// 7. The state makes its own move.
		func() Step { return d.record.state.advance(d) },
		// 8. The Services follow the state.
		d.reroute,
		// 9. An app that has opted out and is restored loses its record.
		d.forget,
		// 10. What others read from the record is brought up to date. It comes late, so that it delays no wake.
		d.announceWake, d.updateNotes,
		// 11. Its autoscalers and backups follow the state. A write that is refused there holds up nothing above.
		d.switchCompanions,
		// 12. Pods that have survived a short sleep are trusted again.
		d.confirmOldPods,
		// 13. A wait that has passed its deadline is made known.
		d.noteOverdue,
	} {
		if step := decide(); step.Action != Wait {
			return step
		}
	}
	return Step{After: d.after}
}

// A decision is one look at an app. Each of its methods that returns a Step returns the zero Step to pass.
type decision struct {
	Observation
	now    time.Time
	record Record
	// after is the time until the nearest deadline that was asked about and not reached.
	after time.Duration
}

func newDecision(seen Observation, now time.Time) *decision {
	d := &decision{Observation: seen, now: now}
	if seen.Record != nil {
		d.record = *seen.Record
	}
	return d
}

// passed reports whether span has passed since start. If not, the wait ends when it has.
func (d *decision) passed(start time.Time, span time.Duration) bool {
	left := start.Add(span).Sub(d.now)
	if left > 0 && (d.after == 0 || left < d.after) {
		d.after = left
	}
	return left <= 0
}

// whileWaiting returns the step for an app whose paced wake is still some time away. Its Services follow the DLX meanwhile.
func whileWaiting(seen Observation, wait time.Duration, now time.Time) Step {
	d := newDecision(seen, now)
	if step := d.reroute(); step.Action != Wait {
		return step
	}
	d.passed(now, wait)
	return Step{After: d.after}
}
