package routing

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// This file says where an Ingress leads.

func backends(ingress *networkingv1.Ingress) (all []networkingv1.IngressServiceBackend) {
	add := func(backend networkingv1.IngressBackend) {
		all = append(all, ptr.Deref(backend.Service, networkingv1.IngressServiceBackend{}))
	}
	if ingress.Spec.DefaultBackend != nil {
		add(*ingress.Spec.DefaultBackend)
	}
	for _, rule := range ingress.Spec.Rules {
		if rule.HTTP != nil {
			for _, path := range rule.HTTP.Paths {
				add(path.Backend)
			}
		}
	}
	return all
}

// Backends returns the names of the Services behind an Ingress. A backend of another kind is "".
func Backends(ingress *networkingv1.Ingress) (names []string) {
	for _, backend := range backends(ingress) {
		if !slices.Contains(names, backend.Name) {
			names = append(names, backend.Name)
		}
	}
	return names
}

// IngressPorts returns the TCP ports of a Service that some Ingresses lead to.
func IngressPorts(service *corev1.Service, ingresses ...*networkingv1.Ingress) []corev1.ServicePort {
	var all []networkingv1.IngressServiceBackend
	for _, ingress := range ingresses {
		all = append(all, backends(ingress)...)
	}
	return slices.DeleteFunc(slices.Clone(service.Spec.Ports), func(port corev1.ServicePort) bool {
		return !IsTCP(port) || !slices.ContainsFunc(all, func(backend networkingv1.IngressServiceBackend) bool {
			wanted := backend.Port
			// ingress-nginx also takes the number for a targetPort.
			return backend.Name == service.Name && (wanted.Name != "" && wanted.Name == port.Name ||
				wanted.Number != 0 && (wanted.Number == port.Port || wanted.Number == port.TargetPort.IntVal))
		})
	})
}

// HasNumberedTarget reports whether a port gives its targetPort as a number, and not by name.
func HasNumberedTarget(port corev1.ServicePort) bool { return port.TargetPort.Type == intstr.Int }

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
