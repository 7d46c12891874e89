package risk

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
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
	return routing.IsHeadless(service) && !slices.Contains(a.LeftAlone, service.Name) ||
		routing.CanRedirect(service) && !a.Routing.Traits().SelectsDLXPods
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

type oldProxy struct{}

func (oldProxy) Traits() Traits {
	return Traits{Name: "old-proxy", Acceptable: true, Meaning: "Its ingress controller reads no EndpointSlices"}
}

func (oldProxy) Find(app App) string {
	firstWithSlices := map[model.Reader]*version.Version{
		model.Traefik: version.MajorMinor(3, 1), model.Contour: version.MajorMinor(1, 29), model.AWS: version.MajorMinor(2, 14),
	}
	for _, f := range app.fronts() {
		for _, program := range app.Programs {
			if first := firstWithSlices[f.reader]; f.bySlice && first != nil && program.Reader == f.reader &&
				program.Version != nil && program.Version.LessThan(first) {
				return fmt.Sprintf("%s, whose version %s reads no EndpointSlices and would not find Torpor's proxy: "+
					"upgrade it to %s, or %s", f, program.Version, first, useSelector)
			}
		}
	}
	return ""
}

type targetPort struct{}

func (targetPort) Traits() Traits {
	return Traits{Name: "target-port", Acceptable: true, Meaning: "Its ingress controller insists on the pods' own port"}
}

func (targetPort) Find(app App) string {
	for _, f := range app.fronts() {
		switch used := routing.IngressPorts(f.service, app.Ingresses...); {
		case routing.IsHeadless(f.service): // Its helpers have the pods' ports.
		case f.numberedPort:
			return f.String() + ", and names a port by its number, which Torpor's proxy does not have: " +
				"give it the name of the Service's port"
		case f.bySlice && f.reader == model.F5:
			return f.String() + ", which discards an endpoint that is not on the targetPort: set its use-cluster-ip, or " + useSelector
		case f.bySlice && f.reader == model.IngressNginx && len(used) > 1 && slices.ContainsFunc(used, routing.HasNumberedTarget):
			return f.String() + ", which would dial Torpor's proxy on the pods' own ports too: " +
				"give the targetPorts of service/" + f.service.Name + " by name"
		}
	}
	return ""
}
