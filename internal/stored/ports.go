package stored

import (
	"crypto/sha256"
	"encoding/binary"

	"k8s.io/apimachinery/pkg/types"
)

// PortTableVersion is the format of the port tables that this Torpor writes.
const PortTableVersion = 1

// A PortTable says which Service port owns each DLX port.
type PortTable struct {
	Version int `json:"version"`
	// Next is where the search for a free port starts. It only moves on, so a freed port is not reused soon.
	Next   int32               `json:"next"`
	Claims map[int32]PortClaim `json:"claims"`
}

// A PortClaim is the Service port that a DLX port stands for.
type PortClaim struct {
	Workload types.UID `json:"workload"`
	Service  string    `json:"service"`
	// Port is the Service port's name, which is empty or unique. With a Host, it is the number of the pod's port.
	Port string `json:"port,omitempty"`
	// Host is set for a headless Service. It is the name of a pod, or KIND/NAME for any pod of a workload.
	Host string `json:"host,omitempty"`
	// Digest stands for those three names in a short claim, whose size does not depend on them.
	Digest uint64 `json:"-"`
}

// NoWorkload is the Workload of a claim that keeps a port from every app.
const NoWorkload types.UID = "unowned"

// IsShort reports whether the claim has a digest in place of its names.
func (c PortClaim) IsShort() bool { return c.Digest != 0 }

// Short returns the claim with a digest in place of its names.
func (c PortClaim) Short() PortClaim {
	if c.IsShort() {
		return c
	}
	sum := sha256.Sum256([]byte(c.Service + " " + c.Port + " " + c.Host))
	return PortClaim{Workload: c.Workload, Digest: binary.BigEndian.Uint64(sum[:]) | 1}
}

// Is reports whether two claims, in either form, are for the same Service port.
func (c PortClaim) Is(other PortClaim) bool {
	return c == other || c.Workload == other.Workload && c.Short() == other.Short()
}

// StoredSize returns the bytes that the claim takes in a PortTable, which has no short ones.
func (c PortClaim) StoredSize() int {
	if c.IsShort() {
		return 0
	}
	size := len(`"20000":{"workload":"","service":""},`) + len(c.Workload) + len(c.Service)
	for _, optional := range []string{c.Port, c.Host} {
		if optional != "" {
			size += len(`,"port":""`) + len(optional)
		}
	}
	return size
}

// ReadPortTable returns nil for a table that is missing or damaged.
func ReadPortTable(text string) (*PortTable, error) {
	var table PortTable
	if readable, err := decode(text, PortTableVersion, "the port table", &table); !readable {
		return nil, err
	}
	return &table, nil
}
