package controller

import (
	"context"

	"github.com/torpor/torpor/internal/cache"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/lifecycle"
)

// pause has a CronJob follow its group.
func (c *controller) pause(ctx context.Context, cron *cache.CronJob) error {
	now, next := cron.Pause, lifecycle.NextPause(cron.Pause, cron.Members)
	switch {
	case cron.Unreadable != nil:
		c.events.Publish(&cron.Workload, lifecycle.Event{Reason: "NewerFormat", Message: cron.Unreadable.Error(), Warning: true})
		return nil //nolint:nilerr // Trying again cannot help.
	case next.Suspended == now.Suspended && next.Marked == now.Marked:
		return kube.DisownWorkload(ctx, c.cache.Clients, &cron.Workload)
	}
	if err := c.cache.SavePause(ctx, cron, next); err != nil {
		return err
	}
	if next.Marked {
		c.events.Publish(&cron.Workload, lifecycle.Event{Reason: "Suspended", Message: "Suspended while its group sleeps"})
	} else if !next.Suspended {
		c.events.Publish(&cron.Workload, lifecycle.Event{Reason: "Resumed", Message: "It runs on its schedule again"})
	}
	return nil
}
