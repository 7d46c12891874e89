package cache

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/risk"
	"github.com/torpor/torpor/internal/routing"
	"github.com/torpor/torpor/internal/stored"
)

// A Snapshot is an app's observation, with the objects behind each of its routes.
type Snapshot struct {
	lifecycle.Observation
	// Objects and Goals have one entry for each of the observation's Routes. A goal lacks only its position.
	Objects []routing.Route
	Goals   []routing.Goal
	// Unreadable is set if a newer Torpor wrote a part of the app, which must then be left alone.
	Unreadable error
}

// Snapshot observes an app. refusal, if not empty, says why the server has refused to redirect it.
func (c *Cache) Snapshot(a *app.App, refusal string) *Snapshot {
	w, in, replicas, ports := a.Workload, c.Install(), c.replicas(), c.Ports()
	services, group := c.selecting(w.Namespace, w.PodLabels), c.GroupOf(a)
	around := c.surroundings(w, services)
	around.HasOtherWaker = len(a.Settings.Awake) > 0 || c.canWake(group)
	s := &Snapshot{Unreadable: cmp.Or(a.Unreadable, ports.Unreadable, in.Unreadable), Observation: lifecycle.Observation{
		Install: in.Namespace, Settle: in.Settle.Duration, Workload: w, Record: a.Record, Settings: a.Settings,
		Enrolled: a.Settings.Enabled && !in.Restoring && !w.Finished() && w.DeletionTimestamp == nil,
		Risks:    risk.Find(around, a.Settings.Accept), MinSize: c.minSize(w), Pods: c.Pods(w),
		Group: c.observeGroup(group, a, replicas), HasAffinity: c.Affinity(a) != routing.NoAffinity,
		PastHours: slices.ContainsFunc(append([]*app.App{a}, group.Apps...), func(member *app.App) bool {
			return lifecycle.PastHours(member.Settings, member.Record, time.Now())
		}),
	}}
	if slices.ContainsFunc(s.Pods, (*model.Pod).HasCrashed) {
		s.Neighbours = slices.DeleteFunc(c.pods.Lookup(namespaceKey(w.Namespace)), w.Runs)
	}
	for _, r := range replicas {
		s.Replicas = append(s.Replicas, r.about(w.UID))
	}
	for _, service := range services {
		s.Unreadable = cmp.Or(s.Unreadable, routing.Unreadable(service))
		s.Headless = s.Headless || service.Spec.ClusterIP == corev1.ClusterIPNone
		if routing.CanRedirect(service) && c.mayTouch(w.UID, routing.ServiceOwner(service)) {
			s.Objects = append(s.Objects, c.route(w.UID, service))
		}
	}
	way, problem := routing.Choose(cmp.Or(a.Settings.Routing, in.DefaultRouting()), routing.Site{
		Routes: s.Objects, LocalDLX: w.Namespace == in.Namespace, Refused: refusal != "",
	})
	s.CannotRedirect = cmp.Or(problem, refusal)
	for _, objects := range s.Objects {
		goal := routing.Goal{Routing: way.For(objects), Workload: w.UID, Ports: map[string]int32{}, Replicas: listed(replicas)}
		if a.Settings.Invalid != "" {
			// The setting that cannot be read may be the routing, so a redirect stays as it is.
			goal.Routing = cmp.Or(objects.Routing(), way).For(objects)
		}
		for _, port := range objects.Service.Spec.Ports {
			if goal.Routing.Traits().SharedPort {
				goal.Ports[port.Name], goal.NameHeader, goal.AppName = in.SharedPort, in.NameHeader, c.ShortName(w)
			} else if routing.IsTCP(port) {
				goal.Ports[port.Name] = ports.Port(stored.PortClaim{Workload: w.UID, Service: objects.Service.Name, Port: port.Name})
			}
		}
		s.Goals, s.Routes = append(s.Goals, goal), append(s.Routes, observe(objects, goal, replicas))
	}
	for _, objects := range c.Leftovers(w.UID, s.Objects) {
		s.Objects, s.Goals = append(s.Objects, objects), append(s.Goals, routing.Goal{})
		s.Routes = append(s.Routes, lifecycle.Route{Position: objects.Position()})
	}
	return s
}

func observe(objects routing.Route, goal routing.Goal, replicas []replica) lifecycle.Route {
	goal.Position = objects.Position()
	seen := lifecycle.Route{
		Service: objects.Service.Name, Routing: goal.Routing, Position: goal.Position, Wanted: true,
		PublishesUnready: objects.Service.Spec.PublishNotReadyAddresses, Allocated: true, Bound: true,
	}
	for _, port := range goal.Ports {
		seen.Allocated = seen.Allocated && port != 0
		seen.Bound = seen.Bound && port != 0 && !slices.ContainsFunc(replicas, func(r replica) bool {
			if r.foreign() {
				return r.pod.Serving() && !goal.Routing.Traits().SharedPort
			}
			return r.pod.Serving() && (r.report == nil || !r.report.Listens(port))
		})
	}
	writes := objects.Writes(goal)
	seen.Current = len(writes) == 0
	seen.Intact = !slices.ContainsFunc(writes, func(w routing.Write) bool { return !w.OnlyAddresses() })
	return seen
}

// mayTouch reports whether an object that is marked for owner is free for the workload: a redirect outlives a workload
// that is deleted and made again, and the new one takes it over.
func (c *Cache) mayTouch(workload, owner types.UID) bool {
	return owner == "" || owner == workload || len(c.lookup(uidKey(owner))) == 0
}

func (c *Cache) route(workload types.UID, service *corev1.Service) routing.Route {
	key := ownerKey(service.Namespace, service.Name)
	return routing.Route{
		Service: service,
		Slices: slices.DeleteFunc(sorted(c.slices.Lookup(key)), func(slice *discoveryv1.EndpointSlice) bool {
			return !c.mayTouch(workload, routing.Owner(slice))
		}),
		Ingresses: slices.DeleteFunc(sorted(c.ingresses.Lookup(key)), func(ingress *networkingv1.Ingress) bool {
			return !c.mayTouch(workload, routing.Owner(ingress))
		}),
	}
}

// Leftovers returns the objects that carry a workload's redirect and are not a part of routes, Services first.
func (c *Cache) Leftovers(workload types.UID, routes []routing.Route) []routing.Route {
	used := map[types.UID]bool{}
	for _, r := range routes {
		for _, member := range r.Objects() {
			used[member.GetUID()] = true
		}
	}
	var left []routing.Route
	add := func(member metav1.Object, r routing.Route) {
		if !used[member.GetUID()] {
			left = append(left, r)
		}
	}
	for _, service := range sorted(c.services.Lookup(uidKey(workload))) {
		add(service, routing.Route{Service: service})
	}
	for _, slice := range sorted(c.slices.Lookup(uidKey(workload))) {
		add(slice, routing.Route{Slices: []*discoveryv1.EndpointSlice{slice}})
	}
	for _, ingress := range sorted(c.ingresses.Lookup(uidKey(workload))) {
		add(ingress, routing.Route{Ingresses: []*networkingv1.Ingress{ingress}})
	}
	return left
}
