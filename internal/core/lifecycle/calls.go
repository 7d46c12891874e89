package lifecycle

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file follows who calls whom. Apps that need each other are a group. Between any others:
//
//   - A caller's calls are use of its callee only until the caller sleeps. So a stack sleeps from its front to its back, and
//     polling keeps none of it up.
//   - An app stays up while a caller is in use. A store does while a caller has pods, since a pool may be silent and out of
//     the DLX's sight.
//   - A wake starts what the app has called during its last starts. What is started in vain must earn that again.

const (
	// firstRequests is how long after its start an app's calls count as a part of its wake.
	firstRequests = time.Minute
	// debtOfAMiss is in how many starts a caller must call, after one in which its callee was started in vain.
	debtOfAMiss = 3
	// A caller is noted again after renoted, and forgotten after callerLasts.
	renoted, callerLasts = 24 * time.Hour, 30 * 24 * time.Hour
	// requestSpread is how much later than an app its callers may get the same command to sleep.
	requestSpread = time.Second
)

// A Caller is an app or a CronJob that calls the app, and is not of its group.
type Caller struct {
	UID types.UID
	// Name names nothing of another namespace.
	Name string
	// Record has no state for a CronJob.
	Record  Record
	HasPods bool
	// Needs means that the app starts with it, and Holds that the app stays up while it has pods.
	Needs, Holds bool
}

// A Stack is all that starts with an app. It is observed only for an app with a waiting page.
type Stack struct {
	Exists bool
	// Starting means that some of it has yet to finish the app's last wake. Expected is the longest of its usual starts.
	Starting bool
	Expected time.Duration
}

// With returns the stack of an app with one more member.
func (s Stack) With(member, own Record) Stack {
	began := Latest(member.LastWake.At, member.QueuedWake().At)
	starts := member.QueuedWake().Exists() || member.Phase() == stored.PhaseWaking && !member.StartHasFailed()
	if starts && own.LastWake.ByCaller && began.After(own.LastWake.At.Add(-requestSpread)) {
		s.Starting, s.Expected = true, max(s.Expected, member.Savings.MedianStart())
	}
	s.Exists = true
	return s
}

// beginsWork reports whether an app has been woken, and has not yet served its first requests.
func (r Record) beginsWork(now time.Time) bool {
	waking := r.Phase() == stored.PhaseWaking && !r.StartHasFailed()
	return r.QueuedWake().Exists() || r.Runs() && !r.Request.Exists() && (waking || now.Sub(r.LastStarted) < firstRequests)
}

// callerWake returns the wake of a caller that needs a sleeping app, if there is one.
func (d *decision) callerWake() stored.WakeCause {
	if d.record.Sleep().DetachedFromGroup || d.record.StartHasFailed() || d.Settings.DryRun {
		return stored.WakeCause{}
	}
	for _, caller := range d.Callers {
		wake := caller.Record.LastWake
		if queued := caller.Record.QueuedWake(); queued.Exists() {
			wake = queued
		}
		if caller.Needs && caller.Record.beginsWork(d.now) && wake.At.After(d.record.Since) {
			by := "the wake of " + caller.Name + ", which calls it"
			return stored.WakeCause{At: d.now, By: by, For: caller.UID, Scheduled: wake.Scheduled, ByCaller: wake.ByCaller}
		}
	}
	return stored.WakeCause{}
}

// startsUncalled reports whether the app's last wake was for another's first requests. It then stays behind the DLX until it
// is busy, which shows whether that one calls it.
func (d *decision) startsUncalled() bool {
	return d.record.LastWake.For != "" && d.record.LastWake.ByCaller && !d.foreignDLX()
}

// heldByCaller returns why a caller keeps the app up, if one does.
func (seen *Observation) heldByCaller() keepawake.Reason {
	for _, caller := range seen.Callers {
		if caller.Holds && caller.HasPods {
			return keepawake.Called.Because(caller.Name + " calls it, and is up")
		}
	}
	return keepawake.Reason{}
}

// awaitsCallers reports whether a caller that goes to sleep too has yet to stop. It may still have something to save.
func (d *decision) awaitsCallers(accepted time.Time) bool {
	return slices.ContainsFunc(d.Callers, d.stopsFirst(accepted))
}

func (d *decision) stopsFirst(accepted time.Time) func(Caller) bool {
	return func(caller Caller) bool {
		if !d.record.Request.Manual {
			return false
		}
		r := caller.Record
		asked := r.Request.Exists() && r.Request.Manual && !d.passed(accepted, closingPatience)
		return caller.HasPods && r.state != nil && (asked || !r.Runs() || !d.passed(accepted, requestSpread))
	}
}

// noteCallers forgets those that are gone or were not seen for long, and notes one for which the app was started in vain.
func (d *decision) noteCallers(r Record) Record {
	if stale := func(c stored.Caller) bool {
		return d.now.Sub(c.At) > callerLasts || slices.Contains(d.GoneCallers, c.UID)
	}; slices.ContainsFunc(r.Callers, stale) {
		r.Callers = append(stored.Callers(nil), slices.DeleteFunc(slices.Clone(r.Callers), stale)...)
	}
	at := slices.IndexFunc(d.Callers, func(caller Caller) bool { return caller.UID == r.LastWake.For && caller.Needs })
	watch, _ := r.Watch()
	// Only an app that has been behind the DLX since its start has seen all of its callers.
	if at < 0 || !d.startsUncalled() || !watch.FullyRedirected || !r.Since.Equal(r.LastStarted) || d.Headless ||
		slices.ContainsFunc(d.Routes, func(route Route) bool { return route.Wanted && route.Position != routing.ProxyOnly }) {
		return r
	}
	caller := d.Callers[at].Record
	edge, known := r.Callers.Find(r.LastWake.For)
	started := caller.LastStarted.After(caller.LastWake.At)
	if edge.At.Before(r.LastWake.At.Add(-requestSpread)) && started &&
		(!caller.Runs() || d.passed(caller.LastStarted, firstRequests+d.Settle)) {
		edge.At, edge.Debt, edge.Unseen = d.now, debtOfAMiss, !known
		r.Callers = r.Callers.With(edge)
	}
	return r
}

// NoteCall returns an app's callers after the DLX has seen a call of one. caller has no state for a CronJob.
func NoteCall(all stored.Callers, uid types.UID, caller Record, called, now time.Time) stored.Callers {
	edge, known := all.Find(uid)
	switch sinceWake := caller.LastWake.At.After(edge.At) && called.After(caller.LastWake.At); {
	case known && !edge.Unseen && !sinceWake && called.Sub(edge.At) < renoted:
		return all
	case known && sinceWake && caller.beginsWork(now):
		edge.Debt = max(edge.Debt-1, 0)
	case !known && caller.LastWake.Exists() && !caller.beginsWork(now):
		edge.Debt = 1
	}
	edge.At, edge.Unseen = now, false
	return all.With(edge)
}

// CountsUntil returns how much of a caller's calls is use. One that sleeps for idleness had no use of its own for so long.
func CountsUntil(caller Record, idleAfter time.Duration, called time.Time) time.Time {
	if limit := caller.LastSleep.At.Add(-max(idleAfter, 0)); caller.Phase() == stored.PhaseAsleep && called.After(limit) {
		return limit
	}
	return called
}
