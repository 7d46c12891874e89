package observe

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/model"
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
	possible := caller.UID != callee.Workload.UID && inGraph(callee) && !known.Unseen
	return known, seen, possible && (seen || c.mayCall(caller, callee.Workload))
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
	for _, service := range c.ServicesOf(a.Workload) {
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
