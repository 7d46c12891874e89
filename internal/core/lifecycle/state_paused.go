package lifecycle

import (
	"cmp"
	"slices"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// Paused is an app in light sleep: its pods stay, and give up their device's memory. It comes from Closing, so no DLX pod has
// work with it, and none forwards a caller until the controller has left this state. Its Seat says how far it has come:
// its pods are being paused, are Vacated, or are being resumed on a place that is Claimed.
//
// Whatever is not as expected takes it to zero, which frees the device for certain and needs no further agreement.
type Paused struct {
	// Wake waits for a place, and then for the pods to resume.
	Wake stored.WakeCause
}

// Phase is a part of State.
func (Paused) Phase() stored.Phase { return stored.PhaseClosing }

func (s Paused) advance(d *decision) Step {
	r := d.record
	if because := d.endsPause(); because != "" {
		return d.stopPaused(because)
	}
	if r.Request.Exists() {
		r.Request = SleepRequest{} // It was found idle, and is paused for that.
		return save(r)
	}
	if cause := d.pausedWake(); cause.Exists() && !s.Wake.Exists() {
		return save(r.queueWake(cause))
	}
	switch {
	case r.Seat.Tenure == "":
		return d.pausePods()
	case s.Wake.Exists() && d.hasPlace():
		return d.resumeWoken(s.Wake)
	}
	return Step{}
}

func (Paused) position(*decision, Route) routing.Position { return routing.ProxyOnly }

func (s Paused) admit() (caller, own Admission) {
	if s.Wake.Exists() {
		return Hold, Hold
	}
	return WakeFirst, Hold
}

func (s Paused) store(into *stored.Record) {
	into.Redirected, into.FullyRedirected, into.ClosingID, into.QueuedWake = true, true, stored.PausedID, s.Wake
	if into.SleepRequest.ID == "" {
		into.SleepRequest = stored.SleepRequest{ID: stored.PausedID, EndsTurn: true}
	}
	into.SleepRequest.Accepted = into.Since
}

// IsPaused reports whether the app is in light sleep.
func (r Record) IsPaused() bool {
	_, paused := r.state.(Paused)
	return paused
}

// pauses reports whether the app is paused in place of going to zero. A group goes to zero as one.
func (seen *Observation) pauses() bool {
	return seen.Settings.LightSleep.Exists() && seen.Settings.KeepWarm > 0 && len(seen.Group.Peers) == 0 && seen.Workload.Job == nil &&
		seen.zeroer() == nil && !seen.foreignDLX() && !slices.ContainsFunc(seen.Routes, func(r Route) bool { return r.Operated })
}

// NeedsZero reports whether a pause would not do.
func (r SleepRequest) NeedsZero() bool { return r.Manual || r.For != "" && !r.ForPlace }

// mayPause reports whether a Closing ends in a pause. Only pods that are ready can be asked for one.
func (d *decision) mayPause() bool {
	r, size := d.record, d.Workload.Size
	return d.pauses() && !r.Request.NeedsZero() && !d.PastHours && !r.Starting() &&
		model.Count(d.trusted(), (*model.Pod).Serving) == size && model.Count(d.Pods, (*model.Pod).Exists) == size
}

// pauseOrStop ends a Closing that every DLX pod has agreed to.
func (d *decision) pauseOrStop(because string) Step {
	r, w := d.record, d.Workload
	if !d.mayPause() {
		return d.scaleToZero(because)
	}
	r = r.enter(Paused{}, d.now)
	if r.Request.For != "" {
		r.GaveWay = r.Request.gaveWay(d.now)
	}
	r.Answered, r.Request, r.Refusal = Latest(r.Answered, r.Request.Made), SleepRequest{}, Refusal{}
	r.Size, r.LastSleep, r.PausedPods = w.Size, stored.SleepCause{At: d.now, Because: because}, asPaused(d.trusted())
	return save(d.holdReleases(r)).saying("Paused", "Paused, because "+because)
}

// endsPause says why a paused app must go to zero, or returns "".
func (d *decision) endsPause() string {
	r, rule := d.record, d.keepAwake(true)
	switch {
	case r.Request.Manual:
		return "someone asked for it"
	case r.Request.NeedsZero():
		return "it gave way " + r.Request.gaveWay(d.now).Describe()
	case d.Workload.Size != r.Size:
		return "it was scaled while it was paused"
	case !r.accountsFor(d.Pods):
		return "a pod of it started while it was paused, and would have loaded its model without a place"
	case rule.Exists() && rule.Code != keepawake.Unfinished:
		return "it cannot stay paused: " + rule.Message
	case len(d.Risks) > 0 || !d.pauses():
		return "it cannot stay paused"
	case !r.AwaitsStart() && d.Settings.KeepWarm != settings.Forever && d.passed(r.Since, d.Settings.KeepWarm):
		return "it was paused for " + settings.FormatDuration(d.Settings.KeepWarm)
	}
	return ""
}

// stopPaused takes a paused app to zero. Whoever waits for it, or has scaled it up, gets new pods.
func (d *decision) stopPaused(because string) Step {
	r := d.record
	if d.Workload.Size > r.Size {
		r = r.queueWake(stored.WakeCause{At: d.now, By: "a scale-up by " + cmp.Or(d.Workload.SizeManager, "someone")})
	}
	if r.Seat.Tenure != stored.Vacated || d.Workload.Size > r.Size || !r.accountsFor(d.Pods) {
		r.Seat.Tenure = ""
	}
	d.record = r
	return d.scaleToZero(because)
}

// pausedWake returns what wakes a paused app without a caller. A release is held back until the app has its place.
func (d *decision) pausedWake() stored.WakeCause {
	if d.record.Release.Template != d.Workload.Template {
		return stored.WakeCause{At: d.now, By: "a new release"}
	}
	return d.scheduledWake()
}

func (d *decision) pausePods() Step {
	r := d.record
	step, outcome := d.callPods(false)
	switch {
	case !outcome.Returned:
		return step
	case outcome.Failure != "":
		return d.stopFailed("its pause failed: " + outcome.Failure)
	}
	r.Seat.Tenure = stored.Vacated
	return save(r)
}

func (d *decision) stopFailed(because string) Step {
	step := d.stopPaused(because)
	return step.warning("PauseFailed", step.Event.Message)
}

// resumeWoken ends a light sleep, and with the same write the wake too if a pod is ready.
func (d *decision) resumeWoken(cause stored.WakeCause) Step {
	step, outcome := d.callPods(true)
	switch {
	case !outcome.Returned:
		step.NeedsPlace = step.Action == CallPods && d.Settings.Places.Exists()
		return step
	case outcome.Failure != "":
		return d.stopFailed("its resume failed: " + outcome.Failure)
	}
	r := d.record.toWaking(cause.By, d.now)
	r.LastWake, r.PausedPods = cause, nil
	if d.record, d.Record = r, &r; !d.serving() || r.Release.Template != d.Workload.Template {
		return save(r)
	}
	r = d.started().Record
	if _, watched := r.Watch(); watched {
		r.state = Drowsy{Watch{FullyRedirected: d.proxyOnly()}}
	}
	if cause.ByCaller {
		r.LastVisit = stored.Visit{At: d.now, By: cause.By} // That saves the DLX a write.
	}
	return save(r).saying("Resumed", "Resumed for "+cause.Describe())
}
