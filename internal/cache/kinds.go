package cache

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/torpor/torpor/internal/install"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/scaling"
	"github.com/torpor/torpor/internal/stored"
)

// This file watches the workloads of each kind for as long as the cluster has that kind.

// A workloadMirror has the workloads of one kind. stop is nil for a built-in one.
type workloadMirror struct {
	*kube.Mirror[*model.Workload]
	kind  model.Kind
	roles []string
	stop  context.CancelFunc
}

// workloads returns a mirror for each kind, the built-in ones first.
func (c *Cache) workloads() []workloadMirror { return *c.watched.Load() }

func (m workloadMirror) isCustom() bool { return m.stop != nil }

func (c *Cache) customKinds() (kinds []model.Kind) {
	for _, m := range c.workloads() {
		if m.isCustom() {
			kinds = append(kinds, m.kind)
		}
	}
	return kinds
}

// mirrorOf returns nil for a kind that is not watched.
func (c *Cache) mirrorOf(kind model.Kind) *kube.Mirror[*model.Workload] {
	for _, m := range c.workloads() {
		if m.kind == kind {
			return m.Mirror
		}
	}
	return nil
}

func (c *Cache) mirrorBuiltInKinds() {
	var all []workloadMirror
	for _, kind := range scaling.BuiltInKinds() {
		all = append(all, c.mirrorKind(kind))
	}
	c.watched.Store(&all)
}

// partKey finds the workloads that have been made for KIND/NAME.
func partKey(namespace, owner string) string { return "part " + namespace + " " + owner }

func workloadKeys(w *model.Workload) []string {
	keys := append(labelKeys(w.Namespace, w.ForeseenLabels()), uidKey(w.UID), namespaceKey(w.Namespace), ownerKey(w.Namespace, w.String()), memberKey(w))
	if owner, owned := scaling.OwnerOf(w); owned {
		keys = append(keys, partKey(w.Namespace, owner.String()))
	}
	if w.TemplateFrom != "" {
		keys = append(keys, borrowersKey(w.Namespace, w.TemplateFrom))
	}
	return keys
}

// borrowersKey finds the workloads that run the pod template of KIND/NAME.
func borrowersKey(namespace, lender string) string { return "borrows " + namespace + " " + lender }

func (c *Cache) mirrorKind(kind model.Kind) workloadMirror {
	changed := onChange(c, func(w *model.Workload) {
		c.notifyWorkload(w)
		for _, lender := range c.lookup(ownerKey(w.Namespace, w.TemplateFrom)) {
			c.notify(lender.UID)
		}
		for _, service := range c.servicesOf(w) {
			c.notifyService(service)
			c.notifyNamed(service)
		}
		for _, one := range c.companionsOf(w) {
			if one.Mark != nil {
				c.notify(one.UID)
			}
		}
	})
	return workloadMirror{kind: kind, roles: scaling.RoleLabels(kind), Mirror: kube.NewMirror(c.Clients.Workloads(kind, c.first.Scope()),
		kube.Source[runtime.Object, *model.Workload]{
			What:  kind.Resource.Resource,
			Keep:  func(raw runtime.Object) *model.Workload { return scaling.ReadObject(kind, raw) },
			Index: workloadKeys, Rarest: workloadChoices,
			OnChange: func(before, after *model.Workload) {
				switch {
				case c.mirrorOf(kind) == nil:
				case concernTheSame(before, after):
					changed(nil, after)
				default:
					changed(before, after)
				}
				if c.noteDeparture(before, after); before != nil && (after == nil || after.UID != before.UID) {
					c.forget(before)
				}
			},
		})}
}

// concernTheSame reports whether two versions of a workload have the same Services and the same group.
func concernTheSame(a, b *model.Workload) bool {
	return a != nil && b != nil && a.UID == b.UID && a.Metadata == b.Metadata && a.Selector == b.Selector && a.TemplateFrom == b.TemplateFrom &&
		maps.Equal(a.PodLabels, b.PodLabels) &&
		a.Finished() == b.Finished() && a.DeletionTimestamp.Equal(b.DeletionTimestamp) && reflect.DeepEqual(a.OwnerReferences, b.OwnerReferences)
}

func (c *Cache) isCustomKind(name string) bool {
	return slices.ContainsFunc(c.Install().Entries(), func(entry stored.CustomKind) bool { return entry.Name == name })
}

// UnreadApps says why the cache cannot show the objects of some custom kind, or returns "". A workload that it lacks
// may then exist all the same.
func (c *Cache) UnreadApps() string {
	c.unread.mu.Lock()
	defer c.unread.mu.Unlock()
	cause := c.unread.causes[everyKind]
	for _, entry := range c.Install().Entries() {
		cause = cmp.Or(cause, c.unread.causes[entry.Name])
	}
	return cause
}

// followKinds has the install's custom kinds watched. served reports whether the cluster has an API group.
func (c *Cache) followKinds(ctx context.Context, served func(group string) bool) {
	works := func(name string) bool {
		return !c.isUnread(name) &&
			slices.ContainsFunc(c.workloads(), func(m workloadMirror) bool { return m.kind.Resource.GroupResource().String() == name && m.Live() })
	}
	inDoubt := func(name string) bool { return served(schema.ParseGroupResource(name).Group) && !works(name) }
	in, err := install.ResolveKinds(ctx, c.Clients, c.Install(), inDoubt)
	if err != nil {
		// A kind that has moved to another version must not be taken for gone.
		for _, entry := range c.Install().Entries() {
			if inDoubt(entry.Name) {
				c.noteKind(entry.Name, err)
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
		c.noteKind(entry.Name, outcomes[entry.Name])
	}
}

// followKind starts the watch of a kind that has none that works, or ends it if the cluster no longer has the kind.
func (c *Cache) followKind(ctx context.Context, kind model.Kind) error {
	next := slices.Clone(c.workloads())
	at := slices.IndexFunc(next, func(m workloadMirror) bool { return m.kind.Resource.GroupResource() == kind.Resource.GroupResource() })
	err := sample(ctx, c.Clients.Dynamic.Resource(kind.Resource).Namespace(c.first.Scope()), kind.Resource)
	switch gone := apierrors.IsNotFound(err); {
	case err != nil && !gone:
		return err
	case gone && at < 0, !gone && at >= 0 && next[at].kind == kind:
		return nil
	case !gone:
		m := c.mirrorKind(kind)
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
	c.watched.Store(&next)
	c.reading.Lock()
	clear(c.readings) // A workload may have become a part of an app.
	c.reading.Unlock()
	c.notify(Everything)
	return nil
}
