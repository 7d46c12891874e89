package observe

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/stored"
)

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
