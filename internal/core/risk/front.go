package risk

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/torpor/torpor/internal/core/addon"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
)

// This file finds the programs that send callers straight to the endpoints of an app's Services.

// A front is an object that has a reader do so.
type front struct {
	object  string
	reader  model.Reader
	service *corev1.Service
	// bySlice means that the DLX is listed in Torpor's own EndpointSlices, and in nothing else.
	bySlice bool
	// numberedPort means that the object names the pods' port by its number.
	numberedPort bool
}

func (f front) String() string { return f.object + " is served by " + string(f.reader) }

// useSelector is the way out of all that only slice routing causes.
const useSelector = "install Torpor in the app's namespace, for selector routing"

func (a App) bySlice(service *corev1.Service) bool {
	return routing.IsHeadless(service) && !slices.Contains(a.LeftAlone, service.Name) || routing.CanRedirect(service) && !a.Routing.Traits().SelectsDLXPods
}

func (a App) fronts() (all []front) {
	for _, service := range a.Services {
		add := func(object string, numberedPort bool, readers []model.Reader) {
			for _, reader := range readers {
				all = append(all, front{object, reader, service, a.bySlice(service), numberedPort})
			}
		}
		for _, ingress := range a.Ingresses {
			if slices.Contains(routing.Backends(ingress), service.Name) && !dialsClusterIP(ingress, service) {
				add("ingress/"+ingress.Name, false, a.readersOf(ingress))
			}
		}
		for _, route := range a.addons(addon.Route) {
			if slices.Contains(route.Services, types.NamespacedName{Namespace: service.Namespace, Name: service.Name}) {
				add(route.String(), route.NumberedPort, route.Readers)
			}
		}
	}
	return all
}

// dialsClusterIP reports whether an Ingress's controller is told to leave the choice of endpoint to the Service.
func dialsClusterIP(ingress *networkingv1.Ingress, service *corev1.Service) bool {
	return slices.Contains([]string{
		ingress.Annotations["nginx.ingress.kubernetes.io/service-upstream"], ingress.Annotations["nginx.org/use-cluster-ip"],
		service.Annotations["traefik.ingress.kubernetes.io/service.nativelb"],
	}, "true")
}

// readersOf goes by an Ingress's class. Without one that the cluster knows, any controller that runs may serve it.
func (a App) readersOf(ingress *networkingv1.Ingress) (readers []model.Reader) {
	name := cmp.Or(ptr.Deref(ingress.Spec.IngressClassName, ""), ingress.Annotations["kubernetes.io/ingress.class"])
	for _, class := range a.addons(addon.Class) {
		if class.Name == name || name == "" && class.Default {
			return class.Readers
		}
	}
	for _, program := range a.Programs {
		// The AWS controller's own objects say what it serves.
		if program.Reader != model.AWS && program.Reader != model.KubeDNS {
			readers = append(readers, program.Reader)
		}
	}
	return readers
}
