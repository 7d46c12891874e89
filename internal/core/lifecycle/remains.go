package lifecycle

import (
	"fmt"
	"time"

	"github.com/torpor/torpor/internal/core/stored"
)

// This file enrols an app at zero whose record is damaged or gone, or has come with a backup or a copied manifest. Nothing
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
	if r.Size, r.SizeGuessed = max(remains.Size, 1), remains.SizeGuessed; remains.Size < 1 {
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
		return save(r).warning("DamagedRecord", "A copy of any age has replaced its "+stored.RecordKey+" while Torpor did not run. By that and its Services, "+found)
	case remains.Damaged:
		return save(r).warning("DamagedRecord", "Its "+stored.RecordKey+" was damaged. By what is left, "+found)
	}
	return save(r).saying("Adopted", "It has come with the record of another workload. By that, "+found)
}
