package routing

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
)

// An Affinity is how an app's callers are each kept on one pod. Of two that apply, the higher does for both.
type Affinity int

const (
	// NoAffinity lets any pod take any caller.
	NoAffinity Affinity = iota
	// BySource goes by the address that a connection comes from.
	BySource
	// ByForwarded goes by the address that a proxy names in X-Forwarded-For, or else by the source.
	ByForwarded
)

// Affinity returns what the route's Service and Ingresses ask for.
func (r Route) Affinity() Affinity {
	switch {
	case asksForStickiness(r.Service.Annotations) ||
		slices.ContainsFunc(r.Ingresses, func(ingress *networkingv1.Ingress) bool { return asksForStickiness(ingress.Annotations) }):
		return ByForwarded
	case r.Service.Spec.SessionAffinity == corev1.ServiceAffinityClientIP:
		return BySource
	}
	return NoAffinity
}

// asksForStickiness knows the annotations of the common ingress controllers.
func asksForStickiness(annotations map[string]string) bool {
	for key, value := range annotations {
		switch value = strings.ToLower(strings.TrimSpace(value)); key {
		case "traefik.ingress.kubernetes.io/service.sticky.cookie", "traefik.ingress.kubernetes.io/service.sticky.cookie.name",
			"nginx.ingress.kubernetes.io/affinity", "nginx.ingress.kubernetes.io/upstream-hash-by",
			"nginx.org/sticky-cookie-services", "nginx.com/sticky-cookie-services",
			"haproxy.org/cookie-persistence", "haproxy-ingress.github.io/affinity", "ingress.kubernetes.io/affinity",
			"appgw.ingress.kubernetes.io/cookie-based-affinity":
			if value != "" && value != "false" {
				return true
			}
		case "alb.ingress.kubernetes.io/target-group-attributes", "service.beta.kubernetes.io/aws-load-balancer-target-group-attributes":
			if strings.Contains(strings.ReplaceAll(value, " ", ""), "stickiness.enabled=true") {
				return true
			}
		}
	}
	return false
}
