// Package install describes a running Torpor through Leases: one for the install, which the leader holds, one for the
// maker of room, and one for each DLX replica's report. Leases hold no secrets, so any part may read them, and GitOps
// tools leave them alone.
package install

import (
	"cmp"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

const (
	// LeaseName is the name of an install's Lease. A namespace is home to at most one install.
	LeaseName = "torpor"
	// Selector is the label selector of the installs' Leases.
	Selector = RoleKey + "=" + Role
	// AllNamespaces is the Serves of a cluster-wide install.
	AllNamespaces = "*"

	// RoleKey is the label that tells Torpor's Leases apart.
	RoleKey = model.Prefix + "role"
	// Role is its value for an install's.
	Role = "install"
	// RestoringKey is "true" while an install restores its apps.
	RestoringKey = model.Prefix + "released"
	// LapseKey has the time at which the restoring ends by itself, until it has succeeded.
	LapseKey = model.Prefix + "released-until"

	// absentAfter is how long an install's Lease goes unrenewed before another install enrols new apps in its place.
	absentAfter = time.Minute
	// abandonedAfter is how long an install's Lease goes unrenewed before another install may take its apps.
	abandonedAfter = 10 * time.Minute
)

// The defaults of a Spec.
const (
	DefaultSettle = 10 * time.Second
	// DefaultDNSCache adds up the 30 s of CoreDNS as clusters configure it, and the 30 s of a JVM.
	DefaultDNSCache   = time.Minute
	DefaultNameHeader = "X-App-Target"
	DefaultSharedPort = 8090
)

// A Spec is what all parts of an install must agree on.
type Spec stored.InstallSpec

// DefaultSpec returns the spec of an install that was given no flags.
func DefaultSpec(serves string) Spec {
	return Spec{
		Version: stored.InstallVersion, Serves: cmp.Or(serves, AllNamespaces), Settle: metav1.Duration{Duration: DefaultSettle},
		NameHeader: DefaultNameHeader, SharedPort: DefaultSharedPort,
	}
}

// Scope returns the namespace to list in, which is empty for all.
func (s Spec) Scope() string {
	if s.Serves == AllNamespaces {
		return metav1.NamespaceAll
	}
	return s.Serves
}

// Within reports whether all that the install serves lies within a namespace, or within AllNamespaces.
func (s Spec) Within(serves string) bool { return serves == AllNamespaces || serves == s.Serves }

// DNSLag returns the spec's DNSCache, or its default.
func (s Spec) DNSLag() time.Duration {
	return ptr.Deref(s.DNSCache, metav1.Duration{Duration: DefaultDNSCache}).Duration
}

// An Install is one Torpor. Its namespace is its name, and the home of its DLX.
type Install struct {
	metav1.ObjectMeta
	Spec
	// Restoring means that the install restores every app, and enrols none.
	Restoring bool
	Renewed   time.Time
	// Unreadable is set if a newer Torpor wrote the spec.
	Unreadable error

	// SpecText is the spec as it is stored, with any keys that this Torpor does not know.
	SpecText string
}

// Read reads an install's Lease.
func Read(lease *coordinationv1.Lease) *Install {
	in := &Install{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: lease.Namespace, Name: lease.Name, UID: lease.UID,
			ResourceVersion: lease.ResourceVersion, CreationTimestamp: lease.CreationTimestamp, OwnerReferences: lease.OwnerReferences,
		},
		Restoring: lease.Annotations[RestoringKey] == "true",
		Renewed:   lease.CreationTimestamp.Time,
	}
	spec, err := stored.ReadInstallSpec(lease.ObjectMeta)
	in.Spec, in.Unreadable, in.SpecText = Spec(spec), err, lease.Annotations[stored.InstallKey]
	if lease.Spec.RenewTime != nil {
		in.Renewed = lease.Spec.RenewTime.Time
	}
	if lapse, err := time.Parse(time.RFC3339, lease.Annotations[LapseKey]); err == nil && in.Renewed.After(lapse) {
		in.Restoring = false
	}
	return in
}

// Covers reports whether the install serves a namespace.
func (in *Install) Covers(namespace string) bool {
	return in.Name == LeaseName && (in.Serves == AllNamespaces || in.Serves == namespace)
}

// DefaultsFor returns what the install gives a namespace with some labels. It enrols neither its own nor Kubernetes'.
func (in *Install) DefaultsFor(namespace string, set labels.Set) stored.Defaults {
	selector, err := labels.Parse(in.Enrols)
	exempt := IsSystem(namespace) || namespace == in.Namespace && in.Serves != namespace
	if in.Enrols == "" || err != nil || !selector.Matches(set) || exempt {
		return in.Defaults
	}
	return stored.Defaults(labels.Merge(labels.Set(in.Defaults), labels.Set{settings.EnabledKey: "true"}))
}

// IsSystem reports whether a namespace is Kubernetes' own. Only whoever names it enrols what runs there.
func IsSystem(namespace string) bool { return strings.HasPrefix(namespace, "kube-") }

// Owners returns those with which an object goes when the install does. That is the Lease only where nothing owns the Lease.
func (in *Install) Owners() []metav1.OwnerReference {
	if len(in.OwnerReferences) > 0 {
		return in.OwnerReferences
	}
	return []metav1.OwnerReference{{APIVersion: coordinationv1.SchemeGroupVersion.String(), Kind: "Lease", Name: LeaseName, UID: in.UID}}
}

// Absent reports whether nothing of the install has run for a while.
func (in *Install) Absent(now time.Time) bool { return now.Sub(in.Renewed) > absentAfter }

// Abandoned reports whether nothing of the install has run for a long time.
func (in *Install) Abandoned(now time.Time) bool { return now.Sub(in.Renewed) > abandonedAfter }

// DefaultRouting is selector where that can work: a Service selects pods of its own namespace only.
func (in *Install) DefaultRouting() routing.Name {
	if in.Serves == in.Namespace {
		return routing.Selector
	}
	return routing.Slice
}

// Serving returns the install that enrols the new apps of a namespace, or nil. One for that namespace alone comes before
// a cluster-wide one, and then the older comes first. Every install computes the same answer.
func Serving(all []*Install, namespace string, now time.Time) *Install {
	covering := slices.DeleteFunc(slices.Clone(all), func(in *Install) bool { return !in.Covers(namespace) })
	if len(covering) == 0 {
		return nil
	}
	rank := func(in *Install) int {
		switch {
		case in.Absent(now):
			return 2
		case in.Serves == AllNamespaces:
			return 1
		}
		return 0
	}
	return slices.MinFunc(covering, func(a, b *Install) int {
		return cmp.Or(rank(a)-rank(b), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Namespace, b.Namespace))
	})
}

// New returns an install that is not stored yet.
func New(home string, spec Spec) *Install {
	return &Install{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: LeaseName}, Spec: spec}
}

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
