package cluster

import (
	"context"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/install"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/route"
)

// The port table is one key of one ConfigMap in the install's namespace.
const (
	portsName = "torpor-ports"
	portsKey  = "table"
)

// Ports is the port table. Its metadata are the ConfigMap's, and empty if there is none.
type Ports struct {
	metav1.ObjectMeta
	route.Table
	// Unsaved means that this process remembers owners that the stored table has lost.
	Unsaved bool
	// Unreadable is set if a newer Torpor wrote the table.
	Unreadable error
}

func readPorts(raw *corev1.ConfigMap) *Ports {
	ports := &Ports{ObjectMeta: identity(raw)}
	ports.OwnerReferences = raw.OwnerReferences
	ports.Table, ports.Unreadable = route.ReadTable(raw.Data[portsKey])
	return ports
}

func (c *Cache) mirrorPorts() {
	c.table.Store(&Ports{})
	c.ports = kube.NewMirror(c.Clients.Typed.Core.ConfigMaps(c.first.Namespace), kube.Source[*corev1.ConfigMap, *Ports]{
		What: "the port table", Fields: "metadata.name=" + portsName, Keep: readPorts,
		OnChange: func(_, stored *Ports) {
			var next Ports
			if stored != nil {
				next = *stored
			}
			if next.Unreadable == nil {
				table := next.After(c.Ports().Table, c.Leads)
				next.Table, next.Unsaved = table, !table.SameClaims(next.Table)
			}
			c.table.Store(&next)
			c.notify(Everything)
		},
	})
}

// Ports returns the port table to act on. It outlasts the loss of the stored one.
func (c *Cache) Ports() *Ports { return c.table.Load() }

// SavePorts stores table, on condition that the ConfigMap is still as it was in before.
func (c *Cache) SavePorts(ctx context.Context, before *Ports, table route.Table) error {
	home := c.first.Namespace
	client := c.Clients.Typed.Core.ConfigMaps(home)
	stored := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: portsName, ResourceVersion: before.ResourceVersion, OwnerReferences: before.OwnerReferences},
		Data:       map[string]string{portsKey: app.Encode(table)},
	}
	var err error
	if before.ResourceVersion == "" {
		stored.OwnerReferences = tableOwners(c.Install())
		stored, err = client.Create(ctx, stored, metav1.CreateOptions{})
	} else {
		stored, err = client.Update(ctx, stored, metav1.UpdateOptions{})
	}
	if err != nil {
		return fault.Wrap(err, "store the port table in "+home)
	}
	c.ports.Put(readPorts(stored))
	return nil
}

// tableOwners has the table go with whatever takes the install away. That is the Lease only where nothing owns the Lease.
func tableOwners(in *install.Install) []metav1.OwnerReference {
	if len(in.OwnerReferences) > 0 {
		return in.OwnerReferences
	}
	return []metav1.OwnerReference{{APIVersion: coordinationv1.SchemeGroupVersion.String(), Kind: "Lease", Name: install.LeaseName, UID: in.UID}}
}

// Leads returns the ports of this install's DLX to which a slice or a Service sends callers.
func (c *Cache) Leads() route.Leads {
	home, leads := c.first.Namespace, route.Leads{}
	for _, slice := range c.slices.All() {
		if !slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return e.TargetRef != nil && e.TargetRef.Namespace != home }) {
			leads.AddSlice(slice, c.redirectedApp(slice))
		}
	}
	for _, service := range c.services.All() {
		if service.Namespace == home && (route.Owner(service) != "" || selects(service.Spec.Selector, labels.Set(route.DLXLabels()))) {
			leads.AddService(service, c.redirectedApp(service))
		}
	}
	return leads
}

// redirectedApp returns the workload that an object's redirect names, if that is an app of this install in the object's
// own namespace, or else "".
func (c *Cache) redirectedApp(marked metav1.Object) types.UID {
	if a := c.App(route.Owner(marked)); a != nil && a.Workload.Namespace == marked.GetNamespace() && c.Manages(a, time.Now()) {
		return a.Workload.UID
	}
	return ""
}

// Listening returns whether any DLX pod has a port bound, by the reports as they are now.
func (c *Cache) Listening() func(port int32) bool {
	replicas := c.replicas()
	return func(port int32) bool {
		return slices.ContainsFunc(replicas, func(r replica) bool { return r.report != nil && r.report.Listens(port) })
	}
}
