package routing

import (
	"slices"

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
