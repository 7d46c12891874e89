package stored

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/model"
)

// ReportKey is the annotation of a DLX pod's Lease that holds its report.
const ReportKey = model.Prefix + "report"

const reportVersion = 1

// A Report is what one DLX replica tells the others. Only that replica writes it, each time whole. Its times are by the
// replica's own clock, as is the renewTime of its Lease.
type Report struct {
	Version int `json:"version"`
	// Pod is the replica's UID: a StatefulSet's pod keeps its name.
	Pod     types.UID `json:"pod"`
	Started time.Time `json:"started"`
	// Ports are the ranges that it listens on, in order, each from its first to its last port. They are stored as
	// PortBits, and of Apps only the agreements are stored as they are: the rest is in Uses. Listens and Use read both.
	Ports    [][2]int32           `json:"ports"`
	Apps     map[types.UID]AppUse `json:"apps,omitempty"`
	PortBits []byte               `json:"portBits,omitempty"`
	Uses     []byte               `json:"uses,omitempty"`
	// Packed is only read. It is Uses in whole seconds.
	Packed []byte `json:"packed,omitempty"`

	unpacked map[packedKey]AppUse
}

// AppUse is what a replica reports about one app.
type AppUse struct {
	LastUse time.Time `json:"lastUse,omitzero"`
	Open    int       `json:"open,omitempty"`
	// IgnoredBytes is about how much the app's pods have received for requests that are no use, since the replica started.
	IgnoredBytes int64 `json:"ignoredBytes,omitempty"`
	// Agreed is the ID of the Closing that the replica has agreed to.
	Agreed string `json:"agreed,omitempty"`
}

// PortRanges returns ports as a report lists them.
func PortRanges(ports []int32) [][2]int32 {
	var ranges [][2]int32
	for _, port := range slices.Sorted(slices.Values(ports)) {
		if last := len(ranges) - 1; last >= 0 && ranges[last][1]+1 >= port {
			ranges[last][1] = port
		} else {
			ranges = append(ranges, [2]int32{port, port})
		}
	}
	return ranges
}

// Listens reports whether the replica has bound a port.
func (r Report) Listens(port int32) bool {
	if len(r.PortBits) > 0 {
		return port >= 0 && int(port/8) < len(r.PortBits) && r.PortBits[port/8]&(1<<(port%8)) != 0
	}
	at, _ := slices.BinarySearchFunc(r.Ports, port, func(span [2]int32, port int32) int { return int(span[1] - port) })
	return at < len(r.Ports) && r.Ports[at][0] <= port
}

// Use returns what the replica reports about an app.
func (r Report) Use(app types.UID) AppUse {
	use := r.Apps[app]
	if len(r.unpacked) > 0 {
		agreed := use.Agreed
		use = r.unpacked[packedKeyOf(app)]
		use.Agreed = agreed
	}
	return use
}

// Shift moves every time of a report that has just been read.
func (r *Report) Shift(by time.Duration) {
	r.Started = r.Started.Add(by)
	shift(r.Apps, by)
	shift(r.unpacked, by)
}

func shift[Key comparable](uses map[Key]AppUse, by time.Duration) {
	for key, use := range uses {
		if !use.LastUse.IsZero() {
			use.LastUse = use.LastUse.Add(by)
			uses[key] = use
		}
	}
}

// String returns the report as it is stored. That always fits an annotation.
func (r Report) String() string {
	r.Version = reportVersion
	return Encode(r.packed())
}

// ReadReport reads a Lease's report. One that cannot be read is empty: it binds no port and agrees to nothing.
func ReadReport(lease metav1.Object) Report {
	var report Report
	if readable, _ := decode(lease.GetAnnotations()[ReportKey], reportVersion, ReportKey, &report); !readable {
		return Report{}
	}
	report.unpack(report.Uses, time.Millisecond)
	report.unpack(report.Packed, time.Second)
	return report
}
