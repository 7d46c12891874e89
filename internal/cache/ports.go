package cache

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/porttable"
	"github.com/torpor/torpor/internal/routing"
	"github.com/torpor/torpor/internal/stored"
)

// The port table is one key of a ConfigMap in the install's namespace. A second takes what does not fit there.
const (
	portsName, morePortsName = "torpor-ports", "torpor-ports-more"
	portsKey                 = "table"
)

// Ports is the port table.
type Ports struct {
	porttable.Table
	// Unsaved means that this process remembers owners that the stored table has lost.
	Unsaved bool
	// Unreadable is set if a newer Torpor wrote the table.
	Unreadable error

	// first and more are the ConfigMaps, or nil.
	first, more *corev1.ConfigMap
	// text is the last first part that could be read, with any keys that this Torpor does not know.
	text string
}

// encodeFirst returns the text that replaces that of a table's first part. It spares the search for unknown keys in a text
// that is known to have none, which takes several times as long as all else.
func (c *Cache) encodeFirst(old string, first stored.PortTable) string {
	text := stored.Encode(first)
	if plain := c.plainTable.Load(); plain == nil || *plain != sha256.Sum256([]byte(old)) {
		if kept := stored.Rewrite(old, first); kept != text {
			return kept
		}
	}
	c.plainTable.Store(new(sha256.Sum256([]byte(text))))
	return text
}

func (c *Cache) mirrorPorts() {
	c.table.Store(&Ports{})
	mirror := func(name string) *kube.Mirror[*corev1.ConfigMap] {
		return kube.NewMirror(c.Clients.Typed.Core.ConfigMaps(c.first.Namespace), kube.Source[*corev1.ConfigMap, *corev1.ConfigMap]{
			What: "the port table", Fields: "metadata.name=" + name, Keep: trim[*corev1.ConfigMap],
			OnChange: func(_, _ *corev1.ConfigMap) { c.readPorts() },
		})
	}
	c.ports, c.morePorts = mirror(portsName), mirror(morePortsName)
}

// readPorts takes in a change of either ConfigMap.
func (c *Cache) readPorts() {
	c.readingPorts.Lock()
	defer c.readingPorts.Unlock()
	last, home := c.Ports(), c.first.Namespace
	next := Ports{first: c.ports.Get(home, portsName), more: c.morePorts.Get(home, morePortsName), text: last.text}
	text := cmp.Or(next.first, &corev1.ConfigMap{}).Data[portsKey]
	first, firstErr := porttable.Read(text)
	more, moreErr := stored.ReadMorePorts(cmp.Or(next.more, &corev1.ConfigMap{}).BinaryData[portsKey])
	if !first.Lost() {
		next.text = text
	}
	if next.Unreadable = cmp.Or(firstErr, moreErr); next.Unreadable == nil {
		kept := first.Join(more)
		next.Table = kept.After(last.Table, c.PortUses)
		next.Unsaved = !next.SameClaims(kept)
	}
	c.table.Store(&next)
	if (last.Unreadable == nil) != (next.Unreadable == nil) {
		c.notify(Everything)
	}
	c.notify(PortTable)
	notifyChanged := func(claims, others map[int32]stored.PortClaim) {
		for port, claim := range claims {
			if !claim.Is(others[port]) {
				c.notifyPortOwner(claim)
			}
		}
	}
	notifyChanged(last.Claims, next.Claims)
	notifyChanged(next.Claims, last.Claims)
}

// notifyPortOwner tells of a change to a DLX port, which concerns every app behind its Service.
func (c *Cache) notifyPortOwner(claim stored.PortClaim) {
	if !c.listened() {
		return
	}
	for _, w := range c.lookup(uidKey(claim.Workload)) {
		c.notifyWorkload(w)
	}
}

// Ports returns the port table to act on. It outlasts the loss of the stored one.
func (c *Cache) Ports() *Ports { return c.table.Load() }

// SavePorts stores the parts of table that have changed, on condition that their ConfigMaps are still as they were in before.
func (c *Cache) SavePorts(ctx context.Context, before *Ports, table porttable.Table) error {
	first, more := table.Split()
	err := c.savePart(ctx, c.ports, portsName, before.first, func(part *corev1.ConfigMap) {
		part.Data = labels.Merge(part.Data, labels.Set{portsKey: c.encodeFirst(before.text, first)})
	})
	if err != nil || before.more == nil && len(more.Claims) == 0 {
		return err
	}
	if before.more == nil && !c.morePorts.Live() {
		return fmt.Errorf("%w: the account may not watch configmap/%s in %s", ErrNoRoomForPorts, morePortsName, c.first.Namespace)
	}
	return c.savePart(ctx, c.morePorts, morePortsName, before.more, func(part *corev1.ConfigMap) {
		part.BinaryData = map[string][]byte{portsKey: more.Bytes()}
	})
}

// ErrNoRoomForPorts means that the table needs its second part, and cannot have it.
var ErrNoRoomForPorts = errors.New("the first part of the port table is full")

func (c *Cache) savePart(ctx context.Context, mirror *kube.Mirror[*corev1.ConfigMap], name string, before *corev1.ConfigMap, fill func(*corev1.ConfigMap)) (err error) {
	client := c.Clients.Typed.Core.ConfigMaps(c.first.Namespace)
	part := cmp.Or(before.DeepCopy(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: c.Install().Owners()}})
	switch fill(part); {
	case before == nil:
		part, err = client.Create(ctx, part, metav1.CreateOptions{})
	case reflect.DeepEqual(before, part):
		return nil
	default:
		part.ManagedFields = nil // The cache's are trimmed. With none given, the server keeps its own.
		part, err = client.Update(ctx, part, metav1.UpdateOptions{})
	}
	if err != nil {
		return fault.Wrap(err, "store the port table in "+c.first.Namespace)
	}
	mirror.Put(trim(part))
	return nil
}

// PortUses returns the ports of this install's DLX to which a slice or a Service sends callers.
func (c *Cache) PortUses() porttable.Uses {
	home, uses := c.first.Namespace, porttable.Uses{}
	for slice := range c.slices.Each(everySliceKey) {
		if !slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return e.TargetRef != nil && e.TargetRef.Namespace != home }) {
			uses.AddSlice(slice, c.redirectedApp(slice, portOfSlice(slice)))
		}
	}
	for service := range c.services.Each(toDLXKey) {
		uses.AddService(service, c.redirectedApp(service, portOfService(service)))
	}
	for _, helper := range c.helpers.All() {
		if of, _ := stored.ReadHelper(helper); c.slices.Count(addressKey(helper.Spec.ClusterIP)) > 0 {
			uses.AddHelper(helper, of)
		}
	}
	delete(uses, c.Install().SharedPort)
	return uses
}

func (c *Cache) leadsToOwnDLX(service *corev1.Service) bool {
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
func (c *Cache) redirectedApp(marked metav1.Object, port int32) types.UID {
	for _, w := range c.lookup(uidKey(routing.Owner(marked))) {
		if w.Namespace == marked.GetNamespace() && (c.Ports().Claims[port].Workload == w.UID || c.Manages(c.read(w), time.Now())) {
			return w.UID
		}
	}
	return ""
}

// Listening returns whether any DLX pod has a port bound, by the reports as they are now.
func (c *Cache) Listening() func(port int32) bool {
	replicas, shared := c.replicas(), c.Install().SharedPort
	return func(port int32) bool {
		return port == shared || slices.ContainsFunc(replicas, func(r replica) bool { return r.report != nil && r.report.Listens(port) })
	}
}
