package reconcile

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/route"
)

// allocate gives a DLX port to every Service port that lacks one, frees those long unused, and stores a lost table
// again, all in a single write.
func (r *reconciler) allocate(ctx context.Context, now time.Time) error {
	before := r.cache.Ports()
	if before.Unreadable != nil {
		return before.Unreadable
	}
	demand := route.Demand{
		Frozen: map[types.UID]bool{}, Leads: r.cache.Leads(), Listening: r.cache.Listening(), Settle: r.cache.Install().Settle.Duration,
		Start: route.FirstPort + rand.Int32N(route.LastPort-route.FirstPort), //nolint:gosec // No secret.
	}
	for _, a := range r.cache.Apps(now) {
		demand.Frozen[a.Workload.UID] = a.Unreadable != nil
		if a.Record != nil {
			demand.Needed = append(demand.Needed, r.cache.Claims(a.Workload)...)
		}
	}
	table, exhausted := r.allocator.Allocate(before.Table, demand, now)
	if table.SameClaims(before.Table) && !before.Unsaved {
		return exhausted
	}
	err := r.cache.SavePorts(ctx, before, table)
	if err == nil && (before.Unsaved || before.Lost() && len(demand.Leads) > 0) {
		r.log.WarnWith("The port table was lost or wrong, and is stored again", "ports", len(table.Claims))
	}
	return cmp.Or(err, exhausted)
}
