package dlx

import (
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/dlx/internal/probe"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// worthProbing returns the pods that may take callers before they are Ready: all, until one is. After that, a sticky
// app's pod that has taken some must keep them.
func worthProbing(pods []*model.Pod, affinity routing.Affinity, verdict func(types.UID) probe.Verdict) []*model.Pod {
	if !slices.ContainsFunc(pods, (*model.Pod).Serving) {
		return pods
	}
	return slices.DeleteFunc(slices.Clone(pods), func(pod *model.Pod) bool {
		return affinity == routing.NoAffinity || pod.Ready || !pod.Live() || verdict(pod.UID) == probe.NotReady
	})
}

// addBackends says in a view where each port leads: to the pods that are Ready, or pass their probes already. It takes
// every address from a pod of an app behind the Service, so no annotation or header can name another host.
func addBackends(view *gate.View, servicePorts map[gate.ServicePort]*servicePort, pods []*model.Pod,
	verdict func(types.UID) probe.Verdict) {
	view.Backends, view.Closed = map[gate.ServicePort][]netip.AddrPort{}, map[gate.ServicePort]bool{}
	for _, pod := range pods {
		early := verdict(pod.UID)
		if len(pod.IPs) == 0 || !pod.Ready && early == probe.NotReady {
			continue
		}
		ip, err := netip.ParseAddr(pod.IPs[0])
		if err != nil {
			continue
		}
		if !pod.Ready {
			view.Unconfirmed = append(view.Unconfirmed, ip)
		}
		if !pod.Ready && early == probe.ReadyForHTTP {
			view.HTTPOnly = append(view.HTTPOnly, ip)
		}
		if pod.Unprobed {
			view.Unprobed = append(view.Unprobed, ip)
		}
		for key, p := range servicePorts {
			if port := p.portOf(pod); port != 0 {
				view.Backends[key] = append(view.Backends[key], netip.AddrPortFrom(ip, port))
			}
		}
	}
	for key, p := range servicePorts {
		served := slices.ContainsFunc(pods, func(pod *model.Pod) bool { return pod.Serving() && p.selects(pod) })
		if (served || p.pastLastPod(pods)) && !slices.ContainsFunc(pods, func(pod *model.Pod) bool { return p.portOf(pod) != 0 }) {
			view.Closed[key] = true
		}
		// Only a start is waited for. Otherwise the Service means what it says.
		if r := view.Record; p.publishesUnready() && len(view.Backends[key]) == 0 && r != nil &&
			r.Phase() == stored.PhaseDrowsy && !r.Starting() {
			view.Backends[key] = p.running(pods)
		}
	}
}

// pastLastPod reports whether the port asks for one pod of a StatefulSet, and cannot mean one that is still to come.
func (p *servicePort) pastLastPod(pods []*model.Pod) bool {
	if !model.HasOrdinal(p.service.Spec.Selector) || len(p.apps) != 1 {
		return false
	}
	w := p.apps[0].Workload
	return w.Size > 0 && model.Count(pods, w.Runs) >= w.Size && !slices.ContainsFunc(pods, p.selects)
}

func (p *servicePort) publishesUnready() bool {
	return p.host == nil && p.service.Spec.PublishNotReadyAddresses
}

// running returns where the port leads among pods, ready or not.
func (p *servicePort) running(pods []*model.Pod) (backends []netip.AddrPort) {
	for _, pod := range pods {
		if ips := addresses(pod); len(ips) > 0 && p.selects(pod) {
			backends = append(backends, netip.AddrPortFrom(ips[0], p.portOf(pod)))
		}
	}
	return backends
}

// addMembers says in a view which pods are behind the Services through which the app's pods meet, in whatever state they are.
func addMembers(view *gate.View, servicePorts map[gate.ServicePort]*servicePort, pods []*model.Pod) {
	for key, p := range servicePorts {
		if p.host == nil && !p.publishesUnready() {
			continue
		}
		if view.Members == nil {
			view.Members, view.Headless = map[netip.Addr]bool{}, map[gate.ServicePort]bool{}
			view.Running = map[gate.ServicePort][]netip.AddrPort{}
		}
		view.Headless[key] = p.host != nil
		for _, pod := range pods {
			ips := addresses(pod)
			if len(ips) == 0 || p.host != nil && !p.selects(pod) {
				continue
			}
			for _, ip := range ips {
				view.Members[ip] = true
			}
		}
		if running := p.running(pods); len(running) > 0 {
			view.Running[key] = running
		}
	}
}

// addresses returns those by which a pod is known as a caller. Callers from outside can appear under a node's address,
// and an ended pod's is given to another.
func addresses(pod *model.Pod) (ips []netip.Addr) {
	for _, text := range pod.IPs {
		if ip, err := netip.ParseAddr(text); err == nil && !pod.HostNetwork && !pod.Ended {
			ips = append(ips, ip)
		}
	}
	return ips
}

func (p *servicePort) selects(pod *model.Pod) bool {
	return labels.SelectorFromValidatedSet(p.service.Spec.Selector).Matches(pod.Labels) && (p.host == nil || p.host.Has(pod))
}

// portOf returns the port of a pod that the port leads to, or 0.
func (p *servicePort) portOf(pod *model.Pod) uint16 {
	port := model.PortNumber(p.port.TargetPort, pod.Ports)
	if port < 1 || port > 65535 || !p.selects(pod) {
		return 0
	}
	return uint16(port)
}
