package lifecycle

import (
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has what the clock decides: torpor/awake and torpor/awake-until.

const (
	// afterHoursIdle stands in for idle-after once an app's hours have ended.
	afterHoursIdle = 20 * time.Second
	// afterHoursRetry is the pause after use has kept up an app past its hours, if its traffic is not judged.
	afterHoursRetry = 5 * time.Minute
)

// heldUntil returns until when the app is held awake and by which setting, or a zero time. The wait ends when that changes.
func (d *decision) heldUntil() (time.Time, string) {
	until, key := d.Settings.HeldUntil(d.now)
	d.passed(until, 0)
	d.passed(d.Settings.Awake.At(d.now).Next, 0)
	return until, key
}

// NewHold returns the end of a hold that is set now, which must not pass for the one that has been ended.
func (r Record) NewHold(until time.Time) time.Time {
	if until.Truncate(time.Second).Equal(r.EndedHold) {
		return until.Add(time.Second)
	}
	return until
}

// scheduledWake returns the setting that wakes a sleeping app now, if one does.
func (d *decision) scheduledWake() stored.WakeCause {
	sleep := d.record.Sleep()
	if until, key := d.heldUntil(); until.After(sleep.SkipHoursUntil) && (!sleep.DetachedFromGroup || sleep.ByAutoscaler) {
		return stored.WakeCause{At: d.now, By: key, Scheduled: true}
	}
	return stored.WakeCause{}
}

// PastHours reports whether an app that idleness never puts to sleep is still up from its last hours. r may be nil.
func PastHours(s settings.Settings, r *Record, now time.Time) bool {
	if !s.SleepsAfterHours() || r == nil || !r.Runs() {
		return false
	}
	held, _ := s.HeldUntil(now)
	return held.IsZero() && s.Awake.At(now).Ended.After(r.LastWake.At)
}

// IdleAfter returns how long the app must go without use before it sleeps, or settings.Never.
func (seen *Observation) IdleAfter() time.Duration {
	own := seen.Settings.IdleAfter
	if seen.PastHours && (own == settings.Never || own > afterHoursIdle) {
		return afterHoursIdle
	}
	return own
}

// HoursEnded reports whether it is time to request the sleep of an app that is past its own hours, for whoever cannot
// judge its traffic. No rule of its own or of its group keeps it up.
func (seen *Observation) HoursEnded(now time.Time) bool {
	if !PastHours(seen.Settings, seen.Record, now) || !seen.undisturbed() {
		return false
	}
	d := newDecision(*seen, now)
	return d.passed(seen.Record.Answered, afterHoursRetry) && !d.keepAwake(false).Exists() &&
		d.Group.Job == "" && !slices.ContainsFunc(d.Group.Peers, func(peer Peer) bool { return peer.Record.Rule.Exists() })
}
