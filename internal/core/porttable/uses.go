package porttable

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file keeps a port with its owner when the stored table is lost or wrong.

// Uses has, for each DLX port, the Service ports whose slice or Service sends callers to it. An app's owner can write
// those, so a use never takes a port from the table's owner.
type Uses map[int32][]stored.PortClaim

// Add notes that claim leads to a port. Without a workload, it is Unowned.
func (u Uses) Add(port int32, claim stored.PortClaim) {
	if claim.Workload == "" {
		claim = stored.Unowned()
	}
	if InRange(port) && !slices.Contains(u[port], claim) {
		u[port] = append(u[port], claim)
	}
}

// AddSlice notes the ports of a slice that lists the DLX for a workload.
func (u Uses) AddSlice(slice *discoveryv1.EndpointSlice, workload types.UID) {
	if metav1.HasLabel(slice.ObjectMeta, corev1.IsHeadlessService) {
		return // It lists helpers, with the pods' own ports.
	}
	for _, port := range slice.Ports {
		service := slice.Labels[discoveryv1.LabelServiceName]
		u.Add(ptr.Deref(port.Port, 0), stored.NewClaim(workload, service, ptr.Deref(port.Name, ""), ""))
	}
}

// AddService notes the target ports of a Service that selects the DLX for a workload.
func (u Uses) AddService(service *corev1.Service, workload types.UID) {
	for _, port := range service.Spec.Ports {
		if routing.IsTCP(port) {
			u.Add(port.TargetPort.IntVal, stored.NewClaim(workload, service.Name, port.Name, ""))
		}
	}
}

// AddHelper notes the target ports of a helper.
func (u Uses) AddHelper(helper *corev1.Service, of stored.Helper) {
	for _, port := range helper.Spec.Ports {
		u.Add(port.TargetPort.IntVal, of.Claim(port.Name))
	}
}

// After returns the table to act on, when t is what is stored now and last is what was acted on before. A lost table
// changes nothing. Any other cannot take a port from an owner that still leads to it: the owner keeps the port, unless t
// gives it to another app, and then neither is served there. uses is called at most once.
func (t Table) After(last Table, uses func() Uses) Table {
	if t.Lost() && !last.Lost() {
		return last
	}
	taken := map[int32]stored.PortClaim{}
	for port, owner := range last.Claims {
		if t.Claims[port] != owner && owner != stored.Unowned() {
			taken[port] = owner
		}
	}
	if len(taken) == 0 {
		return t
	}
	current := uses()
	maps.DeleteFunc(taken, func(port int32, owner stored.PortClaim) bool { return !slices.Contains(current[port], owner) })
	next := t.without(func(port int32) bool { return taken[port] != stored.PortClaim{} })
	for port, owner := range taken {
		if rival, given := t.Claims[port]; !given || rival == stored.Unowned() {
			next.give(port, owner)
		}
	}
	return next
}

// Covering returns the table with an entry for each port that something leads to. A port that it lacks goes to the one
// Service port that leads there, if that has no other. Where two do, there is no telling which is forged, so the port is
// Unowned and each gets a new one.
func (t Table) Covering(uses Uses) Table {
	next := t.without(func(int32) bool { return false })
	for _, port := range slices.Sorted(maps.Keys(uses)) {
		switch _, taken := t.Claims[port]; {
		case taken:
		case !InMain(port) && slices.Contains(uses[port], stored.Unowned()):
			// It may be a port of the DLX's own, such as that of its metrics. No app gets it while something leads there.
		case len(uses[port]) == 1 && next.Port(uses[port][0]) == 0:
			next.give(port, uses[port][0])
		default:
			next.give(port, stored.Unowned())
		}
	}
	return next
}
