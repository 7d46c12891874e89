package cluster

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/live"
	"github.com/torpor/torpor/internal/object"
	"github.com/torpor/torpor/internal/ownership"
	"github.com/torpor/torpor/pkg/workload"
)

// DisownWorkload takes Torpor out of a workload's managedFields, if it is in them.
func DisownWorkload(ctx context.Context, clients *kube.Clients, w *object.Workload) error {
	if !w.Owned {
		return nil
	}
	return workload.Retry{Interval: 10 * time.Millisecond}.Do(ctx, func(ctx context.Context) error { return live.Disown(ctx, clients, live.TargetOf(w)) })
}

// Write makes a change on the version of the workload that it was decided on, and returns the new version.
func Write(ctx context.Context, clients *kube.Clients, w *object.Workload, change live.Change) (*object.Workload, error) {
	change.ResourceVersion = w.ResourceVersion
	raw, err := live.Patch(ctx, clients, live.TargetOf(w), change, ownership.FieldManager)
	if err != nil {
		return nil, err
	}
	return object.ReadWorkload(w.Kind, raw), nil
}

// Save makes a Save or Forget step, and shows its result in the cache at once. After a conflict it shows what was in the way.
func (c *Cache) Save(ctx context.Context, w *object.Workload, step lifecycle.Step) error {
	change := live.Change{Size: step.Size, Annotations: map[string]*string{app.RecordKey: nil}}
	if step.Action == lifecycle.Save {
		change.Annotations[app.RecordKey] = new(step.Record.String())
	}
	saved, err := Write(ctx, c.Clients, w, change)
	if apierrors.IsConflict(err) {
		saved, _ = live.Get(ctx, c.Clients, w.Kind, w.Namespace, w.Name) // If this fails too, the watch will bring it.
	}
	if saved != nil {
		c.workloads[w.Kind].Put(saved)
	}
	return err
}
