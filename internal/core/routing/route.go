package routing

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// A Position is a stage on a Service's way to the DLX.
type Position int

const (
	// PodsOnly is the Service as its owner wrote it.
	PodsOnly Position = iota
	// PodsAndProxy has the DLX's side in place, such as a slice or a header, and the Service unchanged.
	PodsAndProxy
	// ProxyOnly leads to the DLX alone.
	ProxyOnly
)

func (p Position) String() string { return [...]string{"pods only", "pods and proxy", "proxy only"}[p] }

// A Route is a Service and the objects that take part in its redirect. Without a Service, it is what is left of one.
type Route struct {
	Service *corev1.Service
	// Slices are Torpor's own.
	Slices []*discoveryv1.EndpointSlice
	// Ingresses are in front of the Service.
	Ingresses []*networkingv1.Ingress
}

// A Goal is where a route should lead.
type Goal struct {
	Position Position
	Routing  Name
	Workload types.UID
	// Ports gives the DLX port for the name of each TCP port of the Service, or for HOST/NUMBER if that is headless.
	Ports map[string]int32
	// NameHeader is the header that names an app on the shared port, and AppName its value.
	NameHeader, AppName string
	// Replicas are the DLX pods to lead to.
	Replicas []*model.Pod
	// Zones has the zone of each of those that is in one.
	Zones map[types.UID]string
	// Hosts take their place for a headless Service.
	Hosts []Host
}

// Objects returns the route's objects, the Service first.
func (r Route) Objects() []metav1.Object {
	var objects []metav1.Object
	if r.Service != nil {
		objects = append(objects, r.Service)
	}
	for _, slice := range r.Slices {
		objects = append(objects, slice)
	}
	for _, ingress := range r.Ingresses {
		objects = append(objects, ingress)
	}
	return objects
}

// Position returns how far the route is redirected, however damaged.
func (r Route) Position() Position {
	switch {
	case r.Service != nil && ServiceOwner(r.Service) != "":
		return ProxyOnly
	case len(r.Slices) > 0 || slices.ContainsFunc(r.Ingresses, func(i *networkingv1.Ingress) bool { return Owner(i) != "" }):
		return PodsAndProxy
	}
	return PodsOnly
}

// Routing returns the way by which the route is redirected, or "" if it is not.
func (r Route) Routing() Name {
	for _, way := range slices.Backward(Ways()) {
		if !equality.Semantic.DeepEqual(way.Restore(r), r) {
			return way.Traits().Name
		}
	}
	return ""
}

// original returns the route without the changes of any way.
func (r Route) original() Route {
	for _, way := range Ways() {
		r = way.Restore(r)
	}
	return r
}

// Owner returns the workload whose redirect annotation the object carries, or "".
func Owner(marked metav1.Object) types.UID {
	owner, _ := stored.RedirectOwner(marked) // Unreadable tells.
	return owner
}

// Unreadable returns an error if the object's redirect was written by a newer Torpor, and must be left alone.
func Unreadable(marked metav1.Object) error {
	_, err := stored.RedirectOwner(marked)
	return err
}

// DLXLabels returns the labels of the DLX's pods.
func DLXLabels() map[string]string { return map[string]string{"app": "scaler", "component": "dlx"} }

// CanRedirect reports whether connections to the Service's own address can be led to the DLX.
func CanRedirect(service *corev1.Service) bool {
	return !IsHeadless(service) && slices.ContainsFunc(service.Spec.Ports, IsTCP)
}

// IsTCP reports whether the DLX can serve the port.
func IsTCP(port corev1.ServicePort) bool { return port.Protocol == corev1.ProtocolTCP }

// ServiceOwner returns the workload for which the Service leads to the DLX alone, or "".
func ServiceOwner(service *corev1.Service) types.UID {
	return cmp.Or(Owner(service), types.UID(service.Spec.Selector[stored.RedirectKey]))
}

// Original returns the Service as its owner wants it: without Torpor's changes, and with all that the owner has written
// since. It returns service itself if Torpor has not changed it.
func Original(service *corev1.Service) *corev1.Service {
	return Route{Service: service}.original().Service
}
