package stored

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/types"
)

const (
	morePortsVersion = 1
	// The head has the version in one byte, and Next in two. An entry has the port in two bytes, the workload's UID in 16,
	// which are zero for NoWorkload, and the digest in 8. Numbers start with their highest byte.
	morePortsHead, morePortsEntry = 3, 26
)

// MorePorts are the short claims, for which a PortTable has no room. All that an install can have take 650 KiB.
type MorePorts struct {
	// Next is where the search for a free port outside the main range starts.
	Next   int32
	Claims map[int32]PortClaim
}

// Bytes returns them as they are stored.
func (m MorePorts) Bytes() []byte {
	data := binary.BigEndian.AppendUint16([]byte{morePortsVersion}, uint16(m.Next)) //nolint:gosec // A port.
	for _, port := range slices.Sorted(maps.Keys(m.Claims)) {
		claim := m.Claims[port]
		workload, _ := uuid.Parse(string(claim.Workload))                                // The API server makes every UID a UUID.
		data = append(binary.BigEndian.AppendUint16(data, uint16(port)), workload[:]...) //nolint:gosec // A port.
		data = binary.BigEndian.AppendUint64(data, claim.Digest)
	}
	return data
}

// ReadMorePorts returns the entries that are whole. A newer format is an error.
func ReadMorePorts(data []byte) (MorePorts, error) {
	if len(data) < morePortsHead || data[0] == 0 {
		return MorePorts{}, nil
	}
	if data[0] > morePortsVersion {
		return MorePorts{}, fmt.Errorf("the second part of the port table has format %d, and this Torpor reads up to %d: upgrade Torpor", data[0], morePortsVersion)
	}
	m := MorePorts{Next: int32(binary.BigEndian.Uint16(data[1:])), Claims: map[int32]PortClaim{}}
	for rest := data[morePortsHead:]; len(rest) >= morePortsEntry; rest = rest[morePortsEntry:] {
		claim := PortClaim{Workload: NoWorkload, Digest: binary.BigEndian.Uint64(rest[18:]) | 1}
		if workload := uuid.UUID(rest[2:18]); workload != uuid.Nil {
			claim.Workload = types.UID(workload.String())
		}
		m.Claims[int32(binary.BigEndian.Uint16(rest))] = claim
	}
	return m, nil
}
