package observe

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/companion"
	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/scaling"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// indexGroups follows what a workload may take its group from.
func (c *Cluster) indexGroups() {
	c.Objects.CronJobs = index.New(index.Options[*model.CronJob]{
		Keys: func(cron *model.CronJob) []string {
			return append(mentionKeys(&cron.Workload), uidKey(cron.UID), namespaceKey(cron.Namespace))
		},
		OnChange: onChange(c, func(cron *model.CronJob) { c.notifyNamespace(cron.Namespace) }),
	})
	c.Objects.Namespaces = index.New(index.Options[*metav1.ObjectMeta]{
		OnChange: onChange(c, c.noteNamespace),
	})
}

func (c *Cluster) cronJobsIn(namespace string) app.CronJobs {
	return func(name string) *model.CronJob { return c.Objects.CronJobs.Get(namespace, name) }
}

func groupKey(namespace, name string) string { return "group " + namespace + " " + name }

// heirsKey finds the workloads that take their group from the Namespace.
func heirsKey(namespace string) string { return "heirs " + namespace }

// jobsKey finds the Jobs, which may take theirs from a CronJob.
func jobsKey(namespace string) string { return "jobs " + namespace }

// givenGroup returns the torpor/group of one object, and whether it has that setting.
func givenGroup(object metav1.ObjectMeta) (name string, given bool) {
	if !metav1.HasLabel(object, settings.GroupKey) && !metav1.HasAnnotation(object, settings.GroupKey) {
		return "", false
	}
	return settings.Read(object, metav1.ObjectMeta{}).Group, true
}

func memberKey(w *model.Workload) string {
	switch name, given := givenGroup(w.ObjectMeta); {
	case w.Job != nil:
		return jobsKey(w.Namespace)
	case given:
		return groupKey(w.Namespace, name)
	}
	return heirsKey(w.Namespace)
}

// namedIn finds what has one torpor/group in a namespace.
func (c *Cluster) namedIn(namespace string) func(name string) app.Group {
	return func(name string) app.Group {
		candidates := append(c.lookup(groupKey(namespace, name)), c.lookup(jobsKey(namespace))...)
		if inherited, _ := givenGroup(c.defaults(namespace)); inherited == name {
			candidates = append(candidates, c.lookup(heirsKey(namespace))...)
		}
		var all []*app.App
		for _, w := range candidates {
			all = append(all, c.Read(w))
		}
		return app.Gather(name, all, c.defaults(namespace), c.cronJobsIn(namespace))
	}
}

// Group returns the group with this name. It is empty for no name, and while the install restores its apps.
func (c *Cluster) Group(namespace, name string) app.Group {
	if name == "" || c.Install().Restoring {
		return app.Group{}
	}
	return c.namedIn(namespace)(name).Widen(c.namedIn(namespace), c.matesOf)
}

// GroupOf returns the group that an app is in.
func (c *Cluster) GroupOf(a *app.App) app.Group {
	if c.Install().Restoring {
		return app.Group{}
	}
	return a.Company(c.namedIn(a.Workload.Namespace), c.matesOf)
}

// Members returns the apps of the group that an app is in, or else that app.
func (c *Cluster) Members(a *app.App) []*app.App {
	if members := c.GroupOf(a).Apps; len(members) > 0 {
		return members
	}
	return []*app.App{a}
}

// GroupPods returns the pods of a group's apps and Jobs.
func (c *Cluster) GroupPods(g app.Group) []*model.Pod {
	var pods []*model.Pod
	for _, a := range g.Apps {
		pods = append(pods, c.Pods(a.Workload)...)
	}
	for _, job := range g.Jobs {
		pods = append(pods, c.Pods(job)...)
	}
	return pods
}

// Attendants returns the pods whose calls are no use of an app, beside those of its group. A replica follows its primary,
// an operator looks after its object, and KEDA asks the group's queue for work.
func (c *Cluster) Attendants(w *model.Workload, g app.Group) (pods []*model.Pod) {
	if w.Kind.Operated() {
		pods = append(c.Pods(w), c.Objects.Pods.Lookup(operatorKey(scaling.CallingOperator(w.Kind)))...)
	}
	for _, a := range g.Apps {
		for _, one := range c.companionsOf(a.Workload) {
			pods = append(pods, c.Objects.Pods.Lookup(operatorKey(one.Poller))...)
		}
	}
	return pods
}

