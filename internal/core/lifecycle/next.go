package lifecycle

import (
	"time"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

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
		return Step{After: d.after, Quiet: true}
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
		// 6. What holds back the pods of a wake is taken away, and the app takes or gives a place in its pool.
		d.resume, d.resumeStrays, d.followPool,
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

// An Action is a kind of step.
type Action int

const (
	// Wait writes nothing.
	Wait Action = iota
	// Save writes the record, and the size if one is given, under the workload's resource version.
	Save
	// Forget removes the record.
	Forget
	// Reroute makes the next write that brings one route to a position.
	Reroute
	// ConfirmOldPods asks the workload's controllers which of the record's OldPods will stay, and takes those out.
	ConfirmOldPods
	// ResumeRelease gives the release From its pods again, and then saves as Save does.
	ResumeRelease
	// SetSwitch sets a companion's switch, and marks it in the same write.
	SetSwitch
	// RestoreSwitch removes a companion's mark, and puts its switch back unless the owner has written that since.
	RestoreSwitch
	// SaveHelper writes a helper that a headless Service needs.
	SaveHelper
	// AddPlaceholder makes one that is missing.
	AddPlaceholder
	// DropPlaceholder deletes any.
	DropPlaceholder
	// DropSparePlaceholder deletes one that no post needs.
	DropSparePlaceholder
	// CallPods begins a PodCall, if the API server still has the record that was observed.
	CallPods
	// Disown takes Torpor out of the managedFields of the workload and its routes.
	Disown
)

// A Step is one write, or a wait.
type Step struct {
	Action Action
	Record Record
	Size   *int32
	// Switch, if it exists, is set in the workload by the same write.
	Switch model.Switch
	From   stored.Resume
	Call   PodCall
	// NeedsPlace marks a start or a resume. If the API server's records leave the app no place, GiveBack is made instead.
	NeedsPlace bool
	// Paced marks a wake that no caller waits for, which must not start with a thousand others.
	Paced bool
	// Route is an index into the observation's Routes.
	Route int
	To    routing.Position
	// Companion is an index into the observation's Companions.
	Companion int
	// Event, if it has a reason, is published once the write is made.
	Event Event
	// After is when a Wait ends although nothing has changed. Zero means never.
	After time.Duration
	// Quiet marks a Wait during which the workload must not be written at all.
	Quiet bool
}

// An Event tells the app's owner what Torpor did.
type Event struct {
	Reason, Message string
	Warning         bool
}

func save(record Record) Step { return Step{Action: Save, Record: record} }

func (s Step) saying(reason, message string) Step {
	s.Event = Event{Reason: reason, Message: message}
	return s
}

func (s Step) warning(reason, message string) Step {
	s.Event = Event{Reason: reason, Message: message, Warning: true}
	return s
}
