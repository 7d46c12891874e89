package reconcile

import (
	"context"

	"github.com/torpor/torpor/internal/cluster"
	"github.com/torpor/torpor/internal/lifecycle"
)

// pause has a CronJob follow its group.
func (r *reconciler) pause(ctx context.Context, cron *cluster.CronJob) error {
	now, next := cron.Pause, lifecycle.NextPause(cron.Pause, cron.Members)
	switch {
	case cron.Unreadable != nil:
		r.events.publish(&cron.Workload, lifecycle.Event{Reason: "NewerFormat", Message: cron.Unreadable.Error(), Warning: true})
		return nil //nolint:nilerr // Trying again cannot help.
	case next.Suspended == now.Suspended && next.Marked == now.Marked:
		return cluster.DisownWorkload(ctx, r.cache.Clients, &cron.Workload)
	}
	if err := r.cache.SavePause(ctx, cron, next); err != nil {
		return err
	}
	if next.Marked {
		r.events.publish(&cron.Workload, lifecycle.Event{Reason: "Suspended", Message: "Suspended while its group sleeps"})
	} else if !next.Suspended {
		r.events.publish(&cron.Workload, lifecycle.Event{Reason: "Resumed", Message: "It runs on its schedule again"})
	}
	return nil
}
