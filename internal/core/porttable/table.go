// Package porttable decides which Service port owns each DLX port. It does no I/O.
package porttable

import (
	"cmp"
	"maps"

	"github.com/torpor/torpor/internal/core/stored"
)

// A Table says which app owns each DLX port. It is stored beside the DLX, where no app's owner can edit it.
type Table struct {
	stored.PortTable
	ports map[stored.PortClaim]int32
}

// From returns a stored table, without any port that is in none of the ranges.
func From(table stored.PortTable) Table {
	return Table{PortTable: table}.without(func(port int32) bool { return !InRange(port) })
}

// Lost reports whether the table was never stored, or has been deleted or damaged since.
func (t Table) Lost() bool { return t.Next == 0 }

// Port returns the DLX port of a claim, or 0.
func (t Table) Port(claim stored.PortClaim) int32 { return t.ports[claim] }

// SameClaims reports whether two tables give each port to the same owner.
func (t Table) SameClaims(other Table) bool { return maps.Equal(t.Claims, other.Claims) }

// without returns a copy that may be changed, and that lacks some ports.
func (t Table) without(dropped func(port int32) bool) Table {
	next := Table{t.PortTable, make(map[stored.PortClaim]int32, len(t.Claims))}
	next.Claims = make(map[int32]stored.PortClaim, len(t.Claims))
	for port, claim := range t.Claims {
		if !dropped(port) {
			next.give(port, claim)
		}
	}
	return next
}

func (t Table) give(port int32, claim stored.PortClaim) {
	t.Claims[port], t.ports[claim] = claim, max(port, t.ports[claim])
}

// Adding returns the table with a port for each claim that is needed, and frees none. Of the demand's Uses, it needs only
// those of ports that the table lacks.
func (t Table) Adding(demand Demand) Table { return t.with(demand, nil) }

// with returns the table without the ports of freed, and with a port for each claim that is needed. It gives out no port
// that it frees, and none on which a DLX still listens: that one would pass the new owner's callers to the old. If the ports
// run out, it returns what did fit.
func (t Table) with(demand Demand, freed map[int32]bool) Table {
	next := t.without(func(port int32) bool { return freed[port] })
	ranges := Ranges()
	main, spare := portsFrom(ranges[:1], t.Next), portsFrom(ranges[1:], t.NextSpare)
	take := func(untried *[]int32, cursor *int32) int32 {
		for len(*untried) > 0 {
			port := (*untried)[0]
			*untried = (*untried)[1:]
			if _, taken := t.Claims[port]; !taken && len(demand.Uses[port]) == 0 && !demand.Listening(port) {
				*cursor = port + 1
				return port
			}
		}
		return 0
	}
	for _, claim := range demand.Needed {
		if next.Port(claim) != 0 {
			continue
		}
		port := take(&main, &next.Next)
		if port == 0 && !demand.MainOnly[claim.Workload] {
			port = take(&spare, &next.NextSpare)
		}
		if port != 0 {
			next.give(port, claim)
		}
	}
	next.Next = cmp.Or(next.Next, FirstPort)
	return next
}
