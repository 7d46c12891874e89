package gate

import (
	"cmp"
	"net/http"

	"github.com/torpor/torpor/internal/core/diagnose"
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
	return http.StatusOK, v.Record.Phase()
}
