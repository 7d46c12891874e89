package room

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// This file has the devices of Dynamic Resource Allocation. Whether a pod's claims fit is asked of the scheduler's own
// allocator, with the devices of the absent pods taken for free.

// An Allocator finds devices for the claims of a pod.
type Allocator interface {
	// Allocate returns a result for each claim, or none if they do not all fit on a node that reaches some slices.
	Allocate(
		node *corev1.Node, claims []*resourcev1.ResourceClaim, reachable []*resourcev1.ResourceSlice, classes []*resourcev1.DeviceClass,
		taken []resourcev1.DeviceRequestAllocationResult,
	) ([]resourcev1.AllocationResult, error)
}

// Devices are the objects of Dynamic Resource Allocation. There are none before Kubernetes 1.34.
type Devices struct {
	Slices    []*resourcev1.ResourceSlice
	Classes   []*resourcev1.DeviceClass
	Claims    []*resourcev1.ResourceClaim
	Templates []*resourcev1.ResourceClaimTemplate
	Allocator Allocator
}

// A holding is an allocated claim, or one that a plan has booked.
type holding struct {
	*resourcev1.AllocationResult
	// users has nil for one that is no pod, or not known. That is taken to be on its way out.
	users []*pod
}

// endsWith reports whether Kubernetes would take the devices back once some pods are gone. The asker's own are free for it.
func (h *holding) endsWith(gone absence, asker *pod) bool {
	return !slices.ContainsFunc(h.users, func(p *pod) bool {
		if p == nil {
			return !gone.leaving
		}
		return p != asker && !gone.covers(p)
	})
}

// A devicePool is how a driver groups its devices.
type devicePool struct{ driver, name string }

// A stock is the ledger's part for devices.
type stock struct {
	classes []*resourcev1.DeviceClass
	// slices are by their node, which is "" for those that several nodes may reach.
	slices    map[string][]*resourcev1.ResourceSlice
	claims    map[types.NamespacedName]*resourcev1.ResourceClaim
	templates map[types.NamespacedName]*resourcev1.ResourceClaimTemplate
	// byClaim has the holdings of claims that exist, and byPool all.
	byClaim map[types.NamespacedName]*holding
	byPool  map[devicePool][]*holding
	// extended has the class that each extended resource stands for. Of two with one name, the newer counts.
	extended map[corev1.ResourceName]string
}

func nameOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func newStock(devices Devices, pods map[types.UID]*pod) *stock {
	s := &stock{
		classes: devices.Classes, slices: map[string][]*resourcev1.ResourceSlice{}, extended: map[corev1.ResourceName]string{},
		claims:    map[types.NamespacedName]*resourcev1.ResourceClaim{},
		templates: map[types.NamespacedName]*resourcev1.ResourceClaimTemplate{},
		byClaim:   map[types.NamespacedName]*holding{}, byPool: map[devicePool][]*holding{},
	}
	for _, slice := range devices.Slices {
		node := ptr.Deref(slice.Spec.NodeName, "")
		s.slices[node] = append(s.slices[node], slice)
	}
	for _, template := range devices.Templates {
		s.templates[nameOf(template)] = template
	}
	for _, claim := range devices.Claims {
		if s.claims[nameOf(claim)] = claim; claim.Status.Allocation == nil {
			continue
		}
		h := &holding{AllocationResult: claim.Status.Allocation}
		for _, user := range claim.Status.ReservedFor {
			h.users = append(h.users, pods[user.UID])
		}
		s.hold(nameOf(claim), h)
	}
	byAge := func(a, b *resourcev1.DeviceClass) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(b.Name, a.Name))
	}
	for _, class := range slices.SortedFunc(slices.Values(devices.Classes), byAge) {
		s.extended[corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix+class.Name)] = class.Name
		if name := class.Spec.ExtendedResourceName; name != nil {
			s.extended[corev1.ResourceName(*name)] = class.Name
		}
	}
	return s
}

