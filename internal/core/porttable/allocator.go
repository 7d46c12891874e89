package porttable

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/stored"
)

// portGrace is how long, beyond the settle, a port keeps its owner after its last use, for callers whose routing lags.
const portGrace = 2 * time.Minute

// Demand is what the cluster asks of the port table at one moment.
type Demand struct {
	// Needed are the Service ports of the enrolled apps.
	Needed []stored.PortClaim
	// Frozen are the workloads that a newer Torpor has written. Their ports stay as they are.
	Frozen map[types.UID]bool
	// MainOnly are the workloads whose owners have opened a firewall for the main range.
	MainOnly map[types.UID]bool
	Uses     Uses
	// Listening reports whether any DLX has a port bound.
	Listening func(port int32) bool
	Settle    time.Duration
	// Start is a random port of the range, where a table that is made anew starts its search.
	Start int32
}

// An Allocator gives out ports and takes them back. Losing it is safe: every wait starts again.
type Allocator struct {
	// unused says since when nothing has needed a port or led to it.
	unused map[int32]time.Time
}

// Allocate returns the table that meets a demand. If the ports run out, it returns what did fit.
func (a *Allocator) Allocate(table Table, demand Demand, now time.Time) Table {
	table = table.Covering(demand.Uses)
	if table.Lost() {
		// A port that a DLX still has bound may have been in use until a moment ago.
		for port := int32(FirstPort); port <= LastPort; port++ {
			if _, taken := table.Claims[port]; !taken && demand.Listening(port) {
				table.give(port, stored.Unowned())
			}
		}
		table.Next = demand.Start
	}
	needed := map[int32]bool{}
	for _, claim := range demand.Needed {
		needed[table.Port(claim)] = true
	}
	unused, freed := map[int32]time.Time{}, map[int32]bool{}
	for port, claim := range table.Claims {
		if !needed[port] && !demand.Frozen[claim.Workload] && len(demand.Uses[port]) == 0 {
			unused[port] = cmp.Or(a.unused[port], now)
			freed[port] = now.Sub(unused[port]) > portGrace+demand.Settle
		}
	}
	a.unused = unused
	return table.with(demand, freed)
}

// Waits reports whether some port is unused, so that time alone will free it.
func (a *Allocator) Waits() bool { return len(a.unused) > 0 }
