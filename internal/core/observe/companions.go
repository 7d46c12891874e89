package observe

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/companion"
	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/model"
)

// CompanionKinds returns the HPAs, which every cluster has, and then the kinds of other projects.
func CompanionKinds() []companion.Kind {
	return append([]companion.Kind{companion.HPAs()}, companion.Kinds()...)
}

func (c *Cluster) indexCompanions() {
	changed := onChange(c, func(one *companion.Companion) {
		if one.Mark != nil || one.ManagedByTorpor {
			c.Changes.Companion.Publish(one.UID)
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
	keys := func(one *companion.Companion) []string {
		if one.Mark != nil || one.ManagedByTorpor {
			return append(markKeys(one.UID), ownerKey(one.Namespace, one.Target))
		}
		return []string{ownerKey(one.Namespace, one.Target)}
	}
	for range CompanionKinds() {
		table := index.New(index.Options[*companion.Companion]{Keys: keys, OnChange: changed})
		c.Objects.Companions = append(c.Objects.Companions, table)
	}
}

// SwitchedCompanions returns the UIDs of those that Torpor has changed.
func (c *Cluster) SwitchedCompanions() []types.UID { return uids(c.lookupCompanions(markedKey)) }

func (c *Cluster) lookupCompanions(key string) (all []*companion.Companion) {
	for _, m := range c.Objects.Companions {
		all = append(all, sorted(m.Lookup(key))...)
	}
	return all
}

func (c *Cluster) companionsOf(w *model.Workload) []*companion.Companion {
	return c.lookupCompanions(ownerKey(w.Namespace, w.String()))
}

// Switched returns the companion with this UID, if it carries a change that falls to this install. orphan means that it
// has no app whose steps would put that back.
func (c *Cluster) Switched(uid types.UID, now time.Time) (found *companion.Companion, orphan bool) {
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
func (c *Cluster) takesSteps(w *model.Workload) bool {
	a := c.Read(w)
	return a.Record != nil || a.Unreadable != nil || a.Known() && !c.Install().Restoring
}
