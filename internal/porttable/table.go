// Package porttable decides which Service port owns each DLX port. It does no I/O.
package porttable

import (
	"cmp"
	"maps"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/stored"
)

// mostBytes is what the claims of the first ConfigMap may take. One holds 1 MiB.
const mostBytes = 1<<20 - 8<<10

// Unowned returns the claim that keeps a port from every app. No workload has its UID, so the DLX refuses its callers.
func Unowned() stored.PortClaim { return stored.PortClaim{Workload: stored.NoWorkload} }

// A Table says which app owns each DLX port. It is stored beside the DLX, where no app's owner can edit it. Claims are
// kept whole, as every release reads them, while they fit the main range and one ConfigMap. The others are short, and go
// into a second.
type Table struct {
	stored.PortTable
	// NextSpare is Next for the ranges other than the main one.
	NextSpare int32 `json:"-"`
	// ports has the port of each claim.
	ports map[claimKey]int32
	// bytes is what the whole claims take when they are stored.
	bytes int
}

// A claimKey is the same for both forms of a claim.
type claimKey struct {
	workload types.UID
	digest   uint64
}

func keyOf(claim stored.PortClaim) claimKey { return claimKey{claim.Workload, claim.Short().Digest} }

// Read reads the first part of a stored table. A missing or damaged one is empty, and Lost.
func Read(text string) (Table, error) {
	table, err := stored.ReadPortTable(text)
	if table == nil {
		return Table{}, err
	}
	t := Table{PortTable: *table, ports: make(map[claimKey]int32, len(table.Claims))}
	for port, claim := range t.Claims {
		if InMain(port) {
			t.put(port, claim)
		} else {
			delete(t.Claims, port)
		}
	}
	return t, nil
}

// Join returns the table with its second part. Where both have a port, the first is right: an older Torpor writes only that.
func (t Table) Join(more stored.MorePorts) Table {
	if len(more.Claims) == 0 {
		t.NextSpare = more.Next
		return t
	}
	next := t.without(func(int32) bool { return false })
	next.NextSpare = more.Next
	for port, claim := range more.Claims {
		if _, taken := t.Claims[port]; !taken && InRange(port) {
			next.put(port, claim)
		}
	}
	return next
}

// Split returns the two parts to store.
func (t Table) Split() (first stored.PortTable, more stored.MorePorts) {
	first, more = t.PortTable, stored.MorePorts{Next: t.NextSpare, Claims: map[int32]stored.PortClaim{}}
	for port, claim := range t.Claims {
		if claim.IsShort() {
			more.Claims[port] = claim
		}
	}
	if len(more.Claims) > 0 {
		first.Claims = maps.Clone(t.Claims)
		maps.DeleteFunc(first.Claims, func(_ int32, claim stored.PortClaim) bool { return claim.IsShort() })
	}
	return first, more
}

// Lost reports whether the table was never stored, or has been deleted or damaged since.
func (t Table) Lost() bool { return t.Next == 0 }

// Port returns the DLX port of a claim, or 0.
func (t Table) Port(claim stored.PortClaim) int32 { return t.ports[keyOf(claim)] }

// SameClaims reports whether two tables give each port to the same owner.
func (t Table) SameClaims(other Table) bool {
	return maps.EqualFunc(t.Claims, other.Claims, stored.PortClaim.Is)
}

// without returns a copy that may be changed, and that lacks some ports.
func (t Table) without(dropped func(port int32) bool) Table {
	next := Table{
		PortTable: stored.PortTable{Version: stored.PortTableVersion, Next: t.Next, Claims: make(map[int32]stored.PortClaim, len(t.Claims))},
		NextSpare: t.NextSpare, ports: make(map[claimKey]int32, len(t.Claims)),
	}
	for port, claim := range t.Claims {
		if !dropped(port) {
			next.put(port, claim)
		}
	}
	return next
}

func (t *Table) put(port int32, claim stored.PortClaim) {
	key := keyOf(claim)
	t.Claims[port], t.ports[key] = claim, max(port, t.ports[key])
	t.bytes += claim.StoredSize()
}

// give adds a claim in the form for which there is room.
func (t *Table) give(port int32, claim stored.PortClaim) {
	if !InMain(port) || t.bytes+claim.StoredSize() > mostBytes {
		claim = claim.Short()
	}
	t.put(port, claim)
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
