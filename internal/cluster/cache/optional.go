package cache

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/observe"
)

// This file starts the watches of the kinds that a cluster may lack. None of them can keep a process from starting, or an
// app from waking.

const (
	// kindCheck is how often a cluster is asked for the kinds that it has lacked so far.
	kindCheck = 10 * time.Second
	// refusalLasts is how long a kind that the account may not read is not asked for again.
	refusalLasts = 5 * time.Minute
	// kindPatience is how long a kind may take to answer for one object, and how long a start waits for all of them.
	kindPatience = 5 * time.Second
)

// An optionalMirror is empty until the cluster has its kind, and the account may read that.
type optionalMirror struct {
	mirror
	resource schema.GroupVersionResource
	client   dynamic.ResourceInterface
	// started and refused belong to whoever starts it.
	started bool
	refused time.Time
}

func (m *optionalMirror) due() bool { return !m.started && time.Since(m.refused) >= refusalLasts }

// startOptional watches each kind from the moment that the cluster has it. The signal is raised after the first try.
func (c *Cache) startOptional(ctx context.Context) kube.Signal {
	tried, changed := kube.NewSignal(), kube.NewSignal()
	c.NoteKind(observe.EveryKind, errors.New("list other projects' kinds yet"))
	c.running.Go(func() {
		defer c.Changes.Kinds.Subscribe(changed.Raise)()
		for lasts := true; lasts; lasts = changed.Await(ctx, kindCheck) {
			c.startNewKinds(ctx)
			tried.Raise()
		}
	})
	return tried
}

func (c *Cache) startNewKinds(ctx context.Context) {
	var groups metav1.APIGroupList
	if c.Clients.Typed.Discovery.RESTClient().Get().AbsPath("/apis").Do(ctx).Into(&groups) != nil {
		return // The next round tries again.
	}
	served := func(name string) bool {
		return slices.ContainsFunc(groups.Groups, func(group metav1.APIGroup) bool { return group.Name == name })
	}
	var starting sync.WaitGroup
	for _, m := range c.optional {
		switch name := m.resource.GroupResource().String(); {
		case !served(m.resource.Group):
			c.NoteKind(name, nil)
		case m.due() || m.started && (!m.Live() || c.IsUnread(name)):
			starting.Go(func() { c.NoteKind(name, c.inTime(name, func() error { return c.tryStart(ctx, m) })) })
		}
	}
	c.followKinds(ctx, served)
	starting.Wait()
	c.NoteKind(observe.EveryKind, nil)
}

// inTime has a kind count as unread while the start of its watch takes long.
func (c *Cache) inTime(name string, start func() error) error {
	done := make(chan error, 1)
	c.running.Go(func() { done <- start() })
	select {
	case err := <-done:
		return err
	case <-time.After(2 * kindPatience):
		c.NoteKind(name, errors.New("list "+name+" in time"))
	}
	return <-done
}

// sample lists one object. A watch that fails would fill the log.
func sample(ctx context.Context, client dynamic.ResourceInterface, resource schema.GroupVersionResource) error {
	ctx, cancel := context.WithTimeout(ctx, kindPatience)
	defer cancel()
	_, err := client.List(ctx, metav1.ListOptions{Limit: 1})
	return fault.Wrap(err, "list "+resource.GroupResource().String())
}

// tryStart returns nil for a kind that is missing or forbidden.
func (c *Cache) tryStart(ctx context.Context, m *optionalMirror) error {
	err := sample(ctx, m.client, m.resource)
	switch {
	case apierrors.IsForbidden(err):
		m.refused = time.Now()
		return nil
	case apierrors.IsNotFound(err):
		return nil
	case err != nil || m.started:
		return err
	}
	err = m.Start(ctx, &c.running)
	m.started = err == nil
	return err
}

// The rest of this file watches the workloads of each kind for as long as the cluster has that kind.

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
			slices.ContainsFunc(*c.workloads.Load(),
				func(m workloadMirror) bool { return m.table.Kind.Resource.GroupResource().String() == name && m.Live() })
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
		err := m.Start(watching, &c.running)
		if err != nil {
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