func (s *stock) hold(claim types.NamespacedName, h *holding) {
	if claim.Name != "" {
		s.byClaim[claim] = h
	}
	for _, result := range h.Devices.Results {
		if pool := (devicePool{result.Driver, result.Pool}); !slices.Contains(s.byPool[pool], h) {
			s.byPool[pool] = append(s.byPool[pool], h)
		}
	}
}

// asDevices reports whether a node has an extended resource only by way of a class.
func (s *stock) asDevices(name corev1.ResourceName, n *Node) bool {
	return s.extended[name] != "" && n.Allocatable[name] == 0
}

// demands returns the claims that a pod needs allocated on a node, and those that it shares with others who have done that.
// It reports false if one is missing, or is allocated out of the node's reach.
func (s *stock) demands(p *pod, n *node, gone absence) (open []*resourcev1.ResourceClaim, shared []*holding, possible bool) {
	for _, wanted := range p.needs.Devices {
		named := types.NamespacedName{Namespace: p.Namespace, Name: ptr.Deref(wanted.ResourceClaimName, "")}
		template := s.templates[types.NamespacedName{Namespace: p.Namespace, Name: ptr.Deref(wanted.ResourceClaimTemplateName, "")}]
		switch claim, held := s.claims[named], s.byClaim[named]; {
		case template != nil:
			open = append(open, &resourcev1.ResourceClaim{Spec: template.Spec.Spec})
		case claim == nil:
			return nil, nil, false
		case held == nil || held.endsWith(gone, p):
			open = append(open, &resourcev1.ResourceClaim{ObjectMeta: claim.ObjectMeta, Spec: claim.Spec})
		case chosenBy(nil, held.NodeSelector)(n.Node):
			shared = append(shared, held)
		default:
			return nil, nil, false
		}
	}
	for name, amount := range p.needs.Requests {
		if amount > 0 && s.asDevices(name, n.Node) {
			request := &resourcev1.ExactDeviceRequest{
				DeviceClassName: s.extended[name], AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: amount,
			}
			claim := &resourcev1.ResourceClaim{}
			claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "extended", Exactly: request}}
			open = append(open, claim)
		}
	}
	return open, shared, true
}

// taken returns the devices of some slices that stay allocated.
func (s *stock) taken(reachable []*resourcev1.ResourceSlice, gone absence, asker *pod) (all []resourcev1.DeviceRequestAllocationResult) {
	counted := map[*holding]bool{}
	for _, slice := range reachable {
		for _, h := range s.byPool[devicePool{slice.Spec.Driver, slice.Spec.Pool.Name}] {
			if !counted[h] && !h.endsWith(gone, asker) {
				all = append(all, h.Devices.Results...)
			}
			counted[h] = true
		}
	}
	return all
}

// An allocation is how a pod would get its devices. results has one for each of claims.
type allocation struct {
	claims  []*resourcev1.ResourceClaim
	results []resourcev1.AllocationResult
	shared  []*holding
}

// allocate reports whether a pod could have its devices on a node.
func (l *ledger) allocate(p *pod, n *node, gone absence) (found allocation, fits bool) {
	found.claims, found.shared, fits = l.stock.demands(p, n, gone)
	if !fits || len(found.claims) == 0 {
		return found, fits
	}
	reachable := slices.Concat(l.stock.slices[n.Name], l.stock.slices[""])
	results, err := l.Devices.Allocator.Allocate(&corev1.Node{ObjectMeta: n.ObjectMeta}, found.claims, reachable, l.stock.classes,
		l.stock.taken(reachable, gone, p))
	found.results = results
	return found, err == nil && len(results) == len(found.claims)
}

// bookDevices keeps those of a plan from later waiters.
func (l *ledger) bookDevices(p *plan) {
	found, _ := l.allocate(p.pod, p.spot.node, absence{leaving: p.outlook != free, tenants: p.victims})
	for i := range found.results {
		l.stock.hold(nameOf(found.claims[i]), &holding{&found.results[i], []*pod{p.pod}})
	}
	for _, h := range found.shared {
		h.users = append(h.users, p.pod)
	}
	p.takesDevices = len(found.results) > 0
}
