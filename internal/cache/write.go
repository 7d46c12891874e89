package cache

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/stored"
)

// Save writes the record of a step, or removes it for Forget,
// and shows the result in the cache at once. After a conflict it shows what was in the way.
func (c *Cache) Save(ctx context.Context, w *model.Workload, step lifecycle.Step) error {
	change := kube.Change{Size: step.Size, Switch: step.Switch, Annotations: map[string]*string{stored.RecordKey: nil}}
	if step.Action != lifecycle.Forget {
		change.SaveRecord(w, step.Record.Stored())
	}
	saved, err := kube.Write(ctx, c.Clients, w, change)
	if c.NoteWrite(w, err); apierrors.IsConflict(err) {
		saved, _ = kube.GetWorkload(ctx, c.Clients, w.Kind, w.Namespace, w.Name) // If this fails too, the watch will bring it.
	}
	if m := c.mirrorOf(w.Kind); saved != nil && m != nil {
		m.Put(saved)
	}
	return err
}

// OnWrite has tell called with the outcome of each write of a record, until stop is called. There is one such function at
// a time, and it must not block.
func (c *Cache) OnWrite(tell func(*model.Workload, error)) (stop func()) {
	c.onWrite.Store(&tell)
	return func() { c.onWrite.Store(nil) }
}

// NoteWrite passes on the outcome of a write of a record.
func (c *Cache) NoteWrite(w *model.Workload, err error) {
	if tell := c.onWrite.Load(); tell != nil {
		(*tell)(w, err)
	}
}