func (c *Cluster) peer(a *app.App, replicas []replica) lifecycle.Peer {
	w, pods := a.Workload, c.Pods(a.Workload)
	peer := lifecycle.Peer{
		Name: w.String(), Order: a.Settings.Order, Size: w.Size,
		HasPods: slices.ContainsFunc(pods, (*model.Pod).Exists), Serving: slices.ContainsFunc(pods, (*model.Pod).Serving),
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
func (c *Cluster) observeGroup(g app.Group, own *app.App, replicas []replica) (seen lifecycle.Group) {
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

// wakesItself reports whether an app has a way to wake that needs no Service of its own.
func (c *Cluster) wakesItself(a *app.App) bool {
	return len(a.Settings.Awake) > 0 || a.Settings.Query != "" || len(c.ModelServicesOf(a.Workload)) > 0 ||
		slices.ContainsFunc(c.companionsOf(a.Workload), func(one *companion.Companion) bool { return one.Role == companion.Zeroer })
}

// canWake reports whether a Service, a schedule, a query or an autoscaler of one of the group's apps could wake them all.
func (c *Cluster) canWake(g app.Group) bool {
	return slices.ContainsFunc(g.Apps, func(a *app.App) bool {
		return c.wakesItself(a) || slices.ContainsFunc(c.Services(a), func(s Service) bool { return s.Redirects })
	})
}

// notifyWorkload tells of a change to a workload, which concerns its whole group.
func (c *Cluster) notifyWorkload(w *model.Workload) {
	c.notify(w.UID)
	c.notifyPool(w)
	own := c.Read(w)
	c.notifyCalls(own)
	group := c.GroupOf(own)
	if !own.Settings.Enabled {
		group = c.Group(w.Namespace, app.GroupOf(own, c.defaults(w.Namespace), c.cronJobsIn(w.Namespace)))
	}
	if len(group.Apps) == 0 && own.Settings.Group == "" {
		return
	}
	for _, a := range group.Apps {
		c.notify(a.Workload.UID)
	}
	for _, cron := range c.Objects.CronJobs.Lookup(namespaceKey(w.Namespace)) {
		c.Changes.CronJob.Publish(cron.UID)
	}
}

// A CronJob is one that this install looks after.
type CronJob struct {
	*model.CronJob
	Pause lifecycle.Pause
	// Members are the apps of its group, or those that it polls.
	Members []lifecycle.Peer
	// Unreadable is set if a newer Torpor has suspended it.
	Unreadable error
}

// CronJob returns the CronJob with this UID, or nil if there is none or it is another install's.
func (c *Cluster) CronJob(uid types.UID, now time.Time) *CronJob {
	found := c.Objects.CronJobs.Lookup(uidKey(uid))
	if len(found) == 0 {
		return nil
	}
	kept := found[0]
	mark, err := stored.ReadSuspension(kept.ObjectMeta)
	cron, home := &CronJob{CronJob: kept, Pause: lifecycle.Pause{Suspended: kept.Suspended}, Unreadable: err}, ""
	if mark != nil {
		home, cron.Pause.Marked, cron.Pause.Claimed = mark.Install, true, kept.Claimed || kept.Applied && !mark.Applied
	}
	if !c.manages(home, kept.Namespace, now) {
		return nil
	}
	if own := settings.Read(kept.ObjectMeta, c.defaults(kept.Namespace)); !own.OptedOut && !own.DryRun {
		members := c.Group(kept.Namespace, own.Group).Apps
		if own.Group == "" {
			members = c.polledBy(kept)
		}
		for _, a := range members {
			cron.Members = append(cron.Members, c.peer(a, nil))
		}
	}
	return cron
}

// CronJobs returns the UIDs of all.
func (c *Cluster) CronJobs() []types.UID { return uids(c.Objects.CronJobs.All()) }
