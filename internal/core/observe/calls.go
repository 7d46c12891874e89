package observe

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has the graph of who calls whom. An edge is in the callee's record once the DLX has seen it. Until then, it is
// enough that the caller's pod template names the callee's Service, or may name a store of its own Helm release in a Secret.

// Elsewhere stands for an app of another namespace, whose name is not told.
const Elsewhere = "an app of another namespace"

func calledByKey(caller types.UID) string { return "called by " + string(caller) }

func mentionsKey(service types.NamespacedName) string { return "mentions " + service.String() }

func storesKey(w *model.Workload) string { return "stores of " + w.Namespace + " " + w.Instance() }

func hidersKey(w *model.Workload) string { return "hiders of " + w.Namespace + " " + w.Instance() }

func mentionKeys(w *model.Workload) (keys []string) {
	for _, service := range w.Mentioned() {
		keys = append(keys, mentionsKey(service))
	}
	return keys
}

func callKeys(w *model.Workload) []string {
	keys := mentionKeys(w)
	switch {
	case w.Instance() == "":
	case w.IsStore:
		keys = append(keys, storesKey(w))
	case w.HidesHosts:
		keys = append(keys, hidersKey(w))
	}
	for _, caller := range stored.ReadCallers(w.ObjectMeta) {
		keys = append(keys, calledByKey(caller.UID))
	}
	return keys
}

// A Call is an edge between two apps.
type Call struct {
	Caller, Callee *app.App
	// Seen means that the DLX has seen it, and Needs that the callee starts with the caller.
	Seen, Needs bool
}

// inGraph leaves out the apps that are not judged by their traffic.
func inGraph(a *app.App) bool { return a.CanShare() && a.Workload.Job == nil }

// edge reports whether a workload that is in the callee's record, or names its Service, calls it.
func (c *Cluster) edge(caller *model.Workload, callee *app.App) (known stored.Caller, seen, calls bool) {
	if callee.Record != nil {
		known, seen = callee.Record.Callers.Find(caller.UID)
	}
	return known, seen, caller.UID != callee.Workload.UID && inGraph(callee) && !known.Unseen && (seen || c.mayCall(caller, callee.Workload))
}

// mayCall keeps a mere name from reaching past the NetworkPolicies of another namespace.
func (c *Cluster) mayCall(caller, callee *model.Workload) bool {
	network := c.network()
	return caller.Namespace == callee.Namespace || len(network.Policies(callee.Namespace)) == 0 ||
		slices.ContainsFunc(callee.Ports, func(port corev1.ContainerPort) bool {
			return network.Allows(templateEnd(caller), templateEnd(callee), port.ContainerPort)
		})
}

func (c *Cluster) calls(callers, callees []*model.Workload) (all []Call) {
	for _, from := range eachOnce(callers) {
		for _, to := range eachOnce(callees) {
			caller, callee := c.Read(from), c.Read(to)
			if known, seen, calls := c.edge(from, callee); calls && inGraph(caller) {
				// A start in vain would take the room of another.
				all = append(all, Call{caller, callee, seen, known.Debt == 0 && !callee.Settings.SharesRoom()})
			}
		}
	}
	return all
}

func eachOnce(workloads []*model.Workload) []*model.Workload {
	slices.SortFunc(workloads, model.Compare)
	return slices.Compact(workloads)
}

// callerKeys find the workloads and the CronJobs that may call an app.
func (c *Cluster) callerKeys(a *app.App) (keys []string) {
	if a.Workload.IsStore {
		keys = append(keys, hidersKey(a.Workload))
	}
	for _, service := range c.servicesOf(a.Workload) {
		keys = append(keys, mentionsKey(types.NamespacedName{Namespace: service.Namespace, Name: service.Name}))
	}
	for i := 0; a.Record != nil && i < len(a.Record.Callers); i++ {
		keys = append(keys, uidKey(a.Record.Callers[i].UID))
	}
	return keys
}

// CallersOf returns the calls to an app, by the caller's name.
func (c *Cluster) CallersOf(a *app.App) []Call {
	var callers []*model.Workload
	for _, key := range c.callerKeys(a) {
		callers = append(callers, c.lookup(key)...)
	}
	return c.calls(callers, []*model.Workload{a.Workload})
}

