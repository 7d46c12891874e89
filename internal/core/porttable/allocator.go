package porttable

import (
	"cmp"
	"slices"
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

// The main range of DLX ports. Like the others, it lies below the ports that Linux gives to outgoing connections.
const (
	FirstPort = 20000
	LastPort  = 29999
)

// A Range has its first and its last port.
type Range struct{ First, Last int32 }

// Has reports whether a port is in the range.
func (r Range) Has(port int32) bool { return r.First <= port && port <= r.Last }

// Ranges returns the main range, and then those that are used once that is full. The gaps are for the DLX's own ports,
// and for the proxies of Linkerd and Istio.
func Ranges() [4]Range {
	return [...]Range{{FirstPort, LastPort}, {15100, 19999}, {8100, 14999}, {4200, 7999}}
}

// Capacity returns how many ports an install has.
func Capacity() (ports int) {
	for _, r := range Ranges() {
		ports += int(r.Last - r.First + 1)
	}
	return ports
}

// InMain reports whether a port is in the main range.
func InMain(port int32) bool { return Ranges()[0].Has(port) }

// InRange reports whether a port is one that the table can give out.
func InRange(port int32) bool {
	all := Ranges()
	return slices.ContainsFunc(all[:], func(r Range) bool { return r.Has(port) })
}

// portsFrom returns each port of some ranges once. It starts at from if that is among them, and goes round.
func portsFrom(ranges []Range, from int32) []int32 {
	var ports []int32
	for _, r := range ranges {
		for port := r.First; port <= r.Last; port++ {
			ports = append(ports, port)
		}
	}
	at := max(slices.Index(ports, from), 0)
	return slices.Concat(ports[at:], ports[:at])
}
