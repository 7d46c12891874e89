package risk

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/core/routing"
)

type udp struct{}

func (udp) Traits() Traits {
	return Traits{Name: "udp", Acceptable: true, Meaning: "A Service has a port that is not TCP, which the DLX does not serve"}
}

func (udp) Find(app App) string {
	if w := app.Workload; w.Kind.Operated() {
		// There the operator's pods gossip among themselves.
		app.Services = slices.DeleteFunc(slices.Clone(app.Services), func(service *corev1.Service) bool { return service.Name == w.Names.Subdomain })
	}
	return app.firstService(func(spec corev1.ServiceSpec) bool {
		return slices.ContainsFunc(spec.Ports, func(port corev1.ServicePort) bool { return !routing.IsTCP(port) })
	}, "has a port that is not TCP, which the DLX neither serves nor wakes for")
}
