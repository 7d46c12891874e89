package addon

import (
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/core/model"
)

// This file reads the objects by which something calls a Service.

func callerKinds() []Kind {
	const admission, gateway = "admissionregistration.k8s.io", "gateway.networking.k8s.io"
	return []Kind{
		clusterScoped(admission, "v1", "mutatingwebhookconfigurations", readWebhooks),
		clusterScoped(admission, "v1", "validatingwebhookconfigurations", readWebhooks),
		clusterScoped("apiregistration.k8s.io", "v1", "apiservices", readAPIService),
		clusterScoped(networkingv1.GroupName, "v1", "ingressclasses", readIngressClass),
		namespaced(gateway, "v1", "httproutes", readGatewayRoute),
		namespaced(gateway, "v1", "grpcroutes", readGatewayRoute),
		namespaced("traefik.io", "v1alpha1", "ingressroutes", readRoutes(model.Traefik)),
		namespaced("traefik.io", "v1alpha1", "ingressroutetcps", readRoutes(model.Traefik)),
		namespaced("traefik.containo.us", "v1alpha1", "ingressroutes", readRoutes(model.Traefik)),
		namespaced("projectcontour.io", "v1", "httpproxies", readRoutes(model.Contour)),
		namespaced("k8s.nginx.org", "v1", "virtualservers", readUpstreams),
		namespaced("k8s.nginx.org", "v1", "virtualserverroutes", readUpstreams),
		namespaced("k8s.nginx.org", "v1", "transportservers", readUpstreams),
		namespaced("route.openshift.io", "v1", "routes", readOpenShiftRoute),
		namespaced("elbv2.k8s.aws", "v1beta1", "targetgroupbindings", readTargetGroupBinding),
	}
}

type reference struct{ Namespace, Name string }

func (o *Object) route(readers []model.Reader, to ...reference) {
	o.Role, o.Readers = Route, readers
	for _, service := range to {
		o.leadTo(service.Namespace, service.Name)
	}
}

func readWebhooks(raw struct {
	Webhooks []struct{ ClientConfig struct{ Service reference } }
}, o *Object) {
	o.Role = Hook
	for _, webhook := range raw.Webhooks {
		o.leadTo(webhook.ClientConfig.Service.Namespace, webhook.ClientConfig.Service.Name)
	}
}

func readAPIService(raw withSpec[struct{ Service reference }], o *Object) {
	o.Role = Hook
	o.leadTo(raw.Spec.Service.Namespace, raw.Spec.Service.Name)
}

func readIngressClass(class networkingv1.IngressClass, o *Object) {
	o.Role, o.Default = Class, class.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true"
	for prefix, reader := range map[string]model.Reader{
		"traefik.io/": model.Traefik, "projectcontour.io/": model.Contour, "nginx.org/": model.F5,
		"k8s.io/ingress-nginx": model.IngressNginx,
	} {
		if strings.HasPrefix(class.Spec.Controller, prefix) {
			o.Readers = []model.Reader{reader}
		}
	}
}

func readGatewayRoute(raw withSpec[struct {
	Rules []struct{ BackendRefs []reference }
}], o *Object) {
	for _, rule := range raw.Spec.Rules {
		o.route([]model.Reader{model.Traefik, model.Contour}, rule.BackendRefs...)
	}
}

type services struct{ Services []reference }

type routes = withSpec[struct {
	Routes   []services
	TCPProxy services
}]

func readRoutes(reader model.Reader) func(routes, *Object) {
	return func(raw routes, o *Object) {
		for _, one := range append(raw.Spec.Routes, raw.Spec.TCPProxy) {
			o.route([]model.Reader{reader}, one.Services...)
		}
	}
}

type upstream struct {
	Service      string
	UseClusterIP bool `json:"use-cluster-ip"`
}

func readUpstreams(raw withSpec[struct{ Upstreams []upstream }], o *Object) {
	for _, one := range raw.Spec.Upstreams {
		if !one.UseClusterIP {
			o.route([]model.Reader{model.F5}, reference{Name: one.Service})
		}
	}
}

func readOpenShiftRoute(raw withSpec[struct {
	To                reference
	AlternateBackends []reference
	Port              struct{ TargetPort intstr.IntOrString }
}], o *Object) {
	o.route([]model.Reader{model.OpenShift}, append(raw.Spec.AlternateBackends, raw.Spec.To)...)
	o.NumberedPort = raw.Spec.Port.TargetPort.IntValue() != 0
}

// The controller makes a binding for each Ingress and each Service that it serves. One for instances uses a node port.
func readTargetGroupBinding(raw withSpec[struct {
	TargetType string
	ServiceRef reference
}], o *Object) {
	if raw.Spec.TargetType == "ip" {
		o.route([]model.Reader{model.AWS}, raw.Spec.ServiceRef)
	}
}
