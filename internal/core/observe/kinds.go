package observe

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/scaling"
	"github.com/torpor/torpor/internal/core/stored"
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
	keys := append(labelKeys(w.Namespace, w.ForeseenLabels()), uidKey(w.UID), namespaceKey(w.Namespace),
		ownerKey(w.Namespace, w.String()), memberKey(w))
	keys = slices.Concat(keys, callKeys(w), modelKeys(w), poolKeys(w))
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
		for _, service := range c.ServicesOf(w) {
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
			if cmp.Or(before, after).Job == nil {
				c.noteGraph(before, after)
			}
			switch {
			case c.tableOf(kind) == nil:
			case concernTheSame(before, after):
				changed(nil, after)
			default:
				changed(before, after)
			}
			c.noteDeparture(before, after)
			if before != nil && (after == nil || after.UID != before.UID) {
				c.forget(before)
			}
		},
	})
	return Workloads{table, kind, scaling.RoleLabels(kind), !scaling.IsBuiltIn(kind)}
}

// concernTheSame reports whether two versions of a workload have the same Services and the same group.
func concernTheSame(a, b *model.Workload) bool {
	return a != nil && b != nil && a.UID == b.UID && a.Metadata == b.Metadata && a.Selector == b.Selector &&
		a.TemplateFrom == b.TemplateFrom &&
		maps.Equal(a.PodLabels, b.PodLabels) &&
		a.Finished() == b.Finished() && a.DeletionTimestamp.Equal(b.DeletionTimestamp) &&
		reflect.DeepEqual(a.OwnerReferences, b.OwnerReferences)
}

// EveryKind stands for the kinds that have not been asked for yet. It sorts after their names.
const EveryKind = "~"

// unreadKinds has the kinds that the cluster serves and cannot be listed, each with the cause.
type unreadKinds struct {
	mu     sync.Mutex
	causes map[string]string
}

// NoteKind takes in the outcome of a look at a kind. It keeps the first cause, since a new text is a write for every app.
func (c *Cluster) NoteKind(name string, err error) {
	c.unread.mu.Lock()
	_, was := c.unread.causes[name]
	if err == nil {
		delete(c.unread.causes, name)
	} else if !was {
		c.unread.causes[name] = fault.Cut(err.Error(), 300)
	}
	c.unread.mu.Unlock()
	if was != (err != nil) {
		c.Changes.Everything.ring()
	}
}

// IsUnread reports whether the last look at a kind has failed.
func (c *Cluster) IsUnread(name string) bool {
	c.unread.mu.Lock()
	defer c.unread.mu.Unlock()
	return c.unread.causes[name] != ""
}

// Unread says which kind cannot be listed, and why, or returns "". Any app's autoscaler or risk may be of that kind.
func (c *Cluster) Unread() string {
	c.unread.mu.Lock()
	defer c.unread.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(c.unread.causes)) {
		if !c.isCustomKind(name) {
			return c.unread.causes[name]
		}
	}
	return ""
}

func (c *Cluster) isCustomKind(name string) bool {
	return slices.ContainsFunc(c.Install().Entries(), func(entry stored.CustomKind) bool { return entry.Name == name })
}

// UnreadApps says why the objects of some custom kind cannot be listed, or returns "". A workload that is missing
// may then exist all the same.
func (c *Cluster) UnreadApps() string {
	c.unread.mu.Lock()
	defer c.unread.mu.Unlock()
	cause := c.unread.causes[EveryKind]
	for _, entry := range c.Install().Entries() {
		cause = cmp.Or(cause, c.unread.causes[entry.Name])
	}
	return cause
}
