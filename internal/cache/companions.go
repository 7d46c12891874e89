package cache

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/companion"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/ownership"
	"github.com/torpor/torpor/internal/stored"
)

type companionMirror struct {
	*kube.Mirror[*companion.Companion]
	kind companion.Kind
}

func (c *Cache) mirrorCompanions() {
	changed := onChange(c, func(one *companion.Companion) {
		if one.Mark != nil || one.ManagedByTorpor {
			c.notify(one.UID)
		}
		for _, w := range c.lookup(ownerKey(one.Namespace, one.Target)) {
			// Only these bear on the rest of the group. An ordinary HPA writes its status every few seconds.
			if one.Role == companion.Zeroer || one.Poller != "" {
				c.notifyWorkload(w)
			} else {
				c.notify(w.UID)
			}
		}
	})
	for i, kind := range append([]companion.Kind{companion.HPAs()}, companion.Kinds()...) {
		client := c.Clients.Dynamic.Resource(kind.Resource).Namespace(c.first.Scope())
		m := kube.NewMirror(client, kube.Source[*unstructured.Unstructured, *companion.Companion]{
			What: kind.Resource.Resource, Keep: kind.Read, OnChange: changed,
			Index: func(one *companion.Companion) []string {
				if one.Mark != nil || one.ManagedByTorpor {
					return append(markKeys(one.UID), ownerKey(one.Namespace, one.Target))
				}
				return []string{ownerKey(one.Namespace, one.Target)}
			},
		})
		if c.companions = append(c.companions, companionMirror{m, kind}); i == 0 {
			c.hpas = m
		} else {
			c.optional = append(c.optional, &optionalMirror{mirror: m, resource: kind.Resource, client: client})
		}
	}
}

func (c *Cache) lookupCompanions(key string) (all []*companion.Companion) {
	for _, m := range c.companions {
		all = append(all, sorted(m.Lookup(key))...)
	}
	return all
}

func (c *Cache) companionsOf(w *model.Workload) []*companion.Companion {
	return c.lookupCompanions(ownerKey(w.Namespace, w.String()))
}

// Switched returns the companion with this UID, if it carries a change that falls to this install. orphan means that it
// has no app whose steps would put that back.
func (c *Cache) Switched(uid types.UID, now time.Time) (found *companion.Companion, orphan bool) {
	for _, one := range c.lookupCompanions(uidKey(uid)) {
		var home string
		if one.Mark != nil {
			home = one.Mark.Install
		}
		if c.manages(home, one.Namespace, now) {
			return one, c.UnreadApps() == "" && !slices.ContainsFunc(c.lookup(ownerKey(one.Namespace, one.Target)), c.takesSteps)
		}
	}
	return nil, false
}

// takesSteps reports whether a workload has a record, or is about to get one.
func (c *Cache) takesSteps(w *model.Workload) bool {
	a := c.read(w)
	return a.Record != nil || a.Unreadable != nil || a.Known() && !c.Install().Restoring
}

// SaveSwitch sets a companion's switch or puts it back, on the version that this was decided on.
func (c *Cache) SaveSwitch(ctx context.Context, one *companion.Companion, set bool) error {
	change := kube.Change{ResourceVersion: one.ResourceVersion, Switch: one.Undo, Annotations: map[string]*string{stored.SwitchedKey: nil}}
	if set {
		change.Switch = one.Switch
		change.Annotations[stored.SwitchedKey] = new(stored.Switched{Install: c.first.Namespace, Switch: one.Switch, Was: one.Was}.For(one.ObjectMeta))
	}
	raw, err := kube.Patch(ctx, c.Clients, kube.TargetOf(&one.Workload), change, ownership.FieldManager)
	for _, m := range c.companions {
		if m.kind.Kind == one.Kind && err == nil {
			m.Put(m.kind.Read(raw.(*unstructured.Unstructured)))
		}
	}
	return err
}
