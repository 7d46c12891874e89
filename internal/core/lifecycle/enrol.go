package lifecycle

import (
	"slices"

	"github.com/torpor/torpor/internal/core/stored"
)

const foundAtZero = "it was at zero when Torpor took it up"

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
	if w.Size == 0 {
		r.Release.Unproven = stored.NeverStarted
	}
	if step := d.enrolFromRemains(r); step.Action != Wait {
		return step
	}
	switch {
	case w.Size > 0 && d.redirected() && !d.serving():
		return save(r.toWaking("a change to its manifest", d.now))
	case w.Size > 0:
		return save(d.toRollout(r, d.redirected()))
	case !d.Enrolled || d.Settings.DryRun || d.LendsTemplate || len(d.risks(true)) > 0:
		return save(r.toStopped(d.now))
	}
	return save(d.toSleep(r, Sleep{Manual: true, DetachedFromGroup: d.groupRuns()}, foundAtZero))
}

func (d *decision) groupRuns() bool {
	return slices.ContainsFunc(d.Group.Peers, func(peer Peer) bool { return peer.Size > 0 })
}
