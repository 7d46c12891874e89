package observe

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	netutils "k8s.io/utils/net"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/netpol"
	"github.com/torpor/torpor/internal/core/porttable"
	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file puts the cluster's NetworkPolicies together with its pods.

func egressKey(port int32) string { return "egress " + strconv.Itoa(int(port)) }

func (c *Cluster) indexPolicies() {
	c.Objects.Policies = index.New(index.Options[*netpol.Policy]{
		Keys: func(p *netpol.Policy) []string {
			keys := []string{namespaceKey(p.Namespace)}
			for _, port := range p.PortsElsewhere() {
				keys = append(keys, egressKey(port))
			}
			return keys
		},
		OnChange: onChange(c, func(p *netpol.Policy) {
			c.notifyNamespace(p.Namespace)
			if p.Namespace == c.first.Namespace || len(p.PortsElsewhere()) > 0 {
				c.Changes.Everything.ring()
			}
		}),
	})
}

func (c *Cluster) network() netpol.Cluster {
	return netpol.Cluster{
		Policies: func(namespace string) []*netpol.Policy {
			return sorted(c.Objects.Policies.Lookup(namespaceKey(namespace)))
		},
		NamespaceLabels: func(namespace string) labels.Labels { return c.namespaceLabels(namespace) },
	}
}

// namespaceLabels knows the name of a Namespace that it may not read.
func (c *Cluster) namespaceLabels(name string) labels.Set {
	if n := c.Objects.Namespaces.Get("", name); n != nil {
		return n.Labels
	}
	return labels.Set{corev1.LabelMetadataName: name}
}

func templateEnd(w *model.Workload) netpol.End {
	return netpol.End{Namespace: w.Namespace, Labels: labels.Set(w.PodLabels), Ports: w.Ports}
}

// policyFindings are what the policies have against the detour of an app's callers, as in risk.App.
type policyFindings struct {
	missing []stored.MissingPolicy
	blindTo string
}

// String names the first, or returns "".
func (f policyFindings) String() string {
	switch {
	case len(f.missing) > 0:
		return "networkpolicy/" + f.missing[0].Beside + " in " + f.missing[0].Namespace + " cuts Torpor's proxy off"
	case f.blindTo != "":
		return "networkpolicy/" + f.blindTo + " admits pods of other namespaces"
	}
	return ""
}

func (c *Cluster) findPolicies(a *app.App, services []Service, way routing.Name) (found policyFindings) {
	w, network, in := a.Workload, c.network(), c.Install()
	part := func(component string) netpol.End {
		return netpol.End{Namespace: in.Namespace,
			Labels: labels.Set{"app": "scaler", "component": component, "app.kubernetes.io/name": "torpor"}}
	}
	detour := netpol.Detour{App: templateEnd(w), DLX: part("dlx"), Autoscaler: part("autoscaler"),
		FirstPort: porttable.FirstPort, LastPort: porttable.LastPort}
	for _, r := range c.replicas() {
		if len(r.pod.IPs) > 0 {
			detour.DLX.Labels, detour.DLX.Ports = r.pod.Labels, r.pod.Ports
			detour.DLX.IP, _ = netip.ParseAddr(r.pod.IPs[0]) // The kubelet has given it.
		}
	}
	if way.Traits().SharedPort {
		detour.FirstPort, detour.LastPort = in.SharedPort, in.SharedPort
	}
	if probe := a.Settings.BusyProbe; probe.Exists() {
		detour.ProbePort = model.PortNumber(probe.Port, w.Ports)
	}
	detour.Callers = slices.Concat(network.Policies(w.Namespace), c.Objects.Policies.Lookup(egressKey(netpol.AnyPort)))
	for _, s := range services {
		service := s.Service
		if routing.IsHeadless(service) && !s.Redirects {
			continue
		}
		for _, port := range routing.TargetPorts(service, w) {
			// A chart may close a port of a headless Service to everyone, as it may any port that only its pods declare.
			if routing.IsHeadless(service) {
				detour.OtherPorts = append(detour.OtherPorts, port)
			} else {
				detour.Ports = append(detour.Ports, port)
			}
			detour.Callers = append(detour.Callers, c.Objects.Policies.Lookup(egressKey(port))...)
			if in.Scope() != metav1.NamespaceAll {
				found.blindTo = cmp.Or(found.blindTo, network.ByNamespace(detour.App, port))
			}
		}
	}
	for _, s := range c.ModelServicesOf(w) {
		detour.Ports = append(detour.Ports, model.PortNumber(s.Port(w).TargetPort, w.Ports))
	}
	slices.SortFunc(detour.Callers, func(a, b *netpol.Policy) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	detour.Callers = slices.Compact(detour.Callers)
	for _, r := range c.spareRanges(services) {
		if spare := detour; !way.Traits().SharedPort && len(found.missing) == 0 {
			spare.FirstPort, spare.LastPort = r.First, r.Last
			found.missing = network.Missing(spare)
		}
	}
	for i := range found.missing {
		found.missing[i].AllPorts = true
	}
	if len(found.missing) == 0 {
		found.missing = network.Missing(detour)
	}
	return found
}

// spareRanges returns those, other than the main one, in which some Services have a DLX port.
func (c *Cluster) spareRanges(services []Service) (used []porttable.Range) {
	table := c.Ports()
	for _, s := range services {
		for _, one := range s.ports() {
			port := table.Port(one.claim)
			for i, r := range porttable.Ranges() {
				if i > 0 && r.Has(port) && !slices.Contains(used, r) {
					used = append(used, r)
				}
			}
		}
	}
	return used
}

// A Verdict is what the NetworkPolicies say of a caller.
type Verdict int

const (
	// Allowed means that it could have dialled the app's pods itself.
	Allowed Verdict = iota
	// Denied is for a pod.
	Denied
	// Stranger is for an address that is denied, unless it turns out to be a pod's.
	Stranger
)

// Judge says whether a caller may dial a port of each of an app's pods, or of those that it would have.
func (c *Cluster) Judge(caller netip.Addr, a *app.App, port intstr.IntOrString) Verdict {
	w, network := a.Workload, c.network()
	from, refusal := netpol.End{IP: caller}, Stranger
	if pod := c.PodAt(caller); pod != nil {
		from.Namespace, from.Labels, refusal = pod.Namespace, pod.Labels, Denied
	}
	if len(network.Policies(from.Namespace))+len(network.Policies(w.Namespace)) == 0 ||
		slices.Contains(a.Settings.Accept, risk.NetworkPolicy) {
		return Allowed
	}
	var ends []netpol.End
	for _, pod := range c.Pods(w) {
		if at := slices.IndexFunc(pod.IPs, func(ip string) bool { return netutils.IsIPv6String(ip) == caller.Is6() }); at >= 0 &&
			pod.Live() {
			ip, _ := netip.ParseAddr(pod.IPs[at]) // The kubelet has given it.
			ends = append(ends, netpol.End{Namespace: pod.Namespace, Labels: pod.Labels, IP: ip, Ports: pod.Ports})
		}
	}
	if len(ends) == 0 {
		// Only a pod's egress can ask for the address, and the one beside its own stands for any in the pods' range.
		ends = append(ends, templateEnd(w))
		ends[0].IP = caller.Next()
	}
	for _, to := range ends {
		number := model.PortNumber(port, to.Ports)
		blind := refusal == Stranger && c.first.Scope() != metav1.NamespaceAll && network.ByNamespace(to, number) != ""
		if !blind && !network.Allows(from, to, number) {
			return refusal
		}
	}
	return Allowed
}
