package route

import (
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/app"
)

// The range of DLX ports. It lies below the ports that Linux gives to outgoing connections.
const (
	FirstPort = 20000
	LastPort  = 29999
)

const tableVersion = 1

// A Claim is the Service port that a DLX port stands for.
type Claim struct {
	Workload types.UID `json:"workload"`
	Service  string    `json:"service"`
	// Port is the Service port's name, which is empty or unique.
	Port string `json:"port,omitempty"`
}

// A Table says which app owns each DLX port. It is stored beside the DLX, where no app's owner can edit it.
type Table struct {
	Version int `json:"version"`
	// Next is where the search for a free port starts. It only moves on, so a freed port is not reused soon.
	Next   int32           `json:"next"`
	Claims map[int32]Claim `json:"claims"`

	ports map[Claim]int32
}

// ReadTable reads a stored table. A missing or damaged one is empty, and has no Next.
func ReadTable(text string) (Table, error) {
	var table Table
	if readable, err := app.Decode(text, tableVersion, "the port table", &table); !readable {
		return Table{}, err
	}
	maps.DeleteFunc(table.Claims, func(port int32, _ Claim) bool { return port < FirstPort || port > LastPort })
	table.ports = make(map[Claim]int32, len(table.Claims))
	for port, claim := range table.Claims {
		table.ports[claim] = max(port, table.ports[claim])
	}
	return table, nil
}

// Port returns the DLX port of a claim, or 0.
func (t Table) Port(claim Claim) int32 { return t.ports[claim] }

// With returns the table with a port for each of needed, and without the claims of freed. If the ports run out, it
// returns what did fit, with an error.
func (t Table) With(needed []Claim, freed map[Claim]bool) (Table, error) {
	next := Table{Version: tableVersion, Next: t.Next, Claims: map[int32]Claim{}, ports: map[Claim]int32{}}
	for port, claim := range t.Claims {
		if !freed[claim] {
			next.Claims[port], next.ports[claim] = claim, t.ports[claim]
		}
	}
	for _, claim := range needed {
		for next.ports[claim] == 0 {
			if len(next.Claims) > LastPort-FirstPort {
				return next, fmt.Errorf("all DLX ports from %d to %d are taken: add an install for some namespaces", FirstPort, LastPort)
			}
			if next.Next < FirstPort || next.Next > LastPort {
				next.Next = FirstPort
			}
			if _, taken := next.Claims[next.Next]; !taken {
				next.Claims[next.Next], next.ports[claim] = claim, next.Next
			}
			next.Next++
		}
	}
	return next, nil
}
