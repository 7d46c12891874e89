package lifecycle

import (
	"time"

	"github.com/torpor/torpor/internal/keepawake"
	"github.com/torpor/torpor/internal/routing"
	"github.com/torpor/torpor/internal/stored"
)

// Closing is an app that goes to zero once every DLX pod has agreed that it has no work. Any use makes it Drowsy again.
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
	r := d.record
	reason, awaited := d.keepAwake(r.Request.Manual), d.awaitedDLX(s.ID, d.agreed)
	switch {
	case reason.Exists():
		return d.handBack(reason)
	case !d.settled():
		return save(r.enter(Settling{Watch: s.Watch, Accepted: s.Accepted}, d.now))
	case awaited != "" && d.passed(r.Since, closingPatience):
		reason = keepawake.DLXSilent.Because("DLX pod " + awaited + " does not answer: check it, or delete it")
		return save(r.cancelSleep(reason, d.now)).warning("KeptUp", "It stays up: "+reason.Message)
	case awaited != "" || !d.Workload.Observed || !d.mayStop():
		return Step{}
	case r.Request.Manual:
		return d.scaleToZero("someone asked for it")
	}
	return d.scaleToZero("it was idle")
}

func (Closing) position(d *decision, r Route) routing.Position { return d.towardDLX(r) }

// A pod of the group that stops may still have something to save.
func (Closing) admit() (caller, own Admission) { return WakeFirst, Forward }

func (s Closing) store(into *stored.Record) {
	s.Watch.store(into)
	into.SleepRequest.Accepted, into.ClosingID = s.Accepted, s.ID
}
