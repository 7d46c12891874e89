package observe

import (
	"maps"
	"reflect"

	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/scaling"
)

// Workloads are those of one kind.
type Workloads struct {
	*index.Table[*model.Workload]
	Kind   model.Kind
	roles  []string
	custom bool
}

// Kinds returns a table for each kind, the built-in ones first.
func (c *Cluster) Kinds() []Workloads { return *c.kinds.Load() }

// SetKinds replaces the tables, when the cluster gains or loses a kind.
func (c *Cluster) SetKinds(all []Workloads) {
	c.kinds.Store(&all)
	c.reading.Lock()
	clear(c.readings) // A workload may have become a part of an app.
	c.reading.Unlock()
	c.Changes.Everything.ring()
}

func (c *Cluster) customKinds() (kinds []model.Kind) {
	for _, m := range c.Kinds() {
		if m.custom {
			kinds = append(kinds, m.Kind)
		}
	}
	return kinds
}

// tableOf returns nil for a kind that is not among Kinds.
func (c *Cluster) tableOf(kind model.Kind) *index.Table[*model.Workload] {
	for _, m := range c.Kinds() {
		if m.Kind == kind {
			return m.Table
		}
	}
	return nil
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

// NewKind returns an empty table, whose changes count once SetKinds has been given it.
func (c *Cluster) NewKind(kind model.Kind) Workloads {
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
				c.Changes.Companion.Publish(one.UID)
			}
		}
	})
	table := index.New(index.Options[*model.Workload]{
		Keys: workloadKeys, Rarest: workloadChoices,
		OnChange: func(before, after *model.Workload) {
			switch {
			case c.tableOf(kind) == nil:
			case concernTheSame(before, after):
				changed(nil, after)
			default:
				changed(before, after)
			}
			if c.noteDeparture(before, after); before != nil && (after == nil || after.UID != before.UID) {
				c.forget(before)
			}
		},
	})
	return Workloads{table, kind, scaling.RoleLabels(kind), !scaling.IsBuiltIn(kind)}
}

// concernTheSame reports whether two versions of a workload have the same Services and the same group.
func concernTheSame(a, b *model.Workload) bool {
	return a != nil && b != nil && a.UID == b.UID && a.Metadata == b.Metadata && a.Selector == b.Selector && a.TemplateFrom == b.TemplateFrom &&
		maps.Equal(a.PodLabels, b.PodLabels) &&
		a.Finished() == b.Finished() && a.DeletionTimestamp.Equal(b.DeletionTimestamp) && reflect.DeepEqual(a.OwnerReferences, b.OwnerReferences)
}
