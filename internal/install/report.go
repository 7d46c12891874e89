package install

import (
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/object"
)

const (
	// ReportSelector is the label selector of the reports' Leases.
	ReportSelector = roleKey + "=" + reportRole

	reportRole    = "report"
	reportKey     = object.Prefix + "report"
	reportVersion = 1
)

// A Report is what one DLX replica tells the others.
type Report struct {
	Version int `json:"version"`
	// Pod is the replica's UID: a StatefulSet's pod keeps its name.
	Pod     types.UID `json:"pod"`
	Started time.Time `json:"started"`
	// Ports are the ranges that it listens on, each from its first to its last port.
	Ports [][2]int32           `json:"ports"`
	Apps  map[types.UID]AppUse `json:"apps,omitempty"`
}

// AppUse is a replica's word on one app.
type AppUse struct {
	LastUse time.Time `json:"lastUse,omitzero"`
	Open    int       `json:"open,omitempty"`
	// Agreed is the token of the Closing that the replica has agreed to.
	Agreed string `json:"agreed,omitempty"`
}

// Ranges returns ports as a report lists them.
func Ranges(ports []int32) [][2]int32 {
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
	return slices.ContainsFunc(r.Ports, func(span [2]int32) bool { return span[0] <= port && port <= span[1] })
}

// ReportName returns the name of a DLX pod's Lease.
func ReportName(pod string) string { return "report-" + pod }

// Lease returns the report as it is stored. The pod owns it, so it goes when the pod does.
func (r Report) Lease(namespace, pod string, now time.Time) *coordinationv1.Lease {
	r.Version = reportVersion
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: ReportName(pod),
			Labels:          map[string]string{roleKey: reportRole},
			Annotations:     map[string]string{reportKey: app.Encode(r)},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod, UID: r.Pod}},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &pod, RenewTime: new(metav1.NewMicroTime(now))},
	}
}

// ReadReport reads a stored report. One that cannot be read is empty: it binds no port and agrees to nothing.
func ReadReport(lease *coordinationv1.Lease) Report {
	var report Report
	if readable, _ := app.Decode(lease.Annotations[reportKey], reportVersion, reportKey, &report); !readable {
		return Report{}
	}
	return report
}