// calledBy returns the workloads that a workload or a CronJob may call.
func (c *Cluster) calledBy(w *model.Workload) []*model.Workload {
	callees := c.lookup(calledByKey(w.UID))
	if w.HidesHosts {
		callees = append(callees, c.lookup(storesKey(w))...)
	}
	for _, name := range w.Mentioned() {
		if service := c.Objects.Services.Get(name.Namespace, name.Name); service != nil {
			callees = append(callees, c.selected(service)...)
		}
	}
	return eachOnce(callees)
}

// CalleesOf returns the calls of an app, by the callee's name.
func (c *Cluster) CalleesOf(a *app.App) []Call {
	return c.calls([]*model.Workload{a.Workload}, c.calledBy(a.Workload))
}

// NameFor names a workload as the owners of a namespace may know it.
func NameFor(w *model.Workload, namespace string) string {
	if w.Namespace != namespace {
		return Elsewhere
	}
	return w.String()
}

// observeCallers adds an app's, and those of its record that are gone.
func (c *Cluster) observeCallers(s *Snapshot, a *app.App, group app.Group) {
	for _, call := range c.CallersOf(a) {
		if from := call.Caller; from.Record != nil && !group.Has(from) {
			s.Callers = append(s.Callers, lifecycle.Caller{
				UID: from.Workload.UID, Name: NameFor(from.Workload, a.Workload.Namespace), Record: *from.Record,
				HasPods: slices.ContainsFunc(c.Pods(from.Workload), (*model.Pod).Exists), Needs: call.Needs, Holds: a.Workload.IsStore,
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

// UnknownCallers returns those in an app's record that are gone, or of a namespace that has not been read.
func (c *Cluster) UnknownCallers(a *app.App) (unknown []types.UID) {
	for i := 0; a.Record != nil && i < len(a.Record.Callers); i++ {
		if uid := a.Record.Callers[i].UID; !c.Has(uid) && c.Objects.CronJobs.Count(uidKey(uid)) == 0 {
			unknown = append(unknown, uid)
		}
	}
	return unknown
}

// PollersOf returns the CronJobs that are suspended while an app sleeps, although they are in no group.
func (c *Cluster) PollersOf(a *app.App) (pollers []*model.CronJob) {
	for _, key := range c.callerKeys(a) {
		for _, cron := range sorted(c.Objects.CronJobs.Lookup(key)) {
			if _, _, calls := c.edge(&cron.Workload, a); calls && c.polls(cron, a) && !slices.Contains(pollers, cron) {
				pollers = append(pollers, cron)
			}
		}
	}
	return pollers
}

// polls reports whether a CronJob that calls an app is enrolled with it, and runs so often that the app would never sleep.
func (c *Cluster) polls(cron *model.CronJob, callee *app.App) bool {
	own := settings.Read(cron.ObjectMeta, c.defaults(cron.Namespace))
	return own.Enabled && !own.DryRun && cron.Namespace == callee.Workload.Namespace && cron.Pause <= callee.Settings.IdleAfter
}

// polledBy returns the apps with whose sleep a CronJob that is in no group is suspended.
func (c *Cluster) polledBy(cron *model.CronJob) (apps []*app.App) {
	for _, w := range c.calledBy(&cron.Workload) {
		a := c.Read(w)
		if _, _, calls := c.edge(&cron.Workload, a); calls && c.polls(cron, a) {
			apps = append(apps, a)
		}
	}
	return apps
}

// notifyCalls tells of a change to a workload those that it calls, and the CronJobs that call it.
func (c *Cluster) notifyCalls(a *app.App) {
	if !inGraph(a) {
		return
	}
	for _, w := range c.calledBy(a.Workload) {
		c.notify(w.UID)
	}
	if c.Objects.CronJobs.Count(namespaceKey(a.Workload.Namespace)) > 0 {
		for _, key := range c.callerKeys(a) {
			for _, cron := range c.Objects.CronJobs.Lookup(key) {
				c.Changes.CronJob.Publish(cron.UID)
			}
		}
	}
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
