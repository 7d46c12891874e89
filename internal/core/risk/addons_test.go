package risk

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/torpor/torpor/internal/core/addon"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
)

// addonObject reads an object that is written as RESOURCE.GROUP YAML. It is in dev, unless it says otherwise.
func addonObject(t *testing.T, written string) *addon.Object {
	t.Helper()
	resource, text, _ := strings.Cut(written, " ")
	at := slices.IndexFunc(addon.Kinds(), func(kind addon.Kind) bool { return strings.HasPrefix(kind.Resource.GroupResource().String(), resource) })
	var raw unstructured.Unstructured
	if err := sigsyaml.Unmarshal([]byte(text), &raw.Object); err != nil || at < 0 {
		t.Fatal(written, err)
	}
	if raw.GetNamespace() == "" && !addon.Kinds()[at].ClusterScoped {
		raw.SetNamespace("dev")
	}
	return addon.Kinds()[at].Read(&raw)
}

func TestWhatWouldStrandADrowsyAppIsARisk(t *testing.T) {
	t.Parallel()
	const (
		httpRoute = "httproutes {spec: {rules: [{backendRefs: [{name: shop}]}]}}"
		httpProxy = "httpproxies {spec: {routes: [{services: [{name: shop}]}]}}"
		binding   = "targetgroupbindings {spec: {targetType: ip, serviceRef: {name: shop}}}"
		f5        = "ingressclasses {metadata: {name: edge}, spec: {controller: nginx.org/ingress-controller}}"
		nginx     = "ingressclasses {metadata: {name: edge}, spec: {controller: k8s.io/ingress-nginx}}"
		strict    = "peerauthentications {metadata: {namespace: istio-system}, spec: {mtls: {mode: STRICT}}}"
	)
	ingress := func(annotations map[string]string, ports ...int32) func(*App) {
		return func(a *App) {
			for _, port := range ports {
				a.Ingresses = append(a.Ingresses, &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}, Spec: networkingv1.IngressSpec{
					IngressClassName: new("edge"),
					DefaultBackend:   &networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: "shop", Port: networkingv1.ServiceBackendPort{Number: port}}},
				}})
			}
		}
	}
	inNamespace := func(key, value string) func(*App) { return func(a *App) { a.NamespaceLabels = labels.Set{key: value} } }
	sidecar, selector := inNamespace("istio-injection", "enabled"), func(a *App) { a.Routing = routing.Selector }
	headless := func(a *App) { a.Services[0].Spec.ClusterIP = corev1.ClusterIPNone }
	for name, c := range map[string]struct {
		objects []string
		image   string
		change  func(*App)
		want    string
	}{
		"Traefik 3.0":                      {[]string{httpRoute}, "mirror.test:5000/library/traefik:v3.0.4", nil, "old-proxy"},
		"Traefik 2 of k3s":                 {nil, "rancher/mirrored-library-traefik:2.11.20", ingress(nil, 80), "old-proxy"},
		"Traefik 3.1":                      {[]string{httpRoute}, "traefik:v3.1.0@sha256:0", nil, ""},
		"an old Traefik for others":        {[]string{"ingressroutes {spec: {routes: [{services: [{name: other}]}]}}"}, "traefik:v2.11", nil, ""},
		"an old Traefik, selector routing": {[]string{httpRoute}, "traefik:v2.11", selector, ""},
		"Contour 1.28":                     {[]string{httpProxy}, "projectcontour/contour:v1.28.8", nil, "old-proxy"},
		"Contour 1.29":                     {[]string{httpProxy}, "projectcontour/contour:v1.29.0", nil, ""},
		"AWS 2.13":                         {[]string{binding}, "eks/aws-load-balancer-controller:v2.13.4", nil, "old-proxy firewall"},
		"AWS 2.14":                         {[]string{binding}, "eks/aws-load-balancer-controller:v2.14.0", nil, "firewall"},
		"AWS by node ports":                {[]string{strings.Replace(binding, "ip", "instance", 1)}, "", nil, ""},
		"F5":                               {[]string{f5}, "", ingress(nil, 80), "target-port"},
		"F5 by the cluster IP":             {[]string{f5}, "", ingress(map[string]string{"nginx.org/use-cluster-ip": "true"}, 80), ""},
		"F5's own kind":                    {[]string{"virtualservers {spec: {upstreams: [{service: shop}]}}"}, "", nil, "target-port"},
		"ingress-nginx to one port":        {[]string{nginx}, "", ingress(nil, 80), ""},
		"ingress-nginx to two":             {[]string{nginx}, "", ingress(nil, 80, 81), "target-port"},
		"a Route by number":                {[]string{"routes {spec: {to: {name: shop}, port: {targetPort: 8080}}}"}, "", nil, "target-port"},
		"a Route by name":                  {[]string{"routes {spec: {to: {name: shop}, port: {targetPort: web}}}"}, "", nil, ""},
		"an APIService":                    {[]string{"apiservices {spec: {service: {namespace: dev, name: shop}}}"}, "", nil, "webhook"},
		"Cilium":                           {[]string{`ciliumnetworkpolicies {spec: {endpointSelector: {matchLabels: {"k8s:app": shop}}, ingress: [{}]}}`}, "", nil, "cni-policy"},
		"Cilium for others":                {[]string{"ciliumnetworkpolicies {spec: {endpointSelector: {matchLabels: {app: other}}, ingress: [{}]}}"}, "", nil, ""},
		"Calico":                           {[]string{`globalnetworkpolicies {spec: {selector: "app == 'other' || has(app)"}}`}, "", nil, "cni-policy"},
		"Calico for others":                {[]string{`networkpolicies.crd {spec: {selector: "app == 'other'"}}`}, "", nil, ""},
		"ambient mode":                     {nil, "", inNamespace("istio.io/dataplane-mode", "ambient"), "mesh"},
		"a sidecar":                        {nil, "", sidecar, ""},
		"strict mTLS":                      {[]string{strict}, "", sidecar, "mesh"},
		"strict mTLS with no sidecar":      {[]string{strict}, "", nil, ""},
		"strict mTLS that is overruled":    {[]string{strict, "peerauthentications {spec: {mtls: {mode: PERMISSIVE}}}"}, "", sidecar, ""},
		"a mesh that asks who calls":       {[]string{"authorizationpolicies {spec: {}}"}, "", sidecar, "mesh"},
		"a headless Service":               {nil, "coredns:1.12.0", headless, ""},
		"one under kube-dns":               {nil, "dns/k8s-dns-kube-dns:1.23.0", headless, "headless"},
	} {
		app := App{
			Workload: &model.Workload{ObjectMeta: metav1.ObjectMeta{Namespace: "dev"}, PodLabels: labels.Set{"app": "shop"}, Names: model.PodNames{Known: true}},
			Routing:  routing.Slice,
			Services: []*corev1.Service{{ObjectMeta: metav1.ObjectMeta{Namespace: "dev", Name: "shop"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{
				{Name: "web", Port: 80, TargetPort: intstr.FromInt32(8080), Protocol: corev1.ProtocolTCP}, {Name: "admin", Port: 81, TargetPort: intstr.FromInt32(9000), Protocol: corev1.ProtocolTCP},
			}}}},
		}
		for _, written := range c.objects {
			app.Addons = append(app.Addons, addonObject(t, written))
		}
		if program := model.ReadPod(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: c.image}}}}).Program; program != nil {
			app.Programs = append(app.Programs, *program)
		}
		if c.change != nil {
			c.change(&app)
		}
		var got []string
		for _, found := range Find(app, nil) {
			got = append(got, string(found.Name))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
