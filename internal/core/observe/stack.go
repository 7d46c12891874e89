package observe

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
)

// This file follows the calls between apps, to what starts and stays up with each.

// observeCallers adds an app's, and those of its record that are gone.
func (c *Cluster) observeCallers(s *Snapshot, a *app.App, group app.Group) {
	for _, call := range c.CallersOf(a) {
		if from := call.Caller; from.Record != nil && !group.Has(from) {
			s.Callers = append(s.Callers, lifecycle.Caller{
				UID: from.Workload.UID, Name: NameFor(from.Workload, a.Workload.Namespace), Record: *from.Record,
				HasPods: slices.ContainsFunc(c.Pods(from.Workload), (*model.Pod).Exists), Needs: call.Needs,
				Holds: a.Workload.IsStore || a.Workload.Size > 0 && call.passesUse() && c.isUsedBeyond(from, a),
			})
		}
	}
	for _, cron := range c.PollersOf(a) {
		s.Callers = append(s.Callers, lifecycle.Caller{UID: cron.UID, Name: cron.String(), HasPods: cron.Running, Holds: true})
	}
	if c.UnreadApps() == "" {
		s.GoneCallers = c.UnknownCallers(a)
	}
	if a.Settings.WaitingPage {
		s.Stack = c.StackOf(a)
	}
}

// passesUse reports whether the callee is in use while the caller is. A GPU costs too much to wait for a call.
func (call Call) passesUse() bool {
	return call.Needs && call.Callee.Workload.Requests.GPU == 0 && call.Caller.Workload.Size > 0
}

// isUsedBeyond reports whether a caller is up for a use of its own, or of one that calls it. That of the callee itself does not
// count, so a ring of idle apps does not keep itself up.
func (c *Cluster) isUsedBeyond(caller, callee *app.App) (used bool) {
	upForCaller := func(a *app.App) bool { return a.Record != nil && a.Record.Evidence.Code == keepawake.Called }
	reach([]*app.App{caller}, func(a *app.App) (next []*app.App) {
		members := app.Group{Apps: c.Members(a)}
		switch {
		case used || members.Has(callee) || a.Record == nil || a.Record.Rule.Code == keepawake.Risk:
		case !slices.ContainsFunc(members.Apps, upForCaller):
			used = true
		default:
			for _, member := range members.Apps {
				for _, call := range c.CallersOf(member) {
					if call.passesUse() {
						next = append(next, call.Caller)
					}
				}
			}
		}
		return next
	})
	return used
}

// UnknownCallers returns those in an app's record that are gone, or of a namespace that has not been read.
func (c *Cluster) UnknownCallers(a *app.App) (unknown []types.UID) {
	for i := 0; a.Record != nil && i < len(a.Record.Callers); i++ {
		if uid := a.Record.Callers[i].UID; !c.Has(uid) && c.Objects.CronJobs.Count(uidKey(uid)) == 0 {
			unknown = append(unknown, uid)
		}
	}
	return unknown
}

// StackOf returns all that starts with an app.
func (c *Cluster) StackOf(own *app.App) (stack lifecycle.Stack) {
	for _, a := range c.NeededBy([]*app.App{own})[1:] {
		if a.Record != nil && own.Record != nil {
			stack = stack.With(*a.Record, *own.Record)
		}
	}
	return stack
}

// reach returns some apps, and then all that next leads to from there.
func reach(first []*app.App, next func(*app.App) []*app.App) []*app.App {
	all, seen := slices.Clone(first), map[types.UID]bool{}
	for _, a := range first {
		seen[a.Workload.UID] = true
	}
	for i := 0; i < len(all); i++ {
		for _, a := range next(all[i]) {
			if !seen[a.Workload.UID] {
				all, seen[a.Workload.UID] = append(all, a), true
			}
		}
	}
	return all
}

// NeededBy returns some apps, with all that starts and stays up with them.
func (c *Cluster) NeededBy(apps []*app.App) []*app.App {
	return reach(apps, func(a *app.App) []*app.App {
		next := c.GroupOf(a).Apps
		for _, call := range c.CalleesOf(a) {
			if call.Needs {
				next = append(next, call.Callee)
			}
		}
		return next
	})
}

// KeepersOf returns the apps that keep an app up for as long as they are, whether or not they call it.
func (c *Cluster) KeepersOf(own *app.App) []*app.App {
	return reach([]*app.App{own}, func(a *app.App) []*app.App {
		next := c.GroupOf(a).Apps
		for _, call := range c.CallersOf(a) {
			if a.Workload.IsStore {
				next = append(next, call.Caller)
			}
		}
		return next
	})[1:]
}
