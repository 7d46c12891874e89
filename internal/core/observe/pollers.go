package observe

import (
	"slices"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
)

// This file finds the CronJobs that poll an app.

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
