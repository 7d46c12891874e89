package app

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// A Group is what sleeps and wakes as one: what has the same torpor/group in a namespace, or is behind the same Service.
type Group struct {
	Apps []*App
	// Jobs are at work, and are not apps themselves.
	Jobs []*model.Workload
}

// Has reports whether an app is a member.
func (g Group) Has(a *App) bool {
	return slices.ContainsFunc(g.Apps, func(member *App) bool { return member.Workload.UID == a.Workload.UID })
}

// CronJobs finds the CronJob with a name in one namespace, or returns nil.
type CronJobs func(name string) *model.CronJob

// GroupOf returns the name of the group that a workload is in, if any. A Job follows its CronJob.
func GroupOf(a *App, namespace metav1.ObjectMeta, cronJobs CronJobs) string {
	own := a.Settings
	if owner := metav1.GetControllerOfNoCopy(a.Workload); owner != nil && a.Workload.Job != nil && !own.Enabled && !own.OptedOut {
		if cron := cronJobs(owner.Name); cron != nil && cron.UID == owner.UID {
			own = settings.Read(cron.ObjectMeta, namespace)
		}
	}
	if own.OptedOut || !own.Enabled && a.Workload.Job == nil {
		return ""
	}
	return own.Group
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
	slices.SortFunc(g.Apps, func(a, b *App) int { return model.Compare(a.Workload, b.Workload) })
	slices.SortFunc(g.Jobs, model.Compare)
	return g
}

// Widen returns the group with all that must sleep and wake with it: the apps that share a Service with a member, and
// the groups that those are in. named finds a group of the namespace, and behind the apps behind one of an app's Services.
func (g Group) Widen(named func(string) Group, behind func(*App) []*App) Group {
	wide, names := Group{Jobs: slices.Clone(g.Jobs)}, map[string]bool{"": true}
	seen := map[types.UID]bool{}
	for _, a := range g.Apps {
		names[a.Settings.Group] = true
	}
	for next := slices.Clone(g.Apps); len(next) > 0; next = next[1:] {
		a := next[0]
		if seen[a.Workload.UID] {
			continue
		}
		seen[a.Workload.UID], wide.Apps = true, append(wide.Apps, a)
		if a.CanShare() {
			next = append(next, slices.DeleteFunc(behind(a), func(other *App) bool { return !other.CanShare() })...)
		}
		if name := a.Settings.Group; !names[name] {
			more := named(name)
			names[name], next, wide.Jobs = true, append(next, more.Apps...), append(wide.Jobs, more.Jobs...)
		}
	}
	slices.SortFunc(wide.Apps, func(a, b *App) int { return model.Compare(a.Workload, b.Workload) })
	return wide
}

// Company returns the group that an app sleeps and wakes with. It is empty for an app on its own.
func (a *App) Company(named func(string) Group, behind func(*App) []*App) Group {
	switch {
	case !a.Settings.Enabled:
		return Group{}
	case a.Settings.Group != "":
		return named(a.Settings.Group).Widen(named, behind)
	}
	if g := (Group{Apps: []*App{a}}).Widen(named, behind); len(g.Apps) > 1 {
		return g
	}
	return Group{}
}

// The rest of this file has the apps that are behind one Service. One of them leads: its controller redirects the Service, and its
// DLX ports take the callers of all.

// CanShare reports whether the app can sleep and wake with others behind its Service. Metrics judge one app alone.
func (a *App) CanShare() bool {
	return a.Settings.Enabled && len(a.Settings.Metrics) == 0 && a.Workload.DeletionTimestamp == nil && !a.Workload.Finished()
}

// LeftOut reports whether the app stays at zero when its group wakes.
func (a *App) LeftOut() bool {
	r := a.Record
	return a.Workload.Size == 0 && (r == nil || r.Phase() == stored.PhaseStopped || r.Sleep().DetachedFromGroup)
}

// FullSize returns how many pods the app has when it runs.
func (a *App) FullSize() int32 {
	if a.Workload.Size > 0 || a.Record == nil {
		return a.Workload.Size
	}
	return max(cmp.Or(a.Record.WakeTo, a.Record.Size), 1)
}

// LeaderFirst sorts the apps behind a Service, whose redirect may have an owner. That one goes on leading while it takes
// part. Otherwise the app leads that starts first and stops last.
func LeaderFirst(apps []*App, owner types.UID) {
	rank := func(a *App) int {
		switch {
		case a.LeftOut() && (a.Record == nil || a.Record.Phase() == stored.PhaseStopped):
			return 3
		case a.LeftOut():
			return 2
		case a.Workload.UID != owner:
			return 1
		}
		return 0
	}
	slices.SortFunc(apps, func(a, b *App) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Settings.Order, b.Settings.Order), model.Compare(a.Workload, b.Workload))
	})
}
