package gate

import (
	"cmp"
	"net/http"
	"time"

	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/stored"
)

// A Refusal is all that a caller may learn about why it was not served.
type Refusal struct {
	Status int
	// Cause is one of Causes.
	Cause string
}

// Full is the cause of a refusal at a cap, and Denied that of one by a NetworkPolicy.
const (
	Full   = "full"
	Denied = "denied"
)

// Causes returns every cause that a refusal can have.
func Causes() []string {
	return []string{
		string(diagnose.Image), string(diagnose.Crash), string(diagnose.NoCapacity), string(diagnose.Forbidden), string(diagnose.Timeout),
		"stopped", "gone", Full, "left", "refused", Denied,
	}
}

// AtLimit returns the refusal at a cap.
func AtLimit() *Refusal { return &Refusal{http.StatusServiceUnavailable, Full} }

func left() *Refusal { return &Refusal{http.StatusServiceUnavailable, "left"} }

func closed() *Refusal { return &Refusal{http.StatusBadGateway, "refused"} }

func failed(failure stored.Failure) *Refusal {
	refusal := &Refusal{http.StatusServiceUnavailable, string(diagnose.Timeout)}
	if failure.TimedOut {
		refusal.Status = http.StatusGatewayTimeout
	}
	// Anyone who can edit the workload can edit its record, so only a known class goes into an answer.
	switch failure.Class {
	case diagnose.Image, diagnose.Crash, diagnose.NoCapacity, diagnose.Forbidden, diagnose.Timeout:
		refusal.Cause = string(failure.Class)
	}
	return refusal
}

func (v *View) stopped() *Refusal {
	if v.Gone {
		return &Refusal{http.StatusServiceUnavailable, "gone"}
	}
	return &Refusal{http.StatusServiceUnavailable, "stopped"}
}

func (v *View) timedOut() *Refusal {
	if v.Record != nil && v.Record.WaitsForRoom() {
		return &Refusal{http.StatusGatewayTimeout, string(diagnose.NoCapacity)}
	}
	return &Refusal{http.StatusGatewayTimeout, string(cmp.Or(v.Delay, diagnose.Timeout))}
}

// Standby returns the answer to an ignored request while no pod can take it: a status, and the app's phase.
func (v *View) Standby() (int, stored.Phase) {
	switch {
	case v.Record == nil || v.Gone:
		return http.StatusServiceUnavailable, stored.PhaseStopped
	case v.Record.StartHasFailed() || v.Record.Phase() == stored.PhaseStopped:
		return http.StatusServiceUnavailable, v.Record.Phase()
	case v.Record.Phase() == stored.PhaseAwake || v.Record.Phase() == stored.PhaseDrowsy:
		// It should have a ready pod, and a monitor must hear that it has none.
		return http.StatusServiceUnavailable, v.Record.Phase()
	}
	return http.StatusOK, v.Record.ShownPhase()
}

// The rest of this file says for how long callers hear of a failed start, and cause no new one.

const (
	// The news of a failure takes between these to reach a replica.
	leastNewsLag, mostNewsLag = 250 * time.Millisecond, 30 * time.Second
	// failureNews is how long a visit hears of a failure. A page that reloads by itself would otherwise never see it.
	failureNews = 10 * time.Second
	// longestHeldPause is how much of the pause before the next start a caller is held for. One that would wait longer
	// is told of the failure at once.
	longestHeldPause = 15 * time.Second
	// refusalPatience is how long a caller is held while the wake is refused. A webhook may only be restarting.
	refusalPatience = 2 * time.Second
)

// failedAt dates a failure that has just been heard of. Its own time is by another machine's clock.
func failedAt(failure stored.Failure) time.Time {
	return time.Now().Add(-min(max(time.Since(failure.At), leastNewsLag), mostNewsLag))
}

func (g *Gate) awaitsRetry() bool {
	r := g.View().Record
	return r != nil && r.StartHasFailed() && g.View().admission() == lifecycle.WakeFirst
}

func (g *Gate) backsOff() bool {
	return g.awaitsRetry() && g.View().Record.RetryPause()-time.Since(g.failureSeen) > longestHeldPause
}

func (g *Gate) showsFailure() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.backsOff() || g.awaitsRetry() && time.Since(g.failureSeen) < failureNews
}

// RefuseWake says that the API server has refused the write of the wake. It refuses the callers who have waited long
// enough for that to pass, and reports whether others are still held. The wake stays wanted.
func (g *Gate) RefuseWake() (held bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refusalSeen = time.Now()
	g.refuseAll(failed(stored.Failure{Class: diagnose.Forbidden}), time.Now().Add(-refusalPatience))
	return g.held.Len() > 0
}

// wakeIsRefused reports whether the last try at the wake is recent, and was refused.
func (g *Gate) wakeIsRefused() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Since(g.refusalSeen) < failureNews && g.View().admission() == lifecycle.WakeFirst
}
