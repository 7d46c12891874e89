package cluster

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/object"
)

// A Group is what has the same torpor/group in one namespace.
type Group struct {
	Apps []*App
	// Jobs are at work, and are not apps themselves.
	Jobs []*object.Workload
}

// CronJobs finds the CronJob with a name in one namespace, or returns nil.
type CronJobs func(name string) *object.CronJob

// GroupOf returns the name of the group that a workload is in, if any. A Job follows its CronJob.
func GroupOf(a *App, namespace metav1.ObjectMeta, cronJobs CronJobs) string {
	settings := a.Settings
	if owner := metav1.GetControllerOfNoCopy(a.Workload); owner != nil && a.Workload.Job != nil && !settings.Enabled && !settings.OptedOut {
		if cron := cronJobs(owner.Name); cron != nil && cron.UID == owner.UID {
			settings = app.ReadSettings(cron.ObjectMeta, namespace)
		}
	}
	if settings.OptedOut || !settings.Enabled && a.Workload.Job == nil {
		return ""
	}
	return settings.Group
}

// Gather returns a group, given all of its namespace's workloads.
func Gather(name string, all []*App, namespace metav1.ObjectMeta, cronJobs CronJobs) Group {
	var g Group
	for _, a := range all {
		switch w := a.Workload; {
		case name == "" || w.DeletionTimestamp != nil || w.Finished() || GroupOf(a, namespace, cronJobs) != name:
		case a.Settings.Enabled:
			g.Apps = append(g.Apps, a)
		case w.Size > 0 && !w.Job.Suspended:
			g.Jobs = append(g.Jobs, w)
		}
	}
	slices.SortFunc(g.Apps, func(a, b *App) int { return object.Compare(a.Workload, b.Workload) })
	slices.SortFunc(g.Jobs, object.Compare)
	return g
}

func (c *Cache) cronJobsIn(namespace string) CronJobs {
	return func(name string) *object.CronJob { return c.cronJobs.Get(namespace, name) }
}

// Group returns the group with this name. It is empty for no name, and once the install is released.
func (c *Cache) Group(namespace, name string) Group {
	if name == "" || c.Install().Released {
		return Group{}
	}
	var all []*App
	for _, w := range c.lookup(namespaceKey(namespace)) {
		all = append(all, c.read(w))
	}
	return Gather(name, all, c.defaults(namespace), c.cronJobsIn(namespace))
}

// GroupOf returns the group that an app is in.
func (c *Cache) GroupOf(a *App) Group {
	if !a.Settings.Enabled {
		return Group{}
	}
	return c.Group(a.Workload.Namespace, a.Settings.Group)
}

// GroupPods returns the pods of a group's apps and Jobs.
func (c *Cache) GroupPods(g Group) []*object.Pod {
	var pods []*object.Pod
	for _, a := range g.Apps {
		pods = append(pods, c.Pods(a.Workload)...)
	}
	for _, job := range g.Jobs {
		pods = append(pods, c.Pods(job)...)
	}
	return pods
}

func (c *Cache) peer(a *App, replicas []replica) lifecycle.Peer {
	w, pods := a.Workload, c.Pods(a.Workload)
	peer := lifecycle.Peer{
		Name: w.String(), Order: a.Settings.Order, Size: w.Size,
		HasPods: slices.ContainsFunc(pods, (*object.Pod).Exists), Serving: slices.ContainsFunc(pods, (*object.Pod).Serving),
	}
	if a.Record != nil {
		peer.Record = *a.Record
	}
	for _, r := range replicas {
		peer.Agreed = append(peer.Agreed, r.about(w.UID).Agreed)
	}
	return peer
}

// observeGroup returns what an app sees of its group.
func (c *Cache) observeGroup(g Group, own *App, replicas []replica) (seen lifecycle.Group) {
	for _, a := range g.Apps {
		if a.Workload.UID != own.Workload.UID {
			seen.Peers = append(seen.Peers, c.peer(a, replicas))
		}
	}
	if len(g.Jobs) > 0 {
		seen.Job = g.Jobs[0].String()
	}
	return seen
}

// canWake reports whether a Service or a schedule of one of the group's apps could wake them all.
func (c *Cache) canWake(g Group) bool {
	return slices.ContainsFunc(g.Apps, func(a *App) bool { return len(a.Settings.Awake) > 0 || len(c.Services(a.Workload)) > 0 })
}

// notifyWorkload tells of a change to a workload, which concerns its whole group.
func (c *Cache) notifyWorkload(w *object.Workload) {
	c.notify(w.UID)
	name := GroupOf(c.read(w), c.defaults(w.Namespace), c.cronJobsIn(w.Namespace))
	if name == "" {
		return
	}
	for _, a := range c.Group(w.Namespace, name).Apps {
		c.notify(a.Workload.UID)
	}
	for _, cron := range c.cronJobs.Lookup(namespaceKey(w.Namespace)) {
		c.notify(cron.UID)
	}
}
