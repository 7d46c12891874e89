package stored

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// PortTableName is the ConfigMap, in the install's namespace, that has the port table.
const PortTableName = "torpor-ports"

const (
	portTableKey, portTableVersion = "claims", 2
	// The head has the version in one byte, and Next and NextSpare in two each. An entry has the port in two bytes, the
	// workload's UID in 16, which are zero for Unowned, and the digest in 8. Numbers start with their highest byte.
	// All ports of an install take 650 KiB.
	portTableHead, portEntry = 5, 26
)

// A PortTable says which Service port owns each DLX port.
type PortTable struct {
	// Next and NextSpare are where the search for a free port starts, in the main range and in the others. They only move
	// on, so a freed port is not reused soon.
	Next, NextSpare int32
	Claims          map[int32]PortClaim
}

// A PortClaim is the Service port that a DLX port stands for. It has a digest of the names, which may be of any length.
type PortClaim struct {
	Workload types.UID
	Digest   uint64
}

// Unowned returns the claim that keeps a port from every app. No workload has its UID, so the DLX refuses its callers.
func Unowned() PortClaim { return PortClaim{Workload: "unowned"} }

// NewClaim returns a workload's claim for the port of a Service, by that port's name. For a headless Service, port is the
// pod's number, and host is the name of a pod, or KIND/NAME for any pod of a workload.
func NewClaim(workload types.UID, service, port, host string) PortClaim {
	if workload == Unowned().Workload {
		return Unowned()
	}
	sum := sha256.Sum256([]byte(service + " " + port + " " + host))
	return PortClaim{workload, binary.BigEndian.Uint64(sum[:]) | 1}
}

// ModelsClaim returns that of a Service with torpor/models, which has the Service's own UID. All of its ports share it.
func ModelsClaim(service types.UID) PortClaim { return NewClaim(service, "", "", "models") }

// Into puts the table into its ConfigMap, in place of any version.
//
//nolint:gosec // Each number is a port.
func (t PortTable) Into(table *corev1.ConfigMap) {
	data := binary.BigEndian.AppendUint16([]byte{portTableVersion}, uint16(t.Next))
	data = binary.BigEndian.AppendUint16(data, uint16(t.NextSpare))
	for _, port := range slices.Sorted(maps.Keys(t.Claims)) {
		workload, _ := uuid.Parse(string(t.Claims[port].Workload)) // The API server makes every UID a UUID.
		data = append(binary.BigEndian.AppendUint16(data, uint16(port)), workload[:]...)
		data = binary.BigEndian.AppendUint64(data, t.Claims[port].Digest)
	}
	delete(table.Data, v1PortsKey)
	table.BinaryData = map[string][]byte{portTableKey: data}
}

// ReadPortTable reads the ConfigMaps PortTableName and MorePortsName. A missing or damaged table has no Next. One of a
// newer format is an error.
func ReadPortTable(table, more corev1.ConfigMap) (PortTable, error) {
	// Where both versions are there, version 1 was written last, since Into removes it.
	t, err := readV1Ports(table.Data[v1PortsKey], more.BinaryData[v1PortsKey])
	data := table.BinaryData[portTableKey]
	if err != nil || t.Next != 0 || len(data) < portTableHead || data[0] == 0 {
		return t, err
	}
	return PortTable{readPort(data[1:]), readPort(data[3:]), readClaims(data[portTableHead:])},
		checkVersion("the port table", int(data[0]), portTableVersion)
}

func readPort(data []byte) int32 { return int32(binary.BigEndian.Uint16(data)) }

// readClaims returns the entries that are whole.
func readClaims(data []byte) map[int32]PortClaim {
	claims := make(map[int32]PortClaim, len(data)/portEntry)
	for ; len(data) >= portEntry; data = data[portEntry:] {
		claim := Unowned()
		if workload := uuid.UUID(data[2:18]); workload != uuid.Nil {
			claim = PortClaim{types.UID(workload.String()), binary.BigEndian.Uint64(data[18:])}
		}
		claims[readPort(data)] = claim
	}
	return claims
}

// MorePortsName belongs to version 1 of the port table, which is only read. That is JSON with the names of each claim.
// What did not fit is in this second ConfigMap: a version byte, NextSpare, and entries like those of version 2.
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
