// Package observe derives all that Torpor knows of an app from the cluster's objects: its pods, Services, group, risks
// and routes. It also tells which apps a change concerns. The long-running programs fill a Cluster from watches, and
// commands from lists, so both see an app alike. Start with Snapshot.
package observe

import (
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/addon"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/companion"
	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/netpol"
	"github.com/torpor/torpor/internal/core/placeholder"
	"github.com/torpor/torpor/internal/core/scaling"
)

// Objects are the parts of a cluster's objects that Torpor keeps. Whoever reads the cluster fills them.
type Objects struct {
	Pods, DLXPods *index.Table[*model.Pod]
	CronJobs      *index.Table[*model.CronJob]
	Namespaces    *index.Table[*metav1.ObjectMeta]
	Services      index.Packed[corev1.Service, *corev1.Service]
	// Slices are Torpor's own, and DLXSlices those of the chart's Service.
	Slices    index.Packed[discoveryv1.EndpointSlice, *discoveryv1.EndpointSlice]
	DLXSlices *index.Table[*discoveryv1.EndpointSlice]
	Helpers   *index.Table[*corev1.Service]
	Ingresses *index.Table[*networkingv1.Ingress]
	Policies  *index.Table[*netpol.Policy]
	// Placeholders are their ReplicaSets.
	Placeholders *index.Table[*placeholder.Set]
	Nodes        *index.Table[*model.Node]
	// Companions and Addons have a table for each of CompanionKinds and of addon.Kinds.
	Companions       []*index.Table[*companion.Companion]
	Addons           []*index.Table[*addon.Object]
	Installs         *index.Table[*install.Install]
	Reports          *index.Table[*Report]
	Ports, MorePorts *index.Table[*corev1.ConfigMap]
}

// A Cluster is one process's view. It is safe for concurrent use, and nothing that it returns may be changed.
type Cluster struct {
	Objects Objects
	Changes Changes
	// first is the install as it was at the start. It fixes the home and the scope.
	first *install.Install
	now   func() time.Time
	// kinds is replaced when the cluster gains or loses one.
	kinds  atomic.Pointer[[]Workloads]
	unread unreadKinds

	// These outlast the deletion of the objects that they were read from.
	own          atomic.Pointer[install.Install]
	table        atomic.Pointer[Ports]
	leases       lastLeases
	readingPorts sync.Mutex

	reading  sync.Mutex
	readings map[types.UID]reading
	// pretends is nil but for a plan.
	pretends func(*app.App) bool

	inheriting   sync.Mutex
	inheritances map[string]*inheritance
	loops        knownLoops
}

// New returns an empty cluster as an install sees it, with the built-in kinds of workload. now dates its changes.
func New(in *install.Install, now func() time.Time) *Cluster {
	c := &Cluster{first: in, now: now, readings: map[types.UID]reading{}, inheritances: map[string]*inheritance{}}
	c.unread.causes = map[string]string{}
	var kinds []Workloads
	for _, kind := range scaling.BuiltInKinds() {
		kinds = append(kinds, c.NewKind(kind))
	}
	c.kinds.Store(&kinds)
	c.indexPods()
	c.indexRoutes()
	c.indexCompanions()
	c.indexGroups()
	c.indexPolicies()
	c.indexAddons()
	c.indexHelpers()
	c.indexPlaceholders()
	c.indexInstall()
	c.indexPorts()
	return c
}
