package lifecycle

import (
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// Settling is an app whose request for sleep has been accepted. It waits until no new connection can reach a pod
// without passing the DLX. Users see it as Drowsy.
type Settling struct {
	Watch
	// Accepted is when the request was.
	Accepted time.Time
}

// Phase is a part of State.
func (Settling) Phase() stored.Phase { return stored.PhaseDrowsy }

func (s Settling) advance(d *decision) Step {
	r := d.record
	switch reason := d.keepAwake(r.Request.Manual); {
	case reason.Exists() && d.staysInPath() && allowsDLX(reason):
		return save(r.refuse(reason))
	case reason.Exists():
		return d.handBack(reason)
	case d.settled() && !d.awaitsCallers(s.Accepted):
		return save(r.enter(Closing{Watch: s.Watch, Accepted: s.Accepted, ID: d.NextClosingID}, d.now))
	case s.FullyRedirected != d.proxyOnly():
		s.FullyRedirected = d.proxyOnly()
		r.state, r.IdleSince = s, d.now
		return save(r)
	}
	return Step{}
}

func (Settling) position(d *decision, r Route) routing.Position { return d.towardDLX(r) }

func (Settling) admit() (caller, own Admission) { return Forward, Forward }

func (s Settling) store(into *stored.Record) {
	s.Watch.store(into)
	into.SleepRequest.Accepted = s.Accepted
}

// settled reports whether every Service has led to the DLX alone for long enough that each caller has followed.
func (d *decision) settled() bool {
	return d.proxyOnly() && !d.awaitsProof() && !slices.ContainsFunc(d.Routes, d.unsettled)
}

func (d *decision) unsettled(r Route) bool {
	return r.Wanted && (r.Position != routing.ProxyOnly && !r.KeepsPods || !d.passed(r.Since, d.Settle+r.Lag) ||
		r.Headless && !d.passed(r.Since, d.Settle+d.DNSCache))
}
