package lifecycle

import (
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/companion"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has an app's autoscalers and backups. Their switches are in other objects than its record, so no write
// changes both. Each switch therefore follows the state, as a Service does: whoever comes after a crash sees what is
// left to do. The write to zero waits for them, and the record is kept until all are put back.

// wakeGrace is how long a wake is kept from an autoscaler's zero, if idleness never ends it.
const wakeGrace = 5 * time.Minute

// switchCompanions sets or puts back the first switch that is not as the state wants it.
func (d *decision) switchCompanions() Step {
	for i, c := range d.Companions {
		switch wanted := c.Switch.Exists() && d.holds(c); {
		case c.Mark != nil && (!wanted || !c.Held()):
			return Step{Action: RestoreSwitch, Companion: i}
		case wanted && !c.Held() && d.CannotSwitch == "":
			return Step{Action: SetSwitch, Companion: i}
		}
	}
	return Step{}
}

// holds reports whether a companion's switch should be set.
func (d *decision) holds(c *companion.Companion) bool {
	r := d.record
	down := r.Phase() == stored.PhaseClosing || r.Phase() == stored.PhaseAsleep
	switch {
	case c.Role == companion.Raiser:
		return down // A wake gives the app the autoscaler's minimum in the write that ends the sleep.
	case c.Role == companion.Schedule:
		return down || r.Phase() == stored.PhaseWaking
	case !d.Enrolled || d.Settings.DryRun || r.Phase() == stored.PhaseStopped:
		return false
	}
	if closing, isClosing := r.state.(Closing); isClosing && c.OwnZeroOnly && d.mayGoToZero(closing) {
		return false
	}
	// It is set during sleep, so that it is in place before any wake. One that is freed for its zero is held again if a
	// caller comes first.
	return !c.WantsPods && (down || r.Phase() == stored.PhaseWaking || d.keepsPods(c.Held() || c.OwnZeroOnly))
}

// keepsPods reports whether a running app is kept from its autoscaler's zero. After a wake that the autoscaler saw no
// cause for, that lasts until Torpor finds the app idle.
func (d *decision) keepsPods(woken bool) bool {
	if held, _ := d.heldUntil(); !held.IsZero() {
		return true
	}
	idles := len(d.Risks) == 0 && (d.Settings.IdleAfter != settings.Never || len(d.Settings.Metrics) > 0)
	return woken && (idles || !d.passed(Latest(d.record.LastWake.At, d.record.LastStarted), wakeGrace))
}

// companionsRest reports whether no companion will act on the app once it is at zero.
func (d *decision) companionsRest() bool {
	return !slices.ContainsFunc(d.Companions, func(c *companion.Companion) bool {
		if !c.Switch.Exists() || c.OwnZeroOnly || !d.holds(c) {
			return false
		}
		return !c.Held() || c.Unconfirmed || c.Role == companion.Schedule && !d.passed(d.record.Since, d.Settle)
	})
}

// unconfirmed says which autoscaler has had its time to confirm its switch, and has not.
func (d *decision) unconfirmed() string {
	c := d.firstCompanion(func(c *companion.Companion) bool { return c.Held() && c.Unconfirmed })
	if c == nil || !d.passed(d.record.Since, answerPatience) {
		return ""
	}
	return c.String() + " does not report the condition Paused, so it may undo a sleep or a wake: " +
		"check that KEDA runs, in version 2.18.2 or later"
}

// backupWake wakes an app for a backup that must not be left for its next wake.
func (d *decision) backupWake() stored.WakeCause {
	for _, c := range d.Companions {
		if c.Due.After(d.record.LastWake.At) && d.passed(c.Due, 0) {
			return stored.WakeCause{At: d.now, By: c.String(), Scheduled: true}
		}
	}
	return stored.WakeCause{}
}

// firstCompanion returns the first with a quality, or nil.
func (seen *Observation) firstCompanion(has func(*companion.Companion) bool) *companion.Companion {
	if at := slices.IndexFunc(seen.Companions, has); at >= 0 {
		return seen.Companions[at]
	}
	return nil
}

// companionRule returns what the companions have against a sleep.
func (d *decision) companionRule(manual bool) keepawake.Reason {
	for _, c := range d.Companions {
		switch {
		case c.Role == companion.Work:
			return keepawake.Backup.Because(c.String() + " has not ended")
		case c.Role == companion.Pinner:
			return keepawake.Autoscaler.Because("someone has paused " + c.String() +
				" at a size: to let it sleep, remove its paused-replicas annotation")
		case c.WantsPods && (!manual || c.Role == companion.Zeroer):
			return keepawake.Autoscaler.Because(c.String() + " asks for pods")
		case c.Switch.Exists() && d.CannotSwitch != "":
			return keepawake.CannotPause.Because(d.CannotSwitch)
		}
	}
	return keepawake.Reason{}
}

// zeroer returns the autoscaler that may take the app to zero and back, or nil.
func (seen *Observation) zeroer() *companion.Companion {
	return seen.firstCompanion(func(c *companion.Companion) bool { return c.Role == companion.Zeroer })
}

// zeroIsAutoscalers reports whether a size of zero that Torpor has not written counts as sleep. Nothing shows who has
// written it, and the autoscaler would undo a person's.
func (d *decision) zeroIsAutoscalers() bool {
	c := d.zeroer()
	return c != nil && !c.Stops && d.Enrolled && !d.Settings.DryRun && len(d.Risks) == 0
}

// stoppedThroughAutoscaler reports whether a person wants a sleeping app to stay at zero.
func (d *decision) stoppedThroughAutoscaler() bool {
	return d.firstCompanion(func(c *companion.Companion) bool {
		return c.Stops && (!c.OwnZeroOnly || d.record.Sleep().ByAutoscaler)
	}) != nil
}

// sleepByAutoscaler records a zero that an autoscaler has written. Unless Torpor was waiting for it, the app's group
// stays up.
func (d *decision) sleepByAutoscaler() Step {
	r, alone := d.record, !d.record.RequestAccepted()
	if alone {
		r.Size = 1 // What it had for its last burst is the autoscaler's business.
	}
	r = d.toSleep(r, Sleep{ByAutoscaler: true, DetachedFromGroup: alone}, d.zeroer().String()+" took it to zero")
	return save(r).saying("Asleep", "Scaled to zero by "+d.zeroer().String()+": a connection wakes it")
}
