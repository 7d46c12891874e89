package stored

import (
	"cmp"

	"k8s.io/apimachinery/pkg/types"
)

// MorePortsName belongs to version 1 of the port table, which is only read. That is JSON with the names of each claim. What did not fit is in this second
// ConfigMap: a version byte, NextSpare, and entries like those of version 2.
const MorePortsName, v1PortsKey = "torpor-ports-more", "table"

func readV1Ports(text string, more []byte) (PortTable, error) {
	var first struct {
		Next   int32
		Claims map[int32]struct{ Workload, Service, Port, Host string }
	}
	readable, err := decode(text, 1, "the port table", &first)
	t := PortTable{Claims: map[int32]PortClaim{}}
	if len(more) >= 3 && more[0] > 0 {
		t.NextSpare, t.Claims = readPort(more[1:]), readClaims(more[3:])
		err = cmp.Or(err, checkVersion("the second part of the port table", int(more[0]), 1))
	}
	if readable {
		t.Next = first.Next
		for port, claim := range first.Claims {
			t.Claims[port] = NewClaim(types.UID(claim.Workload), claim.Service, claim.Port, claim.Host)
		}
	}
	return t, err
}
