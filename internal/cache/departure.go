package cache

import (
	"time"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/stored"
)

// OnDeparture has tell called with the last state of each of the install's apps that is deleted or loses its record, until
// stop is called. There is one such function at a time, and it must not block.
func (c *Cache) OnDeparture(tell func(*app.App)) (stop func()) {
	c.onDeparture.Store(&tell)
	return func() { c.onDeparture.Store(nil) }
}

func (c *Cache) noteDeparture(before, after *model.Workload) {
	tell := c.onDeparture.Load()
	if tell == nil || before == nil || before.Annotations[stored.RecordKey] == "" || after != nil && after.UID == before.UID && after.Annotations[stored.RecordKey] != "" {
		return
	}
	if a := app.Read(before, c.defaults(before.Namespace), c.customKinds()); a.Record != nil && c.Manages(a, time.Now()) {
		(*tell)(a)
	}
}
