package risk

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

type localTraffic struct{}

func (localTraffic) Traits() Traits {
	return Traits{Name: "local-traffic", Acceptable: true, Meaning: "A Service has a `Local` traffic policy, so a node without a DLX pod would drop its callers"}
}

func (localTraffic) Find(app App) string {
	return app.firstService(func(spec corev1.ServiceSpec) bool {
		return spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal ||
			ptr.Deref(spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal
	}, "has a Local traffic policy, so a node without a DLX would drop its callers: first see that a DLX runs on each node that they come to, and that settle outlasts a load balancer's health checks")
}
