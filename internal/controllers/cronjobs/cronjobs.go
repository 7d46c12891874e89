// Package cronjobs suspends a CronJob while its group sleeps.
package cronjobs

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/controllers/loop"
	"github.com/torpor/torpor/internal/core/lifecycle"
)

// Run returns when ctx ends.
func Run(ctx context.Context, env *loop.Env) {
	look := func(ctx context.Context, uid types.UID) (time.Duration, error) {
		cron := env.CronJob(uid, time.Now())
		if cron == nil {
			return 0, nil
		}
		switch next := lifecycle.NextPause(cron.Pause, cron.Members); {
		case cron.Unreadable != nil:
			env.Write.Publish(&cron.Workload, lifecycle.Event{Reason: "NewerFormat", Message: cron.Unreadable.Error(), Warning: true})
			return 0, nil //nolint:nilerr // Trying again cannot help.
		case next.Suspended != cron.Pause.Suspended || next.Marked != cron.Pause.Marked:
			return 0, env.Write.SavePause(ctx, cron, next)
		}
		return 0, kube.DisownWorkload(ctx, env.Clients, &cron.Workload)
	}
	env.Follow(ctx, kube.NewQueue(5*time.Second), loop.Objects{Changed: &env.Changes.CronJob, List: env.CronJobs, Look: look})
}
