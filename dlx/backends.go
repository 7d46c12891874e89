package dlx

import (
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/dlx/internal/probe"
	"github.com/torpor/torpor/internal/model"
)

// addBackends says in a view where each port leads: to the pods that are Ready, or pass their probes already. It takes
// every address from a pod of an app behind the Service, so no annotation or header can name another host.
func addBackends(view *gate.View, servicePorts map[gate.ServicePort]*servicePort, pods []*model.Pod, verdict func(types.UID) probe.Verdict) {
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
		if served && !slices.ContainsFunc(pods, func(pod *model.Pod) bool { return p.portOf(pod) != 0 }) {
			view.Closed[key] = true
		}
	}
}

// addMembers says in a view which pods are behind the app's headless Services, in whatever state they are.
func addMembers(view *gate.View, servicePorts map[gate.ServicePort]*servicePort, pods []*model.Pod) {
	for key, p := range servicePorts {
		for _, pod := range pods {
			ips := addresses(pod)
			if p.host == nil || len(ips) == 0 || !p.selects(pod) {
				continue
			}
			if view.Members == nil {
				view.Members, view.Running = map[netip.Addr]bool{}, map[gate.ServicePort][]netip.AddrPort{}
			}
			for _, ip := range ips {
				view.Members[ip] = true
			}
			view.Running[key] = append(view.Running[key], netip.AddrPortFrom(ips[0], p.portOf(pod)))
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
