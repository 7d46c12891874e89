package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file says when apps go to sleep by themselves.

// A Member is one of the apps that are judged together.
type Member struct {
	Seen     Observation
	Evidence Evidence
}

// A Verdict is the outcome for a group, or for an app on its own.
type Verdict struct {
	// Steps has a write or a Wait for each member.
	Steps []Step
	// Sleeper is the member to request sleep for, which the others then follow. It is nil if they stay up.
	Sleeper *Member
	// Warm means that they are idle and stay up, unless their room is needed.
	Warm bool
	// IdleFor is how long all of them have been found idle, at least.
	IdleFor time.Duration
}

// JudgeGroup judges a group, or an app on its own. They are due to sleep if all are idle, and none stays warm.
// If their traffic is not judged, they are due when the hours of one have ended, unless a source objects. It brings the
// LastUse of each member's evidence up to date.
func JudgeGroup(members []Member, now time.Time) Verdict {
	counted := shareCounters(members)
	used := slices.ContainsFunc(members, func(m Member) bool { return m.Evidence.ShowsUse() })
	afterHours := slices.IndexFunc(members, func(m Member) bool { return !m.Seen.idlesByTraffic() && m.Seen.HoursEnded(now) })
	var verdict Verdict
	// A lone app whose start has failed is the controller's to stop.
	idle := len(members) > 1 || slices.ContainsFunc(members, func(m Member) bool { return m.Seen.Judged() })
	for i := range members {
		seen, evidence := &members[i].Seen, &members[i].Evidence
		evidence.LastUse = sourcesUse(seen, *evidence, now)
		if evidence.SourcesUse = evidence.LastUse; seen.Judged() || seen.InDryRun() {
			evidence.LastUse = Latest(seen.IdleSince(now), evidence.LastUse)
		}
		step, ready := Judge(*seen, *evidence, now)
		if seen.InDryRun() {
			evidence.Counted = counted
			if used {
				evidence.LastUse, evidence.SourcesUse = now, now
			}
			step = estimateDryRun(*seen, *evidence, used, now)
		} else if afterHours >= 0 && seen.undisturbed() && !seen.Judged() {
			step = RecordEvidence(*seen.Record, evidence.objection())
		}
		if ready {
			verdict.IdleFor = min(cmp.Or(verdict.IdleFor, seen.IdleAfter()), seen.IdleAfter())
		}
		verdict.Steps, idle = append(verdict.Steps, step), idle && (ready || seen.dormant(now)) && seen.Group.Job == ""
	}
	switch {
	case idle && staysWarm(members, now):
		verdict.Warm = true
	case idle:
		verdict.Sleeper = stopsLast(members)
	case afterHours >= 0 && !slices.ContainsFunc(members, func(m Member) bool { return m.Evidence.objection().Exists() }):
		verdict.Sleeper = &members[afterHours]
	}
	verdict.noteWarmth(members, now)
	return verdict
}

// shareCounters makes all members busy if one is, and reports whether the counters speak for the whole group.
func shareCounters(members []Member) (counted bool) {
	busy, counted := "", true
	for i := range members {
		seen, evidence := &members[i].Seen, &members[i].Evidence
		if seen.Group.Job != "" && evidence.Busy {
			// It may be the Job's traffic, which keeps the group up while it lasts and does not count as use.
			evidence.Busy, evidence.Counted = false, false
		}
		if evidence.Busy && seen.usesCounters() {
			busy = seen.Workload.String()
		}
		counted = counted && evidence.Counted && len(seen.Risks) == 0 && (seen.Record == nil || !seen.Record.Starting())
	}
	for i := range members {
		if evidence := &members[i].Evidence; busy != "" && !evidence.Busy {
			evidence.Busy, evidence.busyPeer = true, busy+" of its group"
		}
	}
	return counted
}

func (seen *Observation) usesCounters() bool {
	return seen.NeedsCounters() || seen.Settings.DryRun
}

func stopsLast(members []Member) (last *Member) {
	for i := range members {
		if m := &members[i]; m.Seen.Workload.Size > 0 && m.Seen.Settings.Order <= cmp.Or(last, m).Seen.Settings.Order {
			last = m
		}
	}
	return last
}

