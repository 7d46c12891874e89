package lifecycle

import (
	"cmp"
	"slices"

	"github.com/torpor/torpor/internal/stored"
)

const foundAtZero = "it was at zero when Torpor took it up"

// enrol writes an app's first record, or a new one in place of one that a deploy has dropped.
func (d *decision) enrol() Step {
	if !d.Enrolled && !d.redirected() {
		return Step{}
	}
	w, lost := d.Workload, *cmp.Or(d.Lost, &Record{})
	r := Record{
		state: Awake{HandingBack: d.redirected()}, Install: d.Install, UID: w.UID,
		Release: Release{Template: w.Template, Previous: w.Revision, Seen: d.now, Unproven: stored.InRollout},
		Size:    max(w.Size, 1), IdleSince: d.now, Savings: d.Savings,
	}
	r.Savings.Since = cmp.Or(r.Savings.Since, d.now)
	if w.Size == 0 {
		r.Release.Unproven = stored.NeverStarted
	}
	if step := d.enrolFromRemains(r); step.Action != Wait {
		return step
	}
	if w.Size == 0 && d.Lost != nil && !lost.Runs() {
		r.Size, r.SizeGuessed = lost.Size, lost.SizeGuessed
	}
	if w.Size == 0 && lost.Phase() == stored.PhaseAsleep {
		// If what dropped the record also brought a release, the next step wakes the app for it.
		r.Release.Template, r.Release.Unproven = lost.Release.Template, lost.Release.Unproven
	}
	switch watch, _ := lost.Watch(); {
	case w.Size > 0 && (d.redirected() || lost.Redirected()) && !d.serving():
		// The deploy that dropped the record may have undone the redirect too.
		return save(r.toWaking("a change to its manifest", d.now))
	case w.Size > 0:
		return save(d.toRollout(r, d.redirected() || watch.FullyRedirected))
	case lost.Phase() == stored.PhaseStopped || !d.Enrolled || d.Settings.DryRun || len(d.risks(true)) > 0:
		return save(r.toStopped(d.now))
	}
	return save(d.toSleep(r, Sleep{Manual: true, DetachedFromGroup: lost.Sleep().DetachedFromGroup || d.Lost == nil && d.groupRuns()}, foundAtZero))
}

func (d *decision) groupRuns() bool {
	return slices.ContainsFunc(d.Group.Peers, func(peer Peer) bool { return peer.Size > 0 })
}
