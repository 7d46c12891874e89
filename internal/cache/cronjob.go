package cache

import (
	"context"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/ownership"
	"github.com/torpor/torpor/internal/settings"
	"github.com/torpor/torpor/internal/stored"
)

func (c *Cache) mirrorCronJobs() {
	c.cronJobs = kube.NewMirror(c.Clients.Typed.Batch.CronJobs(c.first.Scope()), kube.Source[*batchv1.CronJob, *model.CronJob]{
		What: "cronjobs", Keep: model.ReadCronJob,
		Index:    func(cron *model.CronJob) []string { return []string{uidKey(cron.UID), namespaceKey(cron.Namespace)} },
		OnChange: onChange(c, func(cron *model.CronJob) { c.notifyNamespace(cron.Namespace) }),
	})
}

// A CronJob is one that this install looks after.
type CronJob struct {
	*model.CronJob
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
		for _, a := range c.Group(kept.Namespace, own.Group).Apps {
			cron.Members = append(cron.Members, c.peer(a, nil))
		}
	}
	return cron
}

// SavePause suspends or restores a CronJob, on the version that this was decided on.
func (c *Cache) SavePause(ctx context.Context, cron *CronJob, to lifecycle.Pause) error {
	change := kube.Change{
		ResourceVersion: cron.ResourceVersion, Annotations: map[string]*string{stored.SuspendedKey: nil},
		Switch: model.Switch{Path: ".spec.suspend", Value: model.Scalar(strconv.FormatBool(to.Suspended))},
	}
	if to.Marked {
		change.Annotations[stored.SuspendedKey] = new(stored.Suspension{Install: c.first.Namespace, Applied: cron.Applied}.For(cron.ObjectMeta))
	}
	_, err := kube.Patch(ctx, c.Clients, kube.TargetOf(&cron.Workload), change, ownership.FieldManager)
	return err
}
