package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file judges one app by the evidence of its use.

const (
	// longestDwell bounds how long a quiet app stays Awake. The dwell keeps bursts from flapping its Services.
	longestDwell = time.Minute
	// gapWatch is how long an app stays up after the repair of its redirect.
	gapWatch = 30 * time.Second
	// staleReport is the age from which a DLX's report says nothing about the present.
	staleReport = 30 * time.Second
)

// Evidence is what the sources of package idle say about an app. What the DLX has seen is in the Observation.
type Evidence struct {
	// Counted means that every pod has fresh traffic counters, and Busy that one is above busy-bytes.
	Counted, Busy bool
	// Uncounted says why there are no counters, unless they are merely new or late.
	Uncounted string
	// KeepAwake is any other reason to stay up. It counts as use for as long as it is given.
	KeepAwake keepawake.Reason
	// Doubt may be use, or may be a passing burst of an idle app. It holds back the last step, and restarts no idle time.
	Doubt keepawake.Reason
	// Called means that a pod has traffic that nothing explains. In a dry run, the DLX would have seen that as use.
	Called bool
	// Pending holds back the last step too, until a source has heard enough.
	Pending bool
	// LastUse is the last use that is known. SourcesUse leaves out what the DLX reports, and is for the judge to remember: a
	// DLX pod takes back the calls of an app that has gone to sleep.
	LastUse, SourcesUse time.Time

	// UseEnded means that a source saw use in the round before this one.
	UseEnded bool
	// busyPeer names the app of its group that is busy, if that is another.
	busyPeer string
}

// And returns what two sources say together.
func (e Evidence) And(other Evidence) Evidence {
	return Evidence{
		Counted: e.Counted || other.Counted, Busy: e.Busy || other.Busy, Uncounted: cmp.Or(e.Uncounted, other.Uncounted),
		KeepAwake: cmp.Or(e.KeepAwake, other.KeepAwake), Doubt: cmp.Or(e.Doubt, other.Doubt), Pending: e.Pending || other.Pending,
		LastUse: Latest(e.LastUse, other.LastUse), UseEnded: e.UseEnded || other.UseEnded, Called: e.Called || other.Called,
	}
}

// objection returns the strongest thing that the sources have against sleep, other than what they lack.
func (e Evidence) objection() keepawake.Reason {
	if e.Busy {
		return keepawake.Busy.Because(cmp.Or(e.busyPeer, "it") + " receives more bytes a second than its torpor/busy-bytes: " +
			"raise that if this is only background traffic")
	}
	return cmp.Or(e.KeepAwake, e.Doubt)
}

// Judge moves an app between Awake and Drowsy by its traffic, and reports whether it has been idle for idle-after.
// Missing or stale evidence never means idle.
func Judge(seen Observation, evidence Evidence, now time.Time) (step Step, idle bool) {
	if !seen.Judged() {
		return Step{}, false
	}
	r, counts := *seen.Record, seen.NeedsCounters()
	reason := evidence.KeepAwake
	switch {
	case counts && evidence.Busy:
		if r.Phase() == stored.PhaseDrowsy && !seen.staysInPath() {
			r = r.toAwake(now)
		}
		reason = evidence.objection()
	case counts && evidence.Uncounted != "":
		reason = keepawake.Uncounted.Because("its traffic cannot be counted: " + evidence.Uncounted + "; fix that" + seen.withoutCounters())
	}
	quiet := now.Sub(Latest(seen.IdleSince(now), evidence.LastUse))
	watch, _ := r.Watch()
	due := watch.FullyRedirected && seen.proxyOnly() && quiet >= seen.IdleAfter()
	if age := now.Sub(watch.Gap); due && age >= 0 && age < min(seen.IdleAfter()/4, gapWatch) {
		// The counters must first have shown whoever came through the gap.
		evidence.Doubt = cmp.Or(evidence.Doubt,
			keepawake.RedirectUndone.Because("a tool has just reset its Service, so a caller may have bypassed Torpor's proxy"))
	}
	if due {
		reason = cmp.Or(reason, seen.heldByCaller(), evidence.Doubt)
	}
	if evidence.UseEnded && !reason.Exists() && r.Phase() == stored.PhaseDrowsy {
		r.IdleSince = now // Commands count down from this.
	}
	if step = RecordEvidence(r, reason); step.Action != Wait {
		return step, false
	}
	if reason.Exists() || counts && !evidence.Counted {
		return Step{}, false
	}
	if !r.Redirected() && quiet >= min(seen.IdleAfter()/2, longestDwell) {
		r = r.toDrowsy(now)
		r.Size = seen.Workload.Size
		return save(r), false
	}
	return Step{}, due && !evidence.Pending
}

