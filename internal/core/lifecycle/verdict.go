package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/settings"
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
	used := slices.ContainsFunc(members, Member.usedInDryRun)
	afterHours := slices.IndexFunc(members, func(m Member) bool { return !m.Seen.idlesByTraffic() && m.Seen.HoursEnded(now) })
	var verdict Verdict
	// A lone app whose start has failed is the controller's to stop.
	idle := len(members) > 1 || slices.ContainsFunc(members, func(m Member) bool { return m.Seen.Judged() })
	for i := range members {
		seen, evidence := &members[i].Seen, &members[i].Evidence
		evidence.LastUse = lastUse(seen, *evidence, now)
		step, ready := Judge(*seen, *evidence, now)
		if seen.InDryRun() {
			if evidence.Counted = counted; used {
				evidence.LastUse = now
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

func lastUse(seen *Observation, evidence Evidence, now time.Time) time.Time {
	switch {
	case seen.InDryRun() && evidence.LastUse.IsZero():
		return now // Nothing but the judge's memory says when its counters were last busy.
	case !seen.Judged() && !seen.InDryRun():
		return time.Time{}
	case evidence.Busy && seen.usesCounters() || evidence.KeepAwake.Exists():
		return now
	}
	return Latest(seen.IdleSince(now), evidence.LastUse)
}

// dormant reports whether an app that is not judged by its traffic has nothing against its group's sleep.
func (seen *Observation) dormant(now time.Time) bool {
	r, idleAfter := seen.Record, seen.IdleAfter()
	return r != nil && (Peer{Record: *r, Size: seen.Workload.Size}.leftOut() ||
		r.state == StartFailed{} && !r.Rule.Exists() && idleAfter != settings.Never && now.Sub(r.IdleSince) >= idleAfter)
}
