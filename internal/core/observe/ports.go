package observe

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/porttable"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// Ports is the port table.
type Ports struct {
	porttable.Table
	// Unsaved means that this process remembers owners that the stored table has lost.
	Unsaved bool
	// Unreadable is set if a newer Torpor wrote the table.
	Unreadable error

	// Stored and StoredMore are its ConfigMaps. One that does not exist has only its name.
	Stored, StoredMore *corev1.ConfigMap
}

func (c *Cluster) indexPorts() {
	options := index.Options[*corev1.ConfigMap]{OnChange: func(_, _ *corev1.ConfigMap) { c.readPorts() }}
	c.Objects.Ports, c.Objects.MorePorts = index.New(options), index.New(options)
	c.table.Store(&Ports{})
	c.readPorts()
}

// readPorts takes in a change of either ConfigMap.
func (c *Cluster) readPorts() {
	c.readingPorts.Lock()
	defer c.readingPorts.Unlock()
	get := func(table *index.Table[*corev1.ConfigMap], name string) *corev1.ConfigMap {
		return cmp.Or(table.Get(c.first.Namespace, name), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	last := c.Ports()
	next := Ports{Stored: get(c.Objects.Ports, stored.PortTableName), StoredMore: get(c.Objects.MorePorts, stored.MorePortsName)}
	read, err := stored.ReadPortTable(*next.Stored, *next.StoredMore)
	next.Unreadable = err
	if err == nil {
		kept := porttable.From(read)
		next.Table = kept.After(last.Table, c.PortUses)
		next.Unsaved = !next.SameClaims(kept)
	}
	c.table.Store(&next)
	if (last.Unreadable == nil) != (next.Unreadable == nil) {
		c.Changes.Everything.ring()
	}
	c.Changes.Ports.ring()
	notifyChanged := func(claims, others map[int32]stored.PortClaim) {
		for port, claim := range claims {
			if claim != others[port] {
				c.notifyPortOwner(claim)
			}
		}
	}
	notifyChanged(last.Claims, next.Claims)
	notifyChanged(next.Claims, last.Claims)
}

// notifyPortOwner tells of a change to a DLX port, which concerns every app behind its Service.
func (c *Cluster) notifyPortOwner(claim stored.PortClaim) {
	if !c.listened() {
		return
	}
	if claim == stored.ModelsClaim(claim.Workload) {
		c.notify(claim.Workload)
	}
	for _, w := range c.lookup(uidKey(claim.Workload)) {
		c.notifyWorkload(w)
	}
}

// Ports returns the port table to act on. It outlasts the loss of the stored one.
func (c *Cluster) Ports() *Ports { return c.table.Load() }

// PortUses returns the ports of this install's DLX to which a slice or a Service sends callers.
func (c *Cluster) PortUses() porttable.Uses {
	home, uses := c.first.Namespace, porttable.Uses{}
	for slice := range c.Objects.Slices.Each(everySliceKey) {
		if slices.ContainsFunc(slice.Endpoints,
			func(e discoveryv1.Endpoint) bool { return e.TargetRef != nil && e.TargetRef.Namespace != home }) {
			continue
		}
		if s, found := c.ModelService(routing.Owner(slice)); found && s.Namespace == slice.Namespace {
			uses.Add(portOfSlice(slice), stored.ModelsClaim(s.UID))
		} else {
			uses.AddSlice(slice, c.redirectedApp(slice, portOfSlice(slice)))
		}
	}
	for service := range c.Objects.Services.Each(toDLXKey) {
		uses.AddService(service, c.redirectedApp(service, portOfService(service)))
	}
	for _, helper := range c.Objects.Helpers.All() {
		if of, _ := stored.ReadHelper(helper); c.Objects.Slices.Count(addressKey(helper.Spec.ClusterIP)) > 0 {
			uses.AddHelper(helper, of)
		}
	}
	delete(uses, c.Install().SharedPort)
	return uses
}

func (c *Cluster) leadsToOwnDLX(service *corev1.Service) bool {
	return service.Namespace == c.first.Namespace && !routing.IsHelper(service) &&
		(routing.Owner(service) != "" || selects(service.Spec.Selector, labels.Set(routing.DLXLabels())))
}

func portOfSlice(slice *discoveryv1.EndpointSlice) int32 {
	if len(slice.Ports) == 0 {
		return 0
	}
	return ptr.Deref(slice.Ports[0].Port, 0)
}

func portOfService(service *corev1.Service) int32 {
	if len(service.Spec.Ports) == 0 {
		return 0
	}
	return service.Spec.Ports[0].TargetPort.IntVal
}

// redirectedApp returns the workload that an object's redirect names, if that is an app of this install in the object's
// own namespace, or else "". That the table has given it one of the object's ports spares the reading of its record.
func (c *Cluster) redirectedApp(marked metav1.Object, port int32) types.UID {
	for _, w := range c.lookup(uidKey(routing.Owner(marked))) {
		if w.Namespace == marked.GetNamespace() && (c.Ports().Claims[port].Workload == w.UID || c.Manages(c.Read(w), c.now())) {
			return w.UID
		}
	}
	return ""
}

// Listening returns whether any DLX pod has a port bound, by the reports as they are now.
func (c *Cluster) Listening() func(port int32) bool {
	replicas, shared := c.replicas(), c.Install().SharedPort
	return func(port int32) bool {
		return port == shared || slices.ContainsFunc(replicas, func(r replica) bool { return r.report != nil && r.report.Listens(port) })
	}
}
