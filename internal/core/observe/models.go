package observe

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has the Services with torpor/models. Each leads to a DLX port of its own, for good. Its UID stands in for a
// workload's: in the port table, in its slice, and in the news of changes.

const everyModelsKey = "models"

func modelsInKey(namespace string) string    { return "models in " + namespace }
func modelsUIDKey(uid types.UID) string      { return "models " + string(uid) }
func modelKey(namespace, name string) string { return "model " + namespace + " " + name }

func asksForModels(service *corev1.Service) bool {
	leads, err := settings.LeadsToModels(service.ObjectMeta)
	return leads || err != nil
}

func modelServiceKeys(service *corev1.Service) []string {
	if !asksForModels(service) {
		return nil
	}
	return []string{everyModelsKey, modelsInKey(service.Namespace), modelsUIDKey(service.UID)}
}

func modelKeys(w *model.Workload) (keys []string) {
	for _, name := range settings.OwnModels(w.ObjectMeta) {
		keys = append(keys, modelKey(w.Namespace, name))
	}
	if len(keys) > 0 {
		keys = append(keys, modelsInKey(w.Namespace))
	}
	return keys
}

func (c *Cluster) notifyModels(service *corev1.Service) {
	if asksForModels(service) {
		c.notify(service.UID)
		for _, w := range c.lookup(modelsInKey(service.Namespace)) {
			c.notify(w.UID)
		}
	}
}

// A ModelService is a Service that asks to lead to the models of its namespace.
type ModelService struct{ *corev1.Service }

// Problem says why it cannot, or returns "".
func (s ModelService) Problem() string {
	switch _, err := settings.LeadsToModels(s.ObjectMeta); {
	case err != nil:
		return fmt.Sprintf("its %s cannot be read: %s", settings.ModelsKey, err)
	case len(s.Spec.Selector) > 0:
		return "it has " + settings.ModelsKey + ", and a selector too: remove the selector"
	case s.Spec.Type == corev1.ServiceTypeExternalName || !routing.CanRedirect(s.Service):
		return "it has " + settings.ModelsKey + ", which needs a cluster IP and a TCP port: give it both"
	}
	return ""
}

// Port returns its first TCP port, with the target that this has in a workload's pods. Servers differ in their ports, so a
// target that was left out, or a name that the pods lack, means their main one.
func (s ModelService) Port(w *model.Workload) corev1.ServicePort {
	port := s.Spec.Ports[slices.IndexFunc(s.Spec.Ports, routing.IsTCP)]
	number := model.PortNumber(port.TargetPort, w.Ports)
	declared := slices.ContainsFunc(w.Ports, func(own corev1.ContainerPort) bool { return own.ContainerPort == number })
	if main := w.MainPort(); main.IntVal != 0 && (number == 0 || number == port.Port && !declared) {
		port.TargetPort = main
	}
	return port
}

// ModelService returns the one with a UID, if there is one. It may have a Problem.
func (c *Cluster) ModelService(uid types.UID) (ModelService, bool) {
	for _, service := range c.Objects.Services.Lookup(modelsUIDKey(uid)) {
		return ModelService{service}, true
	}
	return ModelService{}, false
}

// ModelServices returns the UIDs of all.
func (c *Cluster) ModelServices() []types.UID { return uids(c.Objects.Services.Lookup(everyModelsKey)) }

// ModelServicesOf returns those that lead to a workload, by name.
func (c *Cluster) ModelServicesOf(w *model.Workload) (all []ModelService) {
	if len(settings.OwnModels(w.ObjectMeta)) == 0 {
		return nil
	}
	for _, service := range sorted(c.Objects.Services.Lookup(modelsInKey(w.Namespace))) {
		if s := (ModelService{service}); s.Problem() == "" {
			all = append(all, s)
		}
	}
	return all
}

// Models returns the apps of a namespace that serve any, by name.
func (c *Cluster) Models(namespace string) []*app.App {
	return c.readAll(c.lookup(modelsInKey(namespace)))
}

// Serving returns the apps that serve one model, by name.
func (c *Cluster) Serving(namespace, name string) []*app.App {
	return c.readAll(c.lookup(modelKey(namespace, name)))
}

func (c *Cluster) readAll(workloads []*model.Workload) (apps []*app.App) {
	for _, w := range eachOnce(workloads) {
		if a := c.Read(w); a.PartOf == "" && !w.Finished() {
			apps = append(apps, a)
		}
	}
	return apps
}

// ModelWrites returns those that are left until a Service leads to the DLX. It gets no slice before every DLX pod listens.
func (c *Cluster) ModelWrites(s ModelService) []routing.Write {
	replicas, number := c.replicas(), c.Ports().Port(stored.ModelsClaim(s.UID))
	route := routing.Route{Service: s.Service, Slices: sorted(c.Objects.Slices.Lookup(uidKey(s.UID)))}
	route.Slices = slices.DeleteFunc(route.Slices, func(slice *discoveryv1.EndpointSlice) bool { return slice.Namespace != s.Namespace })
	goal := routing.Goal{Routing: routing.Slice, Workload: s.UID, Ports: map[string]int32{}, Replicas: listed(replicas), Zones: c.zones()}
	for _, port := range s.Spec.Ports {
		goal.Ports[port.Name] = number
	}
	if seen := observe(route, goal, replicas); !seen.Allocated || !seen.Bound && len(route.Slices) == 0 {
		return nil
	}
	goal.Position = routing.PodsAndProxy
	return route.Writes(goal)
}