// RecordEvidence returns the write that tells torpor why what a source has against sleep, or a Wait if that is known.
func RecordEvidence(r Record, reason keepawake.Reason) Step {
	if r.Evidence == reason || r.Rule.Exists() {
		return Step{}
	}
	known := r.Evidence.Code == reason.Code
	r.Evidence = reason
	if reason.IsBlind() && !known {
		return save(r).warning("KeptUp", "It stays up: "+reason.Message)
	}
	return save(r)
}

// Judged reports whether traffic decides, at present, when the app sleeps.
func (seen *Observation) Judged() bool {
	return seen.undisturbed() && seen.Settings.Invalid == "" && !seen.Settings.DryRun && len(seen.Risks) == 0 && seen.idlesByTraffic()
}

// NeedsCounters reports whether a caller of the app's Services may have passed the DLX by. With stay-in-path, that takes
// a Service whose pods cannot be taken out.
func (seen *Observation) NeedsCounters() bool {
	return !seen.Settings.StayInPath || !seen.Workload.Scrapes && slices.ContainsFunc(seen.Routes, func(r Route) bool {
		return r.Operated && r.Position != routing.ProxyOnly
	})
}

func (seen *Observation) withoutCounters() string {
	if seen.Settings.StayInPath {
		return ", since its operator lets callers bypass Torpor's proxy"
	}
	return ", or set torpor/stay-in-path"
}

// undisturbed reports whether the app runs, and the controller has nothing under way for it and nothing against its sleep.
func (seen *Observation) undisturbed() bool {
	r := seen.Record
	return r != nil && (r.Phase() == stored.PhaseAwake || r.Phase() == stored.PhaseDrowsy) && !r.Request.Exists() &&
		!r.Rule.Exists() && !r.Starting() &&
		r.Install == seen.Install && r.Release.Template == seen.Workload.Template && seen.Workload.Size > 0 && seen.Enrolled
}

// IdleSince returns the time from which the DLX has seen no use of the app. That is now while work is open or a report
// is stale.
func (seen *Observation) IdleSince(now time.Time) time.Time {
	since := seen.Record.IdleSince
	for _, replica := range seen.Replicas {
		if seen.Record.Phase() == stored.PhaseDrowsy {
			// A new replica does not know what the one before it saw.
			since = Latest(since, replica.Started)
			if replica.Ready && now.Sub(replica.Heard) > staleReport {
				return now
			}
		}
		if replica.Open > 0 {
			return now
		}
		since = Latest(since, replica.LastUse)
	}
	return since
}

// An IdleClock dates a record's IdleSince by the judge's own clock. Whoever wrote it may have had a slow one.
type IdleClock struct{ recorded, seen time.Time }

// Read returns the earliest time from which the app can count as idle.
func (c *IdleClock) Read(seen *Observation, now time.Time) time.Time {
	switch r := seen.Record; {
	case r == nil || r.IdleSince.Equal(c.recorded):
	case !c.recorded.IsZero():
		*c = IdleClock{r.IdleSince, now}
	default:
		// It was written before this judge looked, at worst by the DLX pod whose clock is slowest.
		var behind time.Duration
		for _, replica := range seen.Replicas {
			behind = max(behind, replica.Behind)
		}
		*c = IdleClock{r.IdleSince, now.Add(-max(now.Sub(r.IdleSince)-behind, 0))}
	}
	return c.seen
}

// Latest returns the latest of some times.
func Latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
