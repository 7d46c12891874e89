package stored

import "k8s.io/apimachinery/pkg/types"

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
}

// ReadPortTable returns nil for a table that is missing or damaged.
func ReadPortTable(text string) (*PortTable, error) {
	var table PortTable
	if readable, err := decode(text, PortTableVersion, "the port table", &table); !readable {
		return nil, err
	}
	return &table, nil
}
