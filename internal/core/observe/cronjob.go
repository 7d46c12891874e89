package observe

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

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
		for _, a := range c.Group(kept.Namespace, own.Group).Apps {
			cron.Members = append(cron.Members, c.peer(a, nil))
		}
	}
	return cron
}

// CronJobs returns the UIDs of all.
func (c *Cluster) CronJobs() []types.UID { return uids(c.Objects.CronJobs.All()) }
