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
// every address from a pod of the workload, so no annotation or header can name another host.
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
	if !slices.ContainsFunc(pods, (*model.Pod).Serving) {
		return
	}
	for key, p := range servicePorts {
		if !slices.ContainsFunc(pods, func(pod *model.Pod) bool { return p.portOf(pod) != 0 }) {
			view.Closed[key] = true
		}
	}
}

// portOf returns the port of a pod that the port leads to, or 0.
func (p *servicePort) portOf(pod *model.Pod) uint16 {
	port := model.PortNumber(p.port.TargetPort, pod.Ports)
	if port < 1 || port > 65535 || !labels.SelectorFromValidatedSet(p.service.Spec.Selector).Matches(pod.Labels) {
		return 0
	}
	return uint16(port)
}
