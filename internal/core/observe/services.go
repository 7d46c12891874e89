package observe

import (
	"cmp"
	"path"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/porttable"
	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// A Service is one that selects an app's pods.
type Service struct {
	// Service is as its owner wrote it. One without a selector is given that of the pods that its endpoints list.
	*corev1.Service
	// Apps are those behind it, the leader first.
	Apps []*app.App
	// Redirects means that its callers can be led to the DLX.
	Redirects bool
	// Hosts are those of a headless one that redirects. TooManyHosts means that some are left out.
	Hosts        []routing.Host
	TooManyHosts bool

	current *corev1.Service
	// keepsPods means that its selector cannot be changed to take its pods out.
	keepsPods bool
}

// LedBy reports whether it falls to an app to redirect the Service, and to take its callers.
func (s Service) LedBy(a *app.App) bool {
	return s.Redirects && s.Apps[0].Workload.UID == a.Workload.UID
}

// operated reports whether an operator looks after the Service.
func (s Service) operated() bool {
	return s.keepsPods || metav1.GetControllerOfNoCopy(s.current) != nil ||
		slices.ContainsFunc(s.Apps, func(a *app.App) bool { return a.Workload.Kind.Operated() })
}

// routingOf returns an app's way, unless it gets a placeholder. An operator leaves only a slice of Torpor's alone.
func (c *Cluster) routingOf(a *app.App) routing.Name {
	switch given := a.Settings.Routing; {
	case given != "" && given != routing.Placeholder:
		return given
	case a.Workload.HasRoles():
		return routing.Slice
	}
	return c.Install().DefaultRouting()
}

// Services returns those that select an app's pods, by name.
func (c *Cluster) Services(a *app.App) []Service {
	var all []Service
	for _, current := range c.ServicesOf(a.Workload) {
		s := Service{Service: routing.Original(current), Apps: c.behind(current, a), Redirects: routing.CanRedirect(current),
			current: current}
		// CloudNativePG up to 1.28.1 deletes such a Service at any change, and its address with it.
		s.keepsPods = current.Annotations["cnpg.io/updateStrategy"] == "replace" || slices.ContainsFunc(s.Apps,
			func(a *app.App) bool { return slices.Contains(a.Workload.FixedSelectors, s.Name) })
		if len(s.Spec.Selector) == 0 {
			s.Service, s.keepsPods = s.DeepCopy(), true
			s.Spec.Selector = a.Workload.Selection(s.Service)
		}
		if len(s.Apps) > 1 {
			app.LeaderFirst(s.Apps, c.redirectOwner(current))
		}
		if routing.IsHeadless(current) {
			c.addHosts(&s)
		}
		all = append(all, s)
	}
	return all
}

// behind returns an app with the other known ones that a Service selects.
func (c *Cluster) behind(service *corev1.Service, own *app.App) []*app.App {
	apps := []*app.App{own}
	for _, w := range c.selected(service) {
		if w.UID == own.Workload.UID {
			continue
		}
		if a := c.Read(w); a.Known() {
			apps = append(apps, a)
		}
	}
	return apps
}

// besideOf returns the apps that are behind one of an app's Services.
func (c *Cluster) besideOf(a *app.App) (apps []*app.App) {
	for _, service := range c.ServicesOf(a.Workload) {
		apps = append(apps, c.behind(service, a)[1:]...)
	}
	return apps
}

func (c *Cluster) redirectOwner(service *corev1.Service) types.UID {
	owner := routing.ServiceOwner(service)
	for _, slice := range sorted(c.Objects.Slices.Lookup(ownerKey(service.Namespace, service.Name))) {
		owner = cmp.Or(owner, routing.Owner(slice))
	}
	return owner
}

func (c *Cluster) addHosts(s *Service) {
	if slices.ContainsFunc(s.Apps, func(a *app.App) bool {
		return slices.Contains(a.Settings.Accept, risk.Headless) || risk.HeadlessObstacle(s.Service, a.Workload) != ""
	}) {
		return
	}
	for i, a := range s.Apps {
		if i == 0 || !a.LeftOut() {
			s.Hosts = append(s.Hosts, routing.Hosts(s.Service, a.Workload, a.FullSize())...)
		}
	}
	s.Redirects, s.TooManyHosts, s.Hosts = true, len(s.Hosts) > routing.MostHosts, s.Hosts[:min(len(s.Hosts), routing.MostHosts)]
}

// Affinity returns how the app's callers must be kept on one pod each.
func (c *Cluster) Affinity(a *app.App) (affinity routing.Affinity) {
	w, sticky := a.Workload, a.Settings.Sticky
	if sticky != nil && *sticky {
		return routing.ByForwarded
	} else if sticky != nil {
		return routing.NoAffinity
	}
	for _, service := range c.ServicesOf(w) {
		if routing.CanRedirect(service) {
			affinity = max(affinity,
				routing.Route{Service: service, Ingresses: c.Objects.Ingresses.Lookup(ownerKey(w.Namespace, service.Name))}.Affinity())
		}
	}
	return affinity
}

// Claims returns the ports that an app needs of the DLX.
func (c *Cluster) Claims(a *app.App) []stored.PortClaim { return claimsOf(a, c.Services(a)) }

func claimsOf(a *app.App, services []Service) (claims []stored.PortClaim) {
	for _, s := range services {
		if s.LedBy(a) {
			for _, port := range s.ports() {
				claims = append(claims, port.claim)
			}
		}
	}
	return claims
}

// A namedClaim has the name by which a routing.Goal knows its port.
type namedClaim struct {
	name  string
	claim stored.PortClaim
}

func (s Service) ports() (all []namedClaim) {
	for _, host := range s.Hosts {
		for _, port := range host.Ports {
			number := strconv.Itoa(int(port))
			all = append(all, namedClaim{path.Join(host.Name, number), s.helperOf(host).Claim(number)})
		}
	}
	for _, port := range s.Spec.Ports {
		if routing.IsTCP(port) && !routing.IsHeadless(s.Service) {
			all = append(all, namedClaim{port.Name, stored.NewClaim(s.Apps[0].Workload.UID, s.Name, port.Name, "")})
		}
	}
	return all
}

func (s Service) helperOf(host routing.Host) stored.Helper {
	return stored.Helper{Workload: s.Apps[0].Workload.UID, Namespace: s.Namespace, Service: s.Name, Host: host.Name}
}

// The rest of this file keeps the helpers of headless Services. One outlasts its redirect, so that a caller that has cached its
// address is still served, and goes with its DLX ports.

func (c *Cluster) indexHelpers() {
	c.Objects.Helpers = index.New(index.Options[*corev1.Service]{
		OnChange: onChange(c, func(helper *corev1.Service) {
			of, _ := stored.ReadHelper(helper) // One that cannot be read concerns no app.
			for _, w := range c.lookup(uidKey(of.Workload)) {
				c.notifyWorkload(w)
			}
		}),
	})
}

// helpedHosts returns a headless Service's hosts with the addresses of their helpers, and the helpers that are to be written.
func (c *Cluster) helpedHosts(s Service, ports *Ports) (hosts []routing.Host, writes []*corev1.Service) {
	for _, host := range s.Hosts {
		of := s.helperOf(host)
		blank := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: c.first.Namespace, Name: routing.HelperName(of),
			OwnerReferences: c.Install().Owners()}}
		current := c.Objects.Helpers.Get(blank.Namespace, blank.Name)
		switch wanted, done := routing.Helper(cmp.Or(current, blank), of, host.Ports, ports.Port); {
		case done:
			host.IPs = current.Spec.ClusterIPs
		case !slices.ContainsFunc(wanted.Spec.Ports, func(port corev1.ServicePort) bool { return port.TargetPort.IntVal == 0 }):
			writes = append(writes, wanted)
		}
		hosts = append(hosts, host)
	}
	return hosts, writes
}

// SpareHelpers returns those that no longer own a port in a table.
func (c *Cluster) SpareHelpers(table porttable.Table) []*corev1.Service {
	return slices.DeleteFunc(c.Objects.Helpers.All(), func(helper *corev1.Service) bool {
		of, newer := stored.ReadHelper(helper)
		owned := func(port corev1.ServicePort) bool { return table.Port(of.Claim(port.Name)) != 0 }
		return newer != nil || slices.ContainsFunc(helper.Spec.Ports, owned)
	})
}
