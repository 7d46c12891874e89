package lifecycle

import (
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/stored"
)

// This file keeps idle apps up for their torpor/keep-warm.

// staysWarm reports whether idle apps are left up. In a group, the one that asks for the longest decides.
func staysWarm(members []Member, now time.Time) bool {
	var lastUse time.Time
	for i := range members {
		lastUse = Latest(lastUse, members[i].Evidence.LastUse)
	}
	return slices.ContainsFunc(members, func(m Member) bool {
		return m.Seen.Judged() && m.Seen.Settings.KeepWarm > 0 && now.Sub(lastUse)-m.Seen.IdleAfter() < m.Seen.Settings.KeepWarm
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
		case now.Sub(members[i].Evidence.LastUse) < seen.IdleAfter() || !slices.ContainsFunc(members, func(m Member) bool { return m.Seen.Settings.KeepWarm > 0 }):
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
