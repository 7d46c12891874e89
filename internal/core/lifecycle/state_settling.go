package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// Settling is an app whose request for sleep has been accepted. It waits until no new connection can reach a pod
// without passing the DLX. Users see it as Drowsy.
type Settling struct {
	Watch
	// Accepted is when the request was.
	Accepted time.Time
	// Awaits is what takes longer than the settle, if anything does. It decides nothing.
	Awaits string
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
		s.FullyRedirected, s.Awaits = d.proxyOnly(), d.longWait(s)
		r.state, r.IdleSince = s, d.now
		return save(r)
	case s.FullyRedirected && s.Awaits != d.longWait(s):
		s.Awaits = d.longWait(s)
		r.state = s
		return save(r)
	}
	return Step{}
}

func (Settling) position(d *decision, r Route) routing.Position { return d.towardDLX(r) }

func (Settling) admit() (caller, own Admission) { return Forward, Forward }

func (s Settling) store(into *stored.Record) {
	s.Watch.store(into)
	into.SleepRequest.Accepted, into.SleepRequest.Awaits = s.Accepted, s.Awaits
}

// settled reports whether every Service has led to the DLX alone for long enough that each caller has followed.
func (d *decision) settled() bool {
	return d.proxyOnly() && !d.awaitsProof() && !slices.ContainsFunc(d.Routes, d.unsettled)
}

func (d *decision) unsettled(r Route) bool {
	return r.Wanted && (r.Position != routing.ProxyOnly && !r.KeepsPods || !d.passed(r.Since, d.Settle+r.Lag) ||
		r.Headless && !d.passed(r.Since, d.Settle+d.DNSCache))
}

// longWait returns the Awaits of an app.
func (d *decision) longWait(s Settling) string {
	for _, r := range d.Routes {
		switch {
		case !d.proxyOnly() || !d.unsettled(r):
		case r.Headless && d.DNSCache >= r.Lag:
			return "callers to forget the addresses of service/" + r.Service + " (" + settings.FormatDuration(d.Settle+d.DNSCache) +
				": the chart's settle and dnsCache)"
		case r.Lag > 0:
			return "the load balancers of service/" + r.Service + " to let go of its pods"
		}
	}
	if at := slices.IndexFunc(d.Callers, d.stopsFirst(s.Accepted)); at >= 0 && d.settled() && d.passed(s.Accepted, requestSpread) {
		return d.Callers[at].Name + ", which calls it, to stop first"
	}
	return ""
}

// SleepAwaits says what a request for sleep is waiting for, or returns "".
func (r Record) SleepAwaits() string {
	switch s := r.state.(type) {
	case Settling:
		if !s.FullyRedirected {
			return "its Services to lead to Torpor's proxy alone"
		}
		return cmp.Or(s.Awaits, "every caller to pass Torpor's proxy (the chart's settle)")
	case Closing:
		return "its open work to end, and for the rest of its group if it has one"
	}
	return ""
}
