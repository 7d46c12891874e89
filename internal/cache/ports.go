package cache

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/porttable"
	"github.com/torpor/torpor/internal/routing"
	"github.com/torpor/torpor/internal/stored"
)

// The port table is one key of one ConfigMap in the install's namespace.
const (
	portsName = "torpor-ports"
	portsKey  = "table"
)

// Ports is the port table. Its metadata are the ConfigMap's, and empty if there is none.
type Ports struct {
	metav1.ObjectMeta
	porttable.Table
	// Unsaved means that this process remembers owners that the stored table has lost.
	Unsaved bool
	// Unreadable is set if a newer Torpor wrote the table.
	Unreadable error

	// configMap is nil if there is none.
	configMap *corev1.ConfigMap
	// text is the last table that could be read, with any keys that this Torpor does not know.
	text string
}

func readPorts(raw *corev1.ConfigMap) *Ports {
	ports := &Ports{ObjectMeta: identity(raw), configMap: raw, text: raw.Data[portsKey]}
	ports.Table, ports.Unreadable = porttable.Read(raw.Data[portsKey])
	return ports
}

func (c *Cache) mirrorPorts() {
	c.table.Store(&Ports{})
	c.ports = kube.NewMirror(c.Clients.Typed.Core.ConfigMaps(c.first.Namespace), kube.Source[*corev1.ConfigMap, *Ports]{
		What: "the port table", Fields: "metadata.name=" + portsName, Keep: readPorts,
		OnChange: func(_, after *Ports) {
			var next Ports
			if after != nil {
				next = *after
			}
			if next.Lost() {
				next.text = c.Ports().text
			}
			if next.Unreadable == nil {
				table := next.After(c.Ports().Table, c.PortUses)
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
func (c *Cache) SavePorts(ctx context.Context, before *Ports, table porttable.Table) error {
	home := c.first.Namespace
	client := c.Clients.Typed.Core.ConfigMaps(home)
	saved := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: portsName, OwnerReferences: c.Install().Owners()}}
	if before.configMap != nil {
		saved = before.configMap.DeepCopy()
	}
	saved.Data = labels.Merge(saved.Data, labels.Set{portsKey: stored.Rewrite(before.text, table.PortTable)})
	var err error
	if before.configMap == nil {
		saved, err = client.Create(ctx, saved, metav1.CreateOptions{})
	} else {
		saved, err = client.Update(ctx, saved, metav1.UpdateOptions{})
	}
	if err != nil {
		return fault.Wrap(err, "store the port table in "+home)
	}
	c.ports.Put(readPorts(saved))
	return nil
}

// PortUses returns the ports of this install's DLX to which a slice or a Service sends callers.
func (c *Cache) PortUses() porttable.Uses {
	home, uses := c.first.Namespace, porttable.Uses{}
	for _, slice := range c.slices.All() {
		if !slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return e.TargetRef != nil && e.TargetRef.Namespace != home }) {
			uses.AddSlice(slice, c.redirectedApp(slice))
		}
	}
	for _, service := range c.services.All() {
		if service.Namespace == home && !routing.IsHelper(service) && (routing.Owner(service) != "" || selects(service.Spec.Selector, labels.Set(routing.DLXLabels()))) {
			uses.AddService(service, c.redirectedApp(service))
		}
	}
	for _, helper := range c.helpers.All() {
		if of, _ := stored.ReadHelper(helper); len(c.slices.Lookup(addressKey(helper.Spec.ClusterIP))) > 0 {
			uses.AddHelper(helper, of)
		}
	}
	return uses
}

// redirectedApp returns the workload that an object's redirect names, if that is an app of this install in the object's
// own namespace, or else "".
func (c *Cache) redirectedApp(marked metav1.Object) types.UID {
	if a := c.App(routing.Owner(marked)); a != nil && a.Workload.Namespace == marked.GetNamespace() && c.Manages(a, time.Now()) {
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