func sourcesUse(seen *Observation, evidence Evidence, now time.Time) time.Time {
	switch {
	case seen.InDryRun() && evidence.LastUse.IsZero():
		return now // Nothing but the judge's memory says when its counters were last busy.
	case !seen.Judged() && !seen.InDryRun():
		return time.Time{}
	case evidence.Busy && seen.usesCounters() || evidence.KeepAwake.Exists():
		return now
	}
	return evidence.LastUse
}

// dormant reports whether an app that is not judged by its traffic has nothing against its group's sleep.
func (seen *Observation) dormant(now time.Time) bool {
	r, idleAfter := seen.Record, seen.IdleAfter()
	return r != nil && (Peer{Record: *r, Size: seen.Workload.Size}.leftOut() ||
		r.state == StartFailed{} && !r.Rule.Exists() && idleAfter != settings.Never && now.Sub(r.IdleSince) >= idleAfter)
}

// This part keeps idle apps up for their torpor/keep-warm.

// staysWarm reports whether idle apps are left up. In a group, the one that asks for the longest decides.
func staysWarm(members []Member, now time.Time) bool {
	var lastUse time.Time
	for i := range members {
		lastUse = Latest(lastUse, members[i].Evidence.LastUse)
	}
	return slices.ContainsFunc(members, func(m Member) bool {
		return m.Seen.Judged() && m.Seen.Settings.KeepWarm > 0 && !m.Seen.pauses() &&
			now.Sub(lastUse)-m.Seen.IdleAfter() < m.Seen.Settings.KeepWarm
	})
}

// noteWarmth adds to a verdict's steps that its apps have become warm, or have ceased to be.
func (v *Verdict) noteWarmth(members []Member, now time.Time) {
	for i := range members {
		seen, step := &members[i].Seen, &v.Steps[i]
		if seen.Record == nil || !seen.undisturbed() {
			continue
		}
		r, since := *seen.Record, seen.Record.WarmSince
		if step.Action == Save {
			r = step.Record
		}
		switch {
		case since.IsZero() && v.Warm:
			r.WarmSince = now
			*step = save(r).saying("Warm", "It is idle, and stays up for its torpor/keep-warm unless its room is needed")
		case since.IsZero():
		case slices.ContainsFunc(members, func(m Member) bool { return m.calledAfter(since) }):
			r.WarmSince, r.Savings = time.Time{}, r.Savings.Avoid()
			*step = save(r)
		case now.Sub(members[i].Evidence.LastUse) < seen.IdleAfter() ||
			!slices.ContainsFunc(members, func(m Member) bool { return m.Seen.Settings.KeepWarm > 0 }):
			r.WarmSince = time.Time{}
			*step = save(r)
		}
	}
}

// calledAfter reports whether the app has had use since a time that would have woken it from sleep.
func (m Member) calledAfter(since time.Time) bool {
	return m.Evidence.Busy && m.Seen.usesCounters() ||
		slices.ContainsFunc(m.Seen.Replicas, func(r Replica) bool { return r.Open > 0 || r.LastUse.After(since) })
}

// Warm reports whether the app was last found idle and was left up, and nothing has come against its sleep since.
func (r Record) Warm() bool {
	return r.Phase() == stored.PhaseDrowsy && !r.WarmSince.IsZero() && !r.Request.Exists() && !r.KeptAwake().Exists()
}

// InDryRun reports whether the app is in a dry run, in which its sleeps are estimated and not made.
func (seen *Observation) InDryRun() bool {
	return seen.Record != nil && seen.Record.Phase() == stored.PhaseAwake && seen.Record.Install == seen.Install &&
		seen.Workload.Size > 0 &&
		seen.Enrolled && seen.Settings.DryRun
}

// ShowsUse reports whether something would have woken an app that is not behind the DLX, or kept it up.
func (e Evidence) ShowsUse() bool { return e.Busy || e.Called || e.KeepAwake.Exists() }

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
