package lifecycle

import (
	"time"

	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// InDryRun reports whether the app is in a dry run, in which its sleeps are estimated and not made.
func (seen *Observation) InDryRun() bool {
	return seen.Record != nil && seen.Record.Phase() == stored.PhaseAwake && seen.Record.Install == seen.Install && seen.Workload.Size > 0 &&
		seen.Enrolled && seen.Settings.DryRun
}

// usedInDryRun reports whether something would have woken the app, or kept it up.
func (m Member) usedInDryRun() bool {
	return m.Evidence.Busy || m.Evidence.Called || m.Evidence.KeepAwake.Exists()
}

// estimateDryRun keeps the savings of a dry run. The app would be asleep once no source has seen use of its group for
// idle-after and keep-warm, and no rule or doubt stands against that.
func estimateDryRun(seen Observation, evidence Evidence, groupUsed bool, now time.Time) Step {
	r, s := *seen.Record, seen.Settings
	held, _ := s.HeldUntil(now)
	used := groupUsed || !held.IsZero() || seen.Group.Job != ""
	seen.Settings.DryRun = false
	barred := evidence.Uncounted != "" || s.IdleAfter == settings.Never || newDecision(seen, now).keepAwake(false).Exists()
	certain := evidence.Counted && !evidence.Pending && !evidence.Doubt.Exists()
	idleFor := now.Sub(Latest(evidence.LastUse, r.Release.Seen, r.DryRun.Since))
	switch asleep := !r.DryRun.From.IsZero(); {
	case r.DryRun.Since.IsZero():
		r.DryRun.Since = now
	case asleep && (used || r.Release.Seen.After(r.DryRun.From)):
		r.DryRun = r.DryRun.Wake(now)
	case asleep && barred:
		r.DryRun = r.DryRun.Close(now)
	case !asleep && !used && !barred && certain && idleFor-s.IdleAfter >= s.KeepWarm:
		r.DryRun = r.DryRun.Open(now, seen.Workload.Requests.Times(float64(seen.Workload.Size)))
	default:
		return Step{}
	}
	return save(r)
}
