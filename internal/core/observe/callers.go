package observe

import (
	"net/netip"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
)

// This file says who is behind the address of one of an app's callers.

func endedAtKey(ip string) string { return "ended at " + ip }

// An Identity is a pod's.
type Identity struct {
	// UID is that of its app, or of its CronJob if that is in the graph too.
	UID types.UID
	// Name is its workload's, if that is of the callee's namespace.
	Name string
	// NoUse means that it is of the callee's group, or is a Job that polls it.
	NoUse bool
}

// Identify reports whether a pod has an address. With ended, a Job's that has had it counts too: a short one may end before the
// cluster shows its address.
func (c *Cluster) Identify(address netip.Addr, callee *app.App, ended bool) (who Identity, found bool) {
	pod := c.PodAt(address)
	if pods := c.Objects.Pods.Lookup(endedAtKey(address.String())); pod == nil && ended && len(pods) > 0 {
		pod = newest(pods)
	}
	if pod == nil {
		return who, false
	}
	namespace := callee.Workload.Namespace
	if pod.Namespace == namespace {
		who.Name = pod.Workload
	}
	for _, w := range c.runners(pod) {
		switch a := c.Read(w); {
		case inGraph(a):
			who.UID, who.NoUse = w.UID, c.GroupOf(callee).Has(a)
		case w.Job != nil && !a.Settings.Enabled && w.Namespace == namespace:
			name := app.GroupOf(a, c.defaults(namespace), c.cronJobsIn(namespace))
			who.NoUse = name != "" && c.Group(namespace, name).Has(callee)
			if cron := c.cronJobOf(w); cron != nil && c.polls(cron, callee) {
				who = Identity{cron.UID, cron.String(), true}
			}
		}
	}
	return who, true
}

func newest(pods []*model.Pod) *model.Pod {
	return slices.MaxFunc(pods, func(a, b *model.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
}

func (c *Cluster) cronJobOf(job *model.Workload) *model.CronJob {
	if owner := metav1.GetControllerOfNoCopy(job); owner != nil {
		for _, cron := range c.Objects.CronJobs.Lookup(uidKey(owner.UID)) {
			return cron
		}
	}
	return nil
}

// CountsUntil returns how much of the calls of an app, whose last was at some time, is use of its callee.
func (c *Cluster) CountsUntil(caller types.UID, called time.Time) time.Time {
	if a := c.App(caller); a != nil && a.Record != nil {
		return lifecycle.CountsUntil(*a.Record, a.Settings.IdleAfter, called)
	}
	return called
}
