package install

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/stored"
)

const (
	// ReportSelector is the label selector of the reports' Leases.
	ReportSelector = RoleKey + "=" + reportRole

	reportRole = "report"
)

// ReportName returns the name of a DLX pod's Lease.
func ReportName(pod string) string { return "report-" + pod }

// ReportLease returns a report as it is stored. The pod owns it, so it goes when the pod does.
func ReportLease(r stored.Report, namespace, pod string, now time.Time) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: ReportName(pod),
			Labels:          map[string]string{RoleKey: reportRole},
			Annotations:     map[string]string{stored.ReportKey: r.String()},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod, UID: r.Pod}},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &pod, RenewTime: new(metav1.NewMicroTime(now))},
	}
}

// ReadReport returns a Lease's report with its times by the reader's clock, which showed heard when the Lease came. It
// also returns how far the replica's clock is behind that one. Any delay on the way makes its use look more recent.
func ReadReport(lease *coordinationv1.Lease, heard time.Time) (report stored.Report, behind time.Duration) {
	report = stored.ReadReport(lease)
	if lease.Spec.RenewTime == nil {
		return report, 0
	}
	behind = heard.Sub(lease.Spec.RenewTime.Time)
	report.Shift(behind)
	return report, behind
}
