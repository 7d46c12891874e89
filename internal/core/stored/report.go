package stored

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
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

// The rest of this file packs a report into the 256 KiB that the annotations of an object may take. To miss an app's use is safe:
// each replica checks its own count before it agrees to a sleep.
const (
	// A report has room for leastAgreements, and for one more in each agreementBytes that the uses leave of theirs. The others
	// follow once those apps sleep.
	leastAgreements, agreementBytes, longestAgreement = 300, 52, 16
	// mostPackedBytes is for 10,000 entries of the longest likely kind, and takes a third more as base64.
	mostPackedBytes = 167 << 10
)

// A packedKey is the start of the SHA-256 of an app's UID. Three unsigned varints follow it: the milliseconds from the
// replica's start to the last use, rounded up, plus one, or 0 for no use; Open; and IgnoredBytes.
type packedKey [6]byte

func packedKeyOf(app types.UID) packedKey {
	sum := sha256.Sum256([]byte(app))
	return packedKey(sum[:])
}

// packed returns the report in its packed form. If even that is full, it leaves out the apps that have been idle longest.
func (r Report) packed() Report {
	plain := r.Apps
	r.Apps, r.Packed, r.PortBits = map[types.UID]AppUse{}, nil, nil
	for _, span := range r.Ports {
		for port := span[0]; port <= span[1]; port++ {
			r.PortBits = append(r.PortBits, make([]byte, max(int(port/8)+1-len(r.PortBits), 0))...)
			r.PortBits[port/8] |= 1 << (port % 8)
		}
	}
	r.Ports = nil
	apps := slices.Sorted(maps.Keys(plain))
	r.Uses = r.pack(apps, plain)
	if len(r.Uses) >= mostPackedBytes {
		slices.SortStableFunc(apps, func(a, b types.UID) int {
			return cmp.Or(min(plain[b].Open, 1)-min(plain[a].Open, 1), plain[b].LastUse.Compare(plain[a].LastUse))
		})
		r.Uses = r.pack(apps, plain)
		slices.Sort(apps)
	}
	room := leastAgreements + max(mostPackedBytes-len(r.Uses), 0)/agreementBytes
	for _, app := range apps {
		if agreed := plain[app].Agreed; agreed != "" && len(r.Apps) < room && len(agreed) <= longestAgreement {
			r.Apps[app] = AppUse{Agreed: agreed}
		}
	}
	return r
}

func (r Report) pack(apps []types.UID, uses map[types.UID]AppUse) (data []byte) {
	for _, app := range apps {
		use, key := uses[app], packedKeyOf(app)
		var since int64
		if !use.LastUse.IsZero() {
			since = 1 + int64((max(use.LastUse.Sub(r.Started), 0)+time.Millisecond-1)/time.Millisecond)
		}
		data = append(data, key[:]...)
		for _, number := range []int64{since, int64(use.Open), use.IgnoredBytes} {
			data = binary.AppendUvarint(data, uint64(number)) //nolint:gosec // None is negative.
		}
		if len(data) >= mostPackedBytes {
			break
		}
	}
	return data
}

// unpack reads as much as is whole. Two apps with one key each get the use of both.
func (r *Report) unpack(data []byte, unit time.Duration) {
	for len(data) > len(packedKey{}) {
		key := packedKey(data)
		data = data[len(key):]
		var numbers [3]int64
		for i := range numbers {
			number, size := binary.Uvarint(data)
			if size <= 0 {
				return
			}
			numbers[i], data = int64(number), data[size:] //nolint:gosec // It was an int64.
		}
		if r.unpacked == nil {
			r.unpacked = map[packedKey]AppUse{}
		}
		use := r.unpacked[key]
		if last := r.Started.Add(time.Duration(numbers[0]-1) * unit); numbers[0] > 0 && last.After(use.LastUse) {
			use.LastUse = last
		}
		use.Open, use.IgnoredBytes = use.Open+int(numbers[1]), use.IgnoredBytes+numbers[2]
		r.unpacked[key] = use
	}
}
