package cluster

import (
	"context"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/live"
	"github.com/torpor/torpor/internal/object"
	"github.com/torpor/torpor/internal/ownership"
)

func (c *Cache) mirrorCronJobs() {
	c.cronJobs = kube.NewMirror(c.Clients.Typed.Batch.CronJobs(c.first.Scope()), kube.Source[*batchv1.CronJob, *object.CronJob]{
		What: "cronjobs", Keep: object.ReadCronJob,
		Index:    func(cron *object.CronJob) []string { return []string{uidKey(cron.UID), namespaceKey(cron.Namespace)} },
		OnChange: onChange(c, func(cron *object.CronJob) { c.notifyNamespace(cron.Namespace) }),
	})
}

// A CronJob is one that this install looks after.
type CronJob struct {
	*object.CronJob
	Pause lifecycle.Pause
	// Members are the apps of its group.
	Members []lifecycle.Peer
	// Unreadable is set if a newer Torpor has suspended it.
	Unreadable error
}

// CronJob returns the CronJob with this UID, or nil if there is none or it is another install's.
func (c *Cache) CronJob(uid types.UID, now time.Time) *CronJob {
	found := c.cronJobs.Lookup(uidKey(uid))
	if len(found) == 0 {
		return nil
	}
	stored := found[0]
	mark, err := app.ReadSuspension(stored.ObjectMeta)
	cron, home := &CronJob{CronJob: stored, Pause: lifecycle.Pause{Suspended: stored.Suspended}, Unreadable: err}, ""
	if mark != nil {
		home, cron.Pause.Marked, cron.Pause.Claimed = mark.Install, true, stored.Claimed || stored.Applied && !mark.Applied
	}
	if !c.manages(home, stored.Namespace, now) {
		return nil
	}
	if settings := app.ReadSettings(stored.ObjectMeta, c.defaults(stored.Namespace)); !settings.OptedOut && !settings.DryRun {
		for _, a := range c.Group(stored.Namespace, settings.Group).Apps {
			cron.Members = append(cron.Members, c.peer(a, nil))
		}
	}
	return cron
}

// SavePause suspends or restores a CronJob, on the version that this was decided on.
func (c *Cache) SavePause(ctx context.Context, cron *CronJob, to lifecycle.Pause) error {
	change := live.Change{ResourceVersion: cron.ResourceVersion, Suspend: &to.Suspended, Annotations: map[string]*string{app.SuspendedKey: nil}}
	if to.Marked {
		change.Annotations[app.SuspendedKey] = new(app.Suspension{Install: c.first.Namespace, Applied: cron.Applied}.String())
	}
	_, err := live.Patch(ctx, c.Clients, live.TargetOf(&cron.Workload), change, ownership.FieldManager)
	return err
}
