package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file follows a request for sleep until it is accepted or refused.

// A SleepRequest asks the controller to put an app to sleep. The zero value means that nobody does.
type SleepRequest struct {
	ID string
	// Manual means that a person asks, who thereby overrules the app's hours and accepts the risks that can be accepted.
	Manual bool
	// LosesData means that this person accepts that risk too.
	LosesData bool
	// IdleFor is for how long the app was found idle. Each DLX pod checks that by its own clock, before it agrees.
	IdleFor time.Duration
	// Made is when the controller first accepted the request, for any app of the group.
	Made time.Time
	// For names what needs the app's room, if that is why it is asked to sleep.
	For string
	// EndsTurn means that use does not cancel the sleep: new callers are held, and open work is waited for. AwaitsProbe
	// means that such work may show only in its torpor/busy-probe, which has yet to say that it has ended.
	EndsTurn, AwaitsProbe bool
	// ForPlace means that what is needed is its place in a pool, which a pause frees too.
	ForPlace bool
}

// Exists reports whether anyone asks.
func (r SleepRequest) Exists() bool { return r.ID != "" }

// A Refusal tells the author of the request with this ID why the app stayed up.
type Refusal struct {
	ID     string
	Reason keepawake.Reason
}

// RequestSleep returns the write that asks for sleep. A request that is under way is joined, not replaced, so the ID to
// follow is the one in the step's record.
func RequestSleep(r Record, request SleepRequest) Step {
	if !r.Request.Exists() {
		r.Request = request
	}
	if request.Manual {
		r.Request.Manual, r.Request.IdleFor, r.Request.LosesData = true, 0, r.Request.LosesData || request.LosesData
	}
	return save(r)
}

// Withdraw returns the write that takes back the request with this ID, or a Wait if it is no longer under way.
func Withdraw(r Record, id string, now time.Time) Step {
	if r.Request.ID != id {
		return Step{}
	}
	return save(r.cancelSleep(keepawake.Withdrawn.Because("the request for sleep was withdrawn"), now))
}

// RequestAccepted reports whether the controller has accepted the request that is under way.
func (r Record) RequestAccepted() bool {
	switch r.state.(type) {
	case Settling, Closing:
		return true
	}
	return false
}

// answerRequest accepts or refuses a new request for sleep.
func (d *decision) answerRequest() Step {
	r := d.record
	if reason := d.keepAwake(r.Request.Manual); reason.Exists() {
		return save(r.refuse(reason))
	}
	if d.takenForReady() && !r.StartHasFailed() {
		return save(r.refuse(keepawake.Woken.Because("the proxy (DLX) in " + d.Install +
			" takes it for ready for a minute after a wake, and would not wake it again")))
	}
	if r.Request.EndsTurn && slices.ContainsFunc(d.Routes, func(route Route) bool { return route.KeepsPods }) {
		reason := keepawake.CannotRedirect.Because("its torpor/turn cannot end, " +
			"since one of its Services bypasses Torpor's proxy for as long as it has pods")
		return save(r.refuse(reason)).warning("KeptUp", "It stays up: "+reason.Message)
	}
	if r.Phase() != stored.PhaseDrowsy {
		r = r.toDrowsy(d.now)
		r.Size = d.Workload.Size
	}
	watch, _ := r.Watch()
	r.state, r.Request.Made = Settling{Watch: watch, Accepted: d.now}, cmp.Or(r.Request.Made, d.now)
	return save(r)
}

// refuse ends the request for sleep, if there is one, and with it the states that exist only for a request.
func (r Record) refuse(reason keepawake.Reason) Record {
	if !r.Request.Exists() {
		return r
	}
	if watch, watched := r.Watch(); watched {
		r.state = Drowsy{watch}
	}
	r.Refusal, r.Answered, r.Request = Refusal{r.Request.ID, reason}, Latest(r.Answered, r.Request.Made), SleepRequest{}
	return r
}

// cancelSleep is refuse for an app that may be Closing. That one's idle time starts again.
func (r Record) cancelSleep(reason keepawake.Reason, now time.Time) Record {
	if _, closing := r.state.(Closing); closing {
		r = r.toDrowsy(now)
	}
	return r.refuse(reason)
}
