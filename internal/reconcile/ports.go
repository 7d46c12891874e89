package reconcile

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/route"
)

// portGrace is how long the DLX keeps a port after its last use by a Service, for callers whose routing lags.
const portGrace = 2 * time.Minute

// allocate gives a DLX port to every Service port that lacks one, in a single write, and frees those long unused.
func (r *reconciler) allocate(ctx context.Context, now time.Time) error {
	stored := r.cache.Ports()
	if stored.Unreadable != nil {
		return stored.Unreadable
	}
	var missing []route.Claim
	needed, frozen := map[route.Claim]bool{}, map[types.UID]bool{}
	for _, a := range r.cache.Apps(now) {
		frozen[a.Workload.UID] = a.Unreadable != nil
		if a.Record == nil {
			continue
		}
		for _, claim := range r.cache.Claims(a.Workload) {
			if needed[claim] = true; stored.Port(claim) == 0 {
				missing = append(missing, claim)
			}
		}
	}
	unneeded, freed := map[route.Claim]time.Time{}, map[route.Claim]bool{}
	for _, claim := range stored.Claims {
		if !needed[claim] && !frozen[claim.Workload] {
			unneeded[claim] = cmp.Or(r.unneeded[claim], now)
			if now.Sub(unneeded[claim]) > portGrace+r.cache.Install().Settle.Duration {
				freed[claim] = true
			}
		}
	}
	r.unneeded = unneeded
	if len(missing)+len(freed) == 0 {
		return nil
	}
	table := stored.Table
	// If a table was lost, Services still point at its ports. A random start makes it unlikely that others get those.
	table.Next = cmp.Or(table.Next, route.FirstPort+rand.Int32N(route.LastPort-route.FirstPort)) //nolint:gosec // No secret.
	table, exhausted := table.With(missing, freed)
	if exhausted != nil && len(freed) == 0 && len(table.Claims) == len(stored.Claims) {
		return exhausted
	}
	return r.cache.SavePorts(ctx, stored, table)
}
