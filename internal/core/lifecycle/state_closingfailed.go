package lifecycle

import (
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// ClosingFailed is an app whose failed pods are taken away once every DLX pod has agreed that it has no work with them.
// Callers do not cancel that, and are held for the new pods. Users see the state as Closing.
type ClosingFailed struct {
	// ID names this Closing, so that the agreement to an earlier one does not count.
	ID string
	// RetryWanted means that someone waits for new pods.
	RetryWanted bool
}

// Phase is a part of State.
func (ClosingFailed) Phase() stored.Phase { return stored.PhaseClosing }

func (s ClosingFailed) advance(d *decision) Step {
	r := d.record
	reason, awaited := d.keepAwake(r.Request.Manual || s.RetryWanted), d.awaitedDLX(s.ID, d.agreed)
	switch {
	case d.serving() || reason.Exists() || d.passed(r.Since, closingPatience):
		return save(r.toWaking(r.LastWake.By, d.now))
	case !d.proxyOnly() || awaited != "" || !d.Workload.Observed || !d.companionsRest():
		return Step{}
	}
	return d.scaleToZero("its start failed")
}

func (ClosingFailed) position(d *decision, _ Route) routing.Position {
	if !d.dlxReady() {
		return routing.PodsOnly
	}
	return routing.ProxyOnly
}

func (s ClosingFailed) admit() (caller, own Admission) {
	return StartFailed{RetryWanted: s.RetryWanted}.admit()
}

func (s ClosingFailed) store(into *stored.Record) {
	StartFailed{RetryWanted: s.RetryWanted}.store(into)
	into.ClosingID = s.ID
}
