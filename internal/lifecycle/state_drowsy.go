package lifecycle

import (
	"github.com/torpor/torpor/internal/keepawake"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/routing"
	"github.com/torpor/torpor/internal/stored"
)

// Drowsy is a running app whose callers go through the DLX, which sees each of them. The judge asks for sleep once none
// has come for idle-after, and makes the app Awake again if it gets busy.
type Drowsy struct{ Watch }

// Phase is a part of State.
func (Drowsy) Phase() stored.Phase { return stored.PhaseDrowsy }

func (s Drowsy) advance(d *decision) Step {
	r := d.record
	if r.Request.Exists() {
		return d.answerRequest()
	}
	switch reason := d.keepAwake(false); {
	case d.staysInPath() && allowsDLX(reason):
	case reason.Exists():
		return d.handBack(reason)
	case !d.idlesByTraffic():
		return save(r.toAwake(d.now))
	}
	if s.FullyRedirected != d.proxyOnly() {
		// Until now, a caller could reach a pod unseen.
		s.FullyRedirected = d.proxyOnly()
		if r.state, r.IdleSince = s, d.now; s.FullyRedirected && d.hasRoutes() {
			return save(r).saying("Drowsy", "Its Services lead to the DLX. "+ForwardHint(d.Workload))
		}
		return save(r)
	}
	if step := d.reroute(); step.Action != Wait {
		// A repair goes before the notes on a rollout, which the deploy that broke the redirect often brings.
		return step
	}
	return d.followRollout()
}

func (Drowsy) position(d *decision, r Route) routing.Position { return d.towardDLX(r) }

func (Drowsy) admit() (caller, own Admission) { return Forward, Forward }

// ForwardHint says how to reach a pod whose Service is redirected. kubectl finds pods by a Service's selector, which
// then matches none of the app's.
func ForwardHint(w *model.Workload) string {
	return "For kubectl port-forward, name " + w.String() + " and not a Service"
}

// handBack takes the DLX out of the path of an app that a rule keeps awake.
func (d *decision) handBack(reason keepawake.Reason) Step {
	r := d.record.toAwake(d.now).refuse(reason)
	r.Rule = reason
	if !d.Enrolled {
		return save(r)
	}
	return save(r).saying("KeptUp", "It stays up: "+reason.Message)
}
