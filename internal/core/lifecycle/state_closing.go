package lifecycle

import (
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/companion"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// Closing is an app that goes to zero once every DLX pod has agreed that it has no work. Any use makes it Drowsy again,
// unless the sleep ends its turn.
type Closing struct {
	Watch
	// Accepted is when the request for sleep was.
	Accepted time.Time
	// ID names this Closing, so that the agreement to an earlier one does not count.
	ID string
}

// Phase is a part of State.
func (Closing) Phase() stored.Phase { return stored.PhaseClosing }

func (s Closing) advance(d *decision) Step {
	r, zeroer := d.record, d.zeroer()
	reason, awaited := d.keepAwake(r.Request.Manual), d.awaitedDLX(s.ID, d.agreed)
	switch {
	case reason.Exists():
		return d.handBack(reason)
	case !d.proxyOnly() || slices.ContainsFunc(d.Routes, func(r Route) bool { return !r.Operated && d.unsettled(r) }):
		// An Operated route is repaired within this state, since the next write of the record might undo it again.
		return save(r.enter(Settling{Watch: s.Watch, Accepted: s.Accepted}, d.now))
	case r.EndsTurn() && (awaited != "" || r.Request.AwaitsProbe):
		return d.awaitOpenWork()
	case awaited != "" && d.passed(r.Since, closingPatience):
		return d.giveUpClosing(keepawake.DLXSilent.Because("Torpor's proxy pod " + awaited + " does not answer: check it, or delete it"))
	case d.unconfirmed() != "":
		return d.giveUpClosing(keepawake.CannotPause.Because(d.unconfirmed()))
	case !d.mayGoToZero(s):
		return Step{}
	case zeroer != nil && zeroer.OwnZeroOnly:
		return d.awaitZeroFrom(zeroer)
	case r.Request.Manual:
		return d.scaleToZero("someone asked for it")
	case r.Request.For != "":
		return d.pauseOrStop("it gave way " + r.Request.gaveWay(d.now).Describe())
	case d.PastHours:
		return d.scaleToZero("it was idle, and its hours had ended")
	case r.Request.IdleFor > 0:
		return d.pauseOrStop("it was idle for " + settings.FormatDuration(r.Request.IdleFor))
	}
	return d.pauseOrStop("it was idle")
}

func (d *decision) mayGoToZero(s Closing) bool {
	return d.settled() && d.awaitedDLX(s.ID, d.agreed) == "" && !d.record.Request.AwaitsProbe &&
		(d.Workload.Observed || d.mayPause() && d.knowsRevision(d.record)) && d.mayStop() && d.companionsRest()
}

// awaitZeroFrom leaves the write to zero to an autoscaler that would not start the app from Torpor's.
func (d *decision) awaitZeroFrom(zeroer *companion.Companion) Step {
	if !d.passed(d.record.Since, closingPatience) {
		return Step{}
	}
	return d.giveUpClosing(keepawake.Autoscaler.Because(zeroer.String() + " has not taken it to zero: see its conditions"))
}

func (d *decision) giveUpClosing(reason keepawake.Reason) Step {
	return save(d.record.cancelSleep(reason, d.now)).warning("KeptUp", "It stays up: "+reason.Message)
}

func (Closing) position(d *decision, r Route) routing.Position { return d.towardDLX(r) }

// A pod of the group that stops may still have something to save.
func (Closing) admit() (caller, own Admission) { return WakeFirst, Forward }

func (s Closing) store(into *stored.Record) {
	s.Watch.store(into)
	into.SleepRequest.Accepted, into.ClosingID = s.Accepted, s.ID
}
