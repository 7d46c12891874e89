package lifecycle

import (
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
)

// This file moves an app's Services. One always leads to ready pods or to a listening DLX: the new side is added, the
// change settles, and only then is the old side taken out.

// memberPatience is how long the pods behind a headless Service, or of another role, get to start once one is ready.
const memberPatience = 5 * time.Minute

// reroute moves the first route that is not where the state wants it.
func (d *decision) reroute() Step {
	var needsPlaceholders bool
	for i, r := range d.Routes {
		to := routing.PodsOnly
		if r.Wanted {
			to = d.record.state.position(d, r)
		}
		if r.Wanted && r.Position == routing.ProxyOnly && len(d.pausedPods()) > 0 {
			to = routing.ProxyOnly
		}
		if r.KeepsPods {
			to = min(to, routing.PodsAndProxy)
		}
		moves := to != r.Position
		if r.Routing == routing.Placeholder {
			// The Service leads to a placeholder for as long as that stands, so only ProxyOnly takes a write of its own.
			needsPlaceholders = needsPlaceholders || to != routing.PodsOnly || r.Position == routing.ProxyOnly
			if !r.Standing {
				to = min(to, routing.PodsAndProxy)
			}
			moves = (to == routing.ProxyOnly) != (r.Position == routing.ProxyOnly)
		}
		if !r.Borrowed && (moves || !r.Current) && (to == routing.PodsOnly || r.Allocated) {
			return Step{Action: Reroute, Route: i, To: to}
		}
	}
	return d.keepPlaceholders(needsPlaceholders)
}

// readdress returns the step that gives a route the DLX's present addresses, and leaves it where it is. It is right in any
// state, so it can be made beside a write of the record.
func readdress(seen Observation) Step {
	for i, r := range seen.Routes {
		if r.Wanted && !r.Borrowed && r.Allocated && r.Intact && !r.Current {
			return Step{Action: Reroute, Route: i, To: r.Position}
		}
	}
	return Step{}
}

// towardDLX returns the next position of a running app's route on its way to the DLX.
func (d *decision) towardDLX(r Route) routing.Position {
	switch {
	case !d.dlxReady():
		return routing.PodsOnly
	case r.Routing == routing.Placeholder && !r.Bound:
		return routing.PodsAndProxy
	case r.Position == routing.ProxyOnly || !r.Bound || d.awaitsProof():
		return r.Position
	case r.Headless && r.Position == routing.PodsOnly && !d.passed(r.BoundSince, d.Settle):
		return r.Position // Its helpers may be too new for every node to know them.
	case r.Routing.Traits().OneStep:
		return routing.ProxyOnly
	case r.Position == routing.PodsAndProxy && r.Intact && (d.neverBypassed() && !d.hasReadyPod() || d.passed(r.ProxySince, d.Settle)):
		// With no pod to take out, such an app need not wait, and its first pod then gets no caller past the DLX.
		return routing.ProxyOnly
	}
	return routing.PodsAndProxy
}

// towardPods returns the next position of a route that is being handed back.
func (d *decision) towardPods(r Route) routing.Position {
	switch {
	case !d.dlxReady() || r.Position == routing.PodsOnly:
		return routing.PodsOnly
	case r.Position == routing.ProxyOnly && d.Enrolled && d.serving() && d.wouldFail(r) && !d.passed(d.ServingSince, memberPatience):
		return r.Position
	case r.Position == routing.ProxyOnly && d.Enrolled && d.Stack.Starting:
		d.passed(d.now, time.Second) // The waiting page goes on. Nothing tells of the end of a start that is further away.
		return r.Position
	case r.Routing.Traits().OneStep && (d.serving() || !d.Enrolled):
		return routing.PodsOnly
	case !d.serving() && d.Enrolled:
		return r.Position
	case r.Headless && d.Enrolled && (d.awaitsMembers(r) || !d.passed(d.MembersSince, d.Settle)):
		// The name of a pod that is still to come must go on leading somewhere.
	case r.AwaitsPod && d.Enrolled && !d.passed(d.ServingSince, memberPatience):
		// A replica starts after its primary.
	case d.Placeholders.PodsGated && d.Enrolled:
		// A load balancer has yet to take up the pods.
	case r.Position == routing.PodsAndProxy && d.passed(Latest(r.Since, d.ServingSince), d.Settle+r.Lag):
		return routing.PodsOnly
	}
	return routing.PodsAndProxy
}

// wouldFail reports whether a Service that got its pods back now would lead to none, or to one that is still starting.
func (d *decision) wouldFail(r Route) bool {
	return r.AwaitsPod && r.Routing.Traits().OneStep ||
		r.PublishesUnready && !r.Headless && model.Count(d.Pods, (*model.Pod).Serving) < d.Workload.Size
}

// withoutPods returns the position of a route whose app has no pod to serve yet.
func (d *decision) withoutPods(r Route) routing.Position {
	// Pods that find each other through a headless Service must be in it as they start, ready or not. An app that
	// shares its room may have to take back a pod as that starts.
	if !r.Routing.Traits().ServesBoth || r.ListsDoomed || d.oldPodsListed() ||
		!r.Headless && (r.PublishesUnready || d.sticky() || d.Settings.SharesRoom()) {
		return routing.ProxyOnly
	}
	// With no pods to keep out, the Service equals its manifest, and new pods join it as soon as they are Ready.
	return routing.PodsAndProxy
}

// awaitsMembers reports whether a pod behind a headless Service may still be starting.
func (d *decision) awaitsMembers(r Route) bool {
	return r.Incomplete && !d.passed(d.MembersSince, memberPatience)
}

func (d *decision) hasReadyPod() bool {
	return slices.ContainsFunc(d.Pods, func(pod *model.Pod) bool { return pod.Ready })
}

// oldPodsListed reports whether a pod from before the sleep could still be given traffic.
func (d *decision) oldPodsListed() bool {
	return slices.ContainsFunc(d.Pods, func(pod *model.Pod) bool {
		return pod.Exists() && d.record.distrusts(pod) && (pod.Live() || pod.Ready)
	})
}

// startsWithoutDLX reports whether a route stays with the pods during a start: there is no DLX, or the app is at risk
// and not redirected. A DLX pod on its way out counts, since it holds callers that a Service without pods would refuse.
func (d *decision) startsWithoutDLX(r Route) bool {
	present := slices.ContainsFunc(d.Replicas, func(r Replica) bool { return r.Ready || r.Draining })
	return !present || r.Position == routing.PodsOnly && len(d.Risks) > 0
}
