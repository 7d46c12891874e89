package lifecycle

import (
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// StartFailed is an app whose pods cannot start, for the cause in its record's LastFailure. The pods stay for their
// owner to look at, until the app is idle or someone wants it. The kubelet would make that caller wait out a back-off of
// minutes, and only new pods escape it. Users see the state as Waking.
type StartFailed struct {
	// RetryWanted means that someone waits for new pods.
	RetryWanted bool
}

// Phase is a part of State.
func (StartFailed) Phase() stored.Phase { return stored.PhaseWaking }

func (s StartFailed) advance(d *decision) Step {
	r := d.record
	switch {
	case d.serving():
		return d.started()
	case !d.Enrolled:
		return save(r.toAwake(d.now).refuse(restoring()))
	case r.Request.Exists():
		return d.answerRequest()
	}
	mayStop := !d.keepAwake(s.RetryWanted).Exists() && len(d.Risks) == 0 && !d.awaitsDeadline()
	// An idle app of a group goes with its group.
	idlesAlone := len(d.Group.Peers) == 0 && d.Settings.IdleAfter != settings.Never
	switch {
	case s.RetryWanted && !d.passed(r.LastFailure.At, r.RetryPause()):
	case s.RetryWanted && (!mayStop || d.kubeletRetries()):
		return save(r.toWaking(r.LastWake.By, d.now))
	case mayStop && d.proxyOnly() && (s.RetryWanted || idlesAlone && d.passed(r.IdleSince, d.Settings.IdleAfter)):
		return save(r.enter(ClosingFailed{ID: d.NextClosingID, RetryWanted: s.RetryWanted}, d.now))
	}
	return Step{}
}

func (StartFailed) position(d *decision, r Route) routing.Position {
	if d.startsWithoutDLX(r) {
		return routing.PodsOnly
	}
	return routing.ProxyOnly
}

func (s StartFailed) admit() (caller, own Admission) {
	if s.RetryWanted {
		return Hold, Hold
	}
	return WakeFirst, Refuse
}

func (s StartFailed) store(into *stored.Record) {
	into.Redirected, into.StartFailed, into.RetryWanted = true, true, s.RetryWanted
}
