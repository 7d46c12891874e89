package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/stored"
)

const foundAtZero = "it was at zero when it was enrolled"

// enrol writes an app's first record, or a new one in place of one that is gone and not remembered.
func (d *decision) enrol() Step {
	w := d.Workload
	if !d.Enrolled && !d.redirected() {
		if stored.HasCopy(w.ObjectMeta) {
			return Step{Action: Forget}
		}
		return Step{}
	}
	r := Record{
		state: Awake{HandingBack: d.redirected()}, Install: d.Install, UID: w.UID,
		Release: Release{Template: w.Template, Seen: d.now, Unproven: stored.InRollout},
		Size:    max(w.Size, 1), IdleSince: d.now, Savings: stored.Savings{Since: d.now},
	}
	r = d.noteWay(r)
	r.Defaults, r.Seat.Shared, r.PausedPods = d.Defaults, d.Settings.Places.Exists(), d.doubtPods()
	if w.Size == 0 {
		r.Release.Unproven = stored.NeverStarted
	}
	if step := d.enrolFromRemains(r); step.Action != Wait {
		return step
	}
	switch {
	case w.Size > 0 && d.redirected() && !d.serving():
		return save(r.toWaking("a change to its manifest", d.now))
	case w.Size > 0 && w.Observed && w.RolledOut && d.serving() && !d.redirected():
		return d.enrolRunning(r)
	case w.Size > 0:
		return save(d.toRollout(r, d.redirected()))
	}
	return d.enrolAtZero(r)
}

// enrolAtZero writes all that is known at once. After the write the workload's controller is behind, and among thousands of
// apps it would seem for minutes not to have acted on a sleep.
func (d *decision) enrolAtZero(r Record) Step {
	if d.Workload.Observed {
		r.Release.Revision = d.Workload.Revision
	}
	if !d.Enrolled || d.Settings.DryRun || d.LendsTemplate || len(d.risks(true)) > 0 {
		return save(r.toStopped(d.now))
	}
	return d.sleepOn(d.toSleep(r, Sleep{Manual: true, DetachedFromGroup: d.groupRuns()}, foundAtZero))
}

// enrolRunning writes at once what would take three writes, each of which the workload's controller answers with two of its own.
func (d *decision) enrolRunning(r Record) Step {
	r.Release.Unproven = ""
	r = r.toAwake(d.now)
	d.record, d.Record = r, &r
	if step := d.updateNotes(); step.Action == Save {
		return step
	}
	return save(r)
}

func (d *decision) groupRuns() bool {
	return slices.ContainsFunc(d.Group.Peers, func(peer Peer) bool { return peer.Size > 0 })
}

// putBack writes the app's last record again, after a deploy has dropped it or has written a copy in its place, as
// kubectl rollout undo does. Whatever else that deploy has changed is followed in the same write.
func (d *decision) putBack() Step {
	r := *d.Lost
	r.PutBack = d.now
	// A DLX pod forwards the callers of a running app that has no record, so no agreement from before counts.
	switch s := r.state.(type) {
	case ClosingFailed:
		r.state = StartFailed{RetryWanted: s.RetryWanted}
	case SteppingBack:
		r.state = Waking{Began: s.Began}
	case Closing:
		r = r.cancelSleep(keepawake.RedirectUndone.Because("a tool has just replaced its annotation torpor/record"), d.now)
	}
	d.record, d.Record = r, &r
	if step := d.followOwner(); step.Action != Wait {
		return step
	}
	if step := r.state.advance(d); step.Action == Save && !step.Paced {
		return step
	}
	return save(r)
}

// The rest of this file enrols an app at zero whose record is damaged or gone, or has come with a backup or a copied manifest. Nothing
// tells a backup from a copy, so it takes over only what is harmless in both: the size, and whether traffic wakes the app.

// guessShown is how long an owner is told that the size to wake to is a guess.
const guessShown = 7 * 24 * time.Hour

// SizeGuess is what the owner of an app whose SizeGuessed is set must know.
const SizeGuess = "its " + stored.RecordKey + " was damaged or removed at zero, so its size before is not known, and Torpor has taken 1: " +
	"if that is wrong, scale it"

// enrolFromRemains completes an app's first record. It passes where there never was one.
func (d *decision) enrolFromRemains(r Record) Step {
	remains := stored.ReadRemains(d.Workload.ObjectMeta)
	if remains == nil && d.RedirectedForIt && d.Enrolled {
		remains = &stored.Remains{Damaged: true}
	}
	if remains == nil || d.Workload.Size > 0 {
		return Step{}
	}
	phase, copied := remains.Phase, stored.HasCopy(d.Workload.ObjectMeta)
	if copied && d.hasRoutes() || (copied || remains.Damaged) && phase != stored.PhaseAsleep && phase != stored.PhaseStopped {
		// Only a sleeping app's Services lead to the DLX.
		if phase = stored.PhaseAsleep; d.hasRoutes() && !d.redirected() {
			phase = stored.PhaseStopped
		}
	}
	if phase != stored.PhaseAsleep && phase != stored.PhaseStopped {
		return Step{}
	}
	r.Size, r.SizeGuessed = max(remains.Size, 1), remains.SizeGuessed
	if remains.Size < 1 {
		r.SizeGuessed = d.now
	}
	if remains.Template == r.Release.Template {
		r.Release.Unproven = remains.Unproven
	}
	// A risk does not stop it here: a restore may not have brought its Service yet. One that lasts wakes it.
	if phase == stored.PhaseStopped || d.Settings.DryRun {
		r = r.toStopped(d.now)
	} else {
		r = d.toSleep(r, Sleep{
			Manual: true, SkipHoursUntil: remains.SkipHoursUntil, ByAutoscaler: remains.ByAutoscaler,
			DetachedFromGroup: remains.DetachedFromGroup || d.groupRuns(),
		}, foundAtZero)
	}
	found := fmt.Sprintf("it is %s, and its size is %d", r.Phase(), r.Size)
	switch {
	case remains.Size < 1:
		return save(r).warning("DamagedRecord", fmt.Sprintf("It is %s, and %s", r.Phase(), SizeGuess))
	case copied:
		return save(r).warning("DamagedRecord",
			"An older copy has replaced its "+stored.RecordKey+" while Torpor did not run. Going by that and its Services, "+found)
	case remains.Damaged:
		return save(r).warning("DamagedRecord", "Its "+stored.RecordKey+" was damaged. Going by what is left, "+found)
	}
	return save(r).saying("Adopted", "Its torpor/record was copied from another workload, or restored. Going by that, "+found)
}
