package cluster

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/install"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/route"
)

// A Survey is an app's observation, with the objects behind each of its routes.
type Survey struct {
	lifecycle.Observation
	// Objects and Goals have one entry for each of the observation's Routes. A goal lacks only its position.
	Objects []route.Route
	Goals   []route.Goal
	// Unreadable is set if a newer Torpor wrote a part of the app, which must then be left alone.
	Unreadable error
}

// Survey observes an app. refusal, if not empty, says why the server has refused to redirect it.
func (c *Cache) Survey(a *App, refusal string) *Survey {
	w, in, replicas, ports := a.Workload, c.Install(), c.replicas(), c.Ports()
	services, group := c.selecting(w.Namespace, w.PodLabels), c.GroupOf(a)
	around := c.surroundings(w, services)
	around.Woken = len(a.Settings.Awake) > 0 || c.canWake(group)
	s := &Survey{Unreadable: cmp.Or(a.Unreadable, ports.Unreadable, in.Unreadable), Observation: lifecycle.Observation{
		Install: in.Namespace, Settle: in.Settle.Duration, Workload: w, Record: a.Record, Settings: a.Settings,
		Enrolled: a.Settings.Enabled && !in.Released && !w.Finished() && w.DeletionTimestamp == nil,
		Risks:    app.Risks(w, around, a.Settings.Accept), MinSize: c.minSize(w), Pods: c.Pods(w),
		Group: c.observeGroup(group, a, replicas),
	}}
	for _, r := range replicas {
		s.Replicas = append(s.Replicas, r.about(w.UID))
	}
	for _, service := range services {
		s.Unreadable = cmp.Or(s.Unreadable, route.Unreadable(service))
		if app.CanRedirect(service) && c.mayTouch(w.UID, route.ServiceOwner(service)) {
			s.Objects = append(s.Objects, c.route(w.UID, service))
		}
	}
	routing := s.chooseRouting(in, refusal)
	for _, objects := range s.Objects {
		goal := route.Goal{Routing: routing, Workload: w.UID, Ports: map[string]int32{}, Replicas: listed(replicas)}
		if a.Settings.Fault != "" {
			goal.Routing = cmp.Or(objects.Routing(), routing)
		}
		if goal.Routing == app.Header && !objects.CanTakeHeader() {
			goal.Routing = app.Selector
		}
		for _, port := range objects.Service.Spec.Ports {
			if goal.Routing == app.Header {
				goal.Ports[port.Name], goal.Snippet = in.SharedPort, route.Snippet(in.NameHeader, c.ShortName(w))
			} else if app.IsTCP(port) {
				goal.Ports[port.Name] = ports.Port(route.Claim{Workload: w.UID, Service: objects.Service.Name, Port: port.Name})
			}
		}
		s.Goals, s.Routes = append(s.Goals, goal), append(s.Routes, observe(objects, goal, replicas))
	}
	for _, objects := range c.Leftovers(w.UID, s.Objects) {
		s.Objects, s.Goals = append(s.Objects, objects), append(s.Goals, route.Goal{})
		s.Routes = append(s.Routes, lifecycle.Route{Position: objects.Position()})
	}
	return s
}

// chooseRouting falls back to a routing that works when the chosen one cannot, so that a sleeping app still wakes.
func (s *Survey) chooseRouting(in *install.Install, refusal string) app.Routing {
	routing := cmp.Or(s.Settings.Routing, in.DefaultRouting())
	s.Fault = refusal
	switch {
	case routing != app.Slice && s.Workload.Namespace != in.Namespace:
		s.Fault = app.RoutingKey + " is " + string(routing) + ", which needs a DLX in the app's own namespace: give slice, or install Torpor there"
		return app.Slice
	case routing == app.Header && !slices.ContainsFunc(s.Objects, route.Route.CanTakeHeader):
		s.Fault = app.RoutingKey + " is header, which needs a one-port Service with an Ingress of its own: add those, or give selector"
		return app.Selector
	case routing == app.Header && refusal != "":
		return app.Selector
	}
	return routing
}

func observe(objects route.Route, goal route.Goal, replicas []replica) lifecycle.Route {
	goal.Position = objects.Position()
	seen := lifecycle.Route{
		Service: objects.Service.Name, Routing: goal.Routing, Position: goal.Position, Wanted: true,
		Eager: objects.Service.Spec.PublishNotReadyAddresses, Allocated: true, Bound: true,
	}
	for _, port := range goal.Ports {
		seen.Allocated = seen.Allocated && port != 0
		seen.Bound = seen.Bound && port != 0 && !slices.ContainsFunc(replicas, func(r replica) bool {
			if r.foreign() {
				return r.pod.Serving() && goal.Routing != app.Header
			}
			return r.pod.Serving() && (r.report == nil || !r.report.Listens(port))
		})
	}
	writes := objects.Writes(goal)
	seen.Current = len(writes) == 0
	seen.Intact = !slices.ContainsFunc(writes, func(w route.Write) bool { return !w.OnlyAddresses() })
	return seen
}

// mayTouch reports whether an object that is marked for owner is free for the workload: a redirect outlives a workload
// that is deleted and made again, and the new one takes it over.
func (c *Cache) mayTouch(workload, owner types.UID) bool {
	return owner == "" || owner == workload || len(c.lookup(uidKey(owner))) == 0
}

func (c *Cache) route(workload types.UID, service *corev1.Service) route.Route {
	key := ownerKey(service.Namespace, service.Name)
	return route.Route{
		Service: service,
		Slices: slices.DeleteFunc(sorted(c.slices.Lookup(key)), func(slice *discoveryv1.EndpointSlice) bool {
			return !c.mayTouch(workload, route.Owner(slice))
		}),
		Ingresses: slices.DeleteFunc(sorted(c.ingresses.Lookup(key)), func(ingress *networkingv1.Ingress) bool {
			return !c.mayTouch(workload, route.Owner(ingress))
		}),
	}
}

// Leftovers returns the objects that carry a workload's redirect and are not a part of routes, Services first.
func (c *Cache) Leftovers(workload types.UID, routes []route.Route) []route.Route {
	used := map[types.UID]bool{}
	for _, r := range routes {
		for _, member := range Members(r) {
			used[member.GetUID()] = true
		}
	}
	var left []route.Route
	add := func(member metav1.Object, r route.Route) {
		if !used[member.GetUID()] {
			left = append(left, r)
		}
	}
	for _, service := range sorted(c.services.Lookup(uidKey(workload))) {
		add(service, route.Route{Service: service})
	}
	for _, slice := range sorted(c.slices.Lookup(uidKey(workload))) {
		add(slice, route.Route{Slices: []*discoveryv1.EndpointSlice{slice}})
	}
	for _, ingress := range sorted(c.ingresses.Lookup(uidKey(workload))) {
		add(ingress, route.Route{Ingresses: []*networkingv1.Ingress{ingress}})
	}
	return left
}

// Members returns the objects of a route.
func Members(r route.Route) []metav1.Object {
	var members []metav1.Object
	if r.Service != nil {
		members = append(members, r.Service)
	}
	for _, slice := range r.Slices {
		members = append(members, slice)
	}
	for _, ingress := range r.Ingresses {
		members = append(members, ingress)
	}
	return members
}
