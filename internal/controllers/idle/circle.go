package idle

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/observe"
)

// This file finds the pods whose sending may explain what an app receives, beside those of its group.

// A Circle is the apps that call an app or are called by it.
type Circle struct {
	// Callers are the pods of those that call it and are not busy. Callees are those of all that it calls.
	Callers, Callees []*model.Pod
	// Shared means that one of the callees has other work, so that what it sends says little about the app.
	Shared bool
	// Shrunk means that one of the circle has just gone to sleep. The counters still show its traffic, and its own are gone.
	Shrunk bool
}

// circles are those of one round.
type circles struct {
	cluster *observe.Cluster
	// memories are from the round before.
	memories map[types.UID]memory
	now      time.Time
	// working says of each callee that was looked at whether it has work.
	working map[types.UID]bool
}

func newCircles(cluster *observe.Cluster, memories map[types.UID]memory, now time.Time) circles {
	return circles{cluster, memories, now, map[types.UID]bool{}}
}

// subject returns an app as the sources judge it.
func (c circles) subject(a *app.App, group app.Group, groupPods []*model.Pod, seen *lifecycle.Observation) Subject {
	s := Subject{App: a, Pods: seen.Pods, GroupPods: groupPods, Seen: seen}
	if len(groupPods) == 0 && (seen.Headless || a.Workload.Kind.Operated()) && len(seen.Pods) > 1 {
		s.GroupPods = seen.Pods // They are members of one cluster, and talk to each other.
	}
	for _, call := range slices.Concat(c.cluster.CallersOf(a), c.cluster.CalleesOf(a)) {
		other, calledByIt := call.Caller, call.Caller.Workload.UID != a.Workload.UID
		if !calledByIt {
			other = call.Callee
		}
		switch r := other.Record; {
		case group.Has(other):
		case other.Workload.Size == 0:
			s.Circle.Shrunk = s.Circle.Shrunk || r != nil && (c.now.Sub(r.Since) < staleAfter || r.Sleep().PodsRemain)
		case !calledByIt:
			s.Circle.Callees = append(s.Circle.Callees, c.cluster.Pods(other.Workload)...)
			s.Circle.Shared = s.Circle.Shared || c.works(other)
		case !c.memories[other.Workload.UID].busy:
			s.Circle.Callers = append(s.Circle.Callers, c.cluster.Pods(other.Workload)...)
		}
	}
	return s
}

// works reports whether an app is busy, or is called by one that has had use of late.
func (c circles) works(callee *app.App) bool {
	uid := callee.Workload.UID
	if _, known := c.working[uid]; !known {
		c.working[uid] = c.memories[uid].busy || slices.ContainsFunc(c.cluster.CallersOf(callee), func(call observe.Call) bool {
			kept := c.memories[call.Caller.Workload.UID]
			return kept.busy || c.now.Sub(kept.anyUse) < min(history, call.Caller.Settings.IdleAfter/2)
		})
	}
	return c.working[uid]
}
