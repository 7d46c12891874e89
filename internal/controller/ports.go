package controller

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/porttable"
)

// allocate gives a DLX port to every Service port that lacks one, frees those long unused, and stores a lost table
// again, all in a single write.
func (c *controller) allocate(ctx context.Context, now time.Time) error {
	before := c.cache.Ports()
	if before.Unreadable != nil {
		return before.Unreadable
	}
	demand := porttable.Demand{
		Frozen: map[types.UID]bool{}, Uses: c.cache.PortUses(), Listening: c.cache.Listening(), Settle: c.cache.Install().Settle.Duration,
		Start: porttable.FirstPort + rand.Int32N(porttable.LastPort-porttable.FirstPort), //nolint:gosec // No secret.
	}
	for _, a := range c.cache.Apps(now) {
		demand.Frozen[a.Workload.UID] = a.Unreadable != nil
		if a.Record != nil {
			demand.Needed = append(demand.Needed, c.cache.Claims(a)...)
		}
	}
	table, exhausted := c.allocator.Allocate(before.Table, demand, now)
	if table.SameClaims(before.Table) && !before.Unsaved {
		return cmp.Or(exhausted, c.cache.DeleteSpareHelpers(ctx, table))
	}
	err := c.cache.SavePorts(ctx, before, table)
	if err == nil && (before.Unsaved || before.Lost() && len(demand.Uses) > 0) {
		c.log.WarnWith("The port table was lost or wrong, and is stored again", "ports", len(table.Claims))
	}
	return cmp.Or(err, exhausted)
}
