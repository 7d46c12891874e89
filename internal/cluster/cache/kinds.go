package cache

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/observe"
)

// This file watches the workloads of each kind for as long as the cluster has that kind.

// A workloadMirror has the workloads of one kind. stop is nil for a built-in one.
type workloadMirror struct {
	*kube.Mirror[*model.Workload]
	table observe.Workloads
	stop  context.CancelFunc
}

func (c *Cache) mirrorWorkloads() {
	var all []workloadMirror
	for i, table := range c.Kinds() {
		all = append(all, c.mirrorKind(table))
		c.required = append(c.required, all[i])
	}
	c.workloads.Store(&all)
}

func (c *Cache) mirrorKind(table observe.Workloads) workloadMirror {
	return workloadMirror{Mirror: c.Clients.MirrorWorkloads(table.Kind, c.scope, table.Table, nil), table: table}
}

// PutWorkload takes in a workload that the server has returned.
func (c *Cache) PutWorkload(w *model.Workload) {
	for _, m := range *c.workloads.Load() {
		if m.table.Kind == w.Kind {
			m.Put(w)
		}
	}
}

// followKinds has the install's custom kinds watched. served reports whether the cluster has an API group.
func (c *Cache) followKinds(ctx context.Context, served func(group string) bool) {
	works := func(name string) bool {
		return !c.IsUnread(name) &&
			slices.ContainsFunc(*c.workloads.Load(), func(m workloadMirror) bool { return m.table.Kind.Resource.GroupResource().String() == name && m.Live() })
	}
	inDoubt := func(name string) bool { return served(schema.ParseGroupResource(name).Group) && !works(name) }
	in, err := leases.ResolveKinds(ctx, c.Clients, c.Install(), inDoubt)
	if err != nil {
		// A kind that has moved to another version must not be taken for gone.
		for _, entry := range c.Install().Entries() {
			if inDoubt(entry.Name) {
				c.NoteKind(entry.Name, err)
			}
		}
		return
	}
	outcomes := map[string]error{}
	for _, kind := range in.CustomKinds() {
		if name := kind.Resource.GroupResource().String(); !works(name) {
			outcomes[name] = c.inTime(name, func() error { return c.followKind(ctx, kind) })
		}
	}
	for _, entry := range in.Entries() {
		c.NoteKind(entry.Name, outcomes[entry.Name])
	}
}

// followKind starts the watch of a kind that has none that works, or ends it if the cluster no longer has the kind.
func (c *Cache) followKind(ctx context.Context, kind model.Kind) error {
	next := slices.Clone(*c.workloads.Load())
	at := slices.IndexFunc(next, func(m workloadMirror) bool {
		return m.table.Kind.Resource.GroupResource() == kind.Resource.GroupResource()
	})
	err := sample(ctx, c.Clients.Dynamic.Resource(kind.Resource).Namespace(c.scope), kind.Resource)
	switch gone := apierrors.IsNotFound(err); {
	case err != nil && !gone:
		return err
	case gone && at < 0, !gone && at >= 0 && next[at].table.Kind == kind:
		return nil
	case !gone:
		m := c.mirrorKind(c.NewKind(kind))
		watching, stop := context.WithCancel(ctx)
		if err := m.Start(watching, &c.running); err != nil {
			stop()
			return err
		}
		m.stop = stop
		next = append(next, m)
	}
	if at >= 0 {
		defer next[at].stop()
		next = slices.Delete(next, at, at+1)
	}
	c.workloads.Store(&next)
	tables := make([]observe.Workloads, len(next))
	for i, m := range next {
		tables[i] = m.table
	}
	c.SetKinds(tables)
	return nil
}
