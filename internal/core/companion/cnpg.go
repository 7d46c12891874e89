package companion

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// A backup has the fields of CloudNativePG's Backup and ScheduledBackup.
type backup struct {
	Spec struct {
		Cluster         struct{ Name string }
		Method          string
		Suspend, Online bool
	}
	Status struct {
		Phase            string
		NextScheduleTime time.Time
	}
}

func cnpgKind(name, resource string) model.Kind {
	return model.Kind{Name: name, Resource: schema.GroupVersionResource{Group: "postgresql.cnpg.io", Version: "v1", Resource: resource}}
}

func scheduledBackups() Kind {
	suspend := model.Switch{Path: ".spec.suspend", Value: "true"}
	return Kind{
		Kind: cnpgKind("ScheduledBackup", "scheduledbackups"), switches: []stored.Switched{{Switch: suspend}},
		read: func(raw *unstructured.Unstructured, c *Companion) {
			b := model.Decode[backup](raw)
			c.Target = model.KindName("Cluster", b.Spec.Cluster.Name)
			if b.Spec.Suspend {
				return
			}
			// A cold snapshot stops the database. One that does not say has the Cluster's default, which may be that.
			c.Role, c.Switch = Schedule, suspend
			if b.Spec.Method == "volumeSnapshot" && !b.Spec.Online {
				c.Due = b.Status.NextScheduleTime
			}
		},
	}
}

func backups() Kind {
	return Kind{Kind: cnpgKind("Backup", "backups"), read: func(raw *unstructured.Unstructured, c *Companion) {
		if b := model.Decode[backup](raw); !slices.Contains([]string{"completed", "failed", "walArchivingFailing",
			"invalid backup definition"}, b.Status.Phase) {
			c.Role, c.Target = Work, model.KindName("Cluster", b.Spec.Cluster.Name)
		}
	}}
}
