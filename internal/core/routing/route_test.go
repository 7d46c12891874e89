package routing

import (
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/core/model"
)

func shop() *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "shop"}, Spec: corev1.ServiceSpec{
		Selector: map[string]string{"app": "shop", "tier": "web"}, IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol},
		Ports: []corev1.ServicePort{
			{Name: "web", Port: 80, TargetPort: intstr.FromString("http"), Protocol: corev1.ProtocolTCP},
			{Name: "admin", Port: 81, TargetPort: intstr.FromInt32(9000), Protocol: corev1.ProtocolTCP},
			{Name: "dns", Port: 53, TargetPort: intstr.FromInt32(53), Protocol: corev1.ProtocolUDP},
		},
	}}
}

func goal(routing Name, to Position) Goal {
	return Goal{
		Position: to, Routing: routing, Workload: "uid", Ports: map[string]int32{"web": 20000, "admin": 20001}, NameHeader: "X-App-Target", AppName: "shop",
		Zones:    map[types.UID]string{"dlx": "west"},
		Replicas: []*model.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "dlx", UID: "dlx"}, Ready: true, Node: "node", IPs: []string{"10.0.0.1", "fd00::1"}}},
	}
}

// reach makes a route's writes, and returns the kinds that it wrote, in order.
func reach(r *Route, g Goal) string {
	var order []string
	for _, w := range r.Writes(g) {
		switch {
		case w.Service != nil:
			r.Service, order = w.Service.After, append(order, "service")
		case w.Ingress != nil:
			r.Ingresses, order = []*networkingv1.Ingress{w.Ingress.After}, append(order, "ingress")
		case w.Slice.After != nil:
			r.Slices, order = append(r.Slices, w.Slice.After), append(order, "slice")
		default:
			r.Slices, order = r.Slices[1:], append(order, "slice")
		}
	}
	return strings.Join(order, " ")
}

func TestRedirectIsIdempotentAndUndoneExactly(t *testing.T) {
	t.Parallel()
	for routing, order := range map[Name][2]string{
		Selector: {"service", "service"}, Slice: {"slice slice service", "service slice slice"}, Header: {"ingress service", "service ingress"},
	} {
		for _, snippet := range []*string{nil, new(""), new("gzip on;"), new("gzip on;\n\n"), new(Snippet("X-App-Target", "shop"))} {
			ingress := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"team": "web"}}}
			if snippet != nil {
				ingress.Annotations[SnippetKey] = *snippet
			}
			before := Route{Service: shop(), Ingresses: []*networkingv1.Ingress{ingress}}
			r := before
			if got := reach(&r, goal(routing, ProxyOnly)); got != order[0] || r.Position() != ProxyOnly || r.Routing() != routing {
				t.Errorf("%s: the writes %q lead to %s by %s", routing, got, r.Position(), r.Routing())
			}
			if again := reach(&r, goal(routing, ProxyOnly)); again != "" {
				t.Errorf("%s: a second redirect writes %s", routing, again)
			}
			if got := reach(&r, goal(routing, PodsOnly)); got != order[1] {
				t.Errorf("%s: it is handed back by the writes %q", routing, got)
			}
			if diff := cmp.Diff(before, r, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("%s is not undone:\n%s", routing, diff)
			}
		}
	}
}

func TestWhatTheOwnerWritesDuringARedirectIsKept(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ write, want func(*corev1.ServiceSpec) }{
		"Helm 3 merges its selector in": {func(s *corev1.ServiceSpec) {
			maps.Copy(s.Selector, shop().Spec.Selector)
			s.Ports = shop().Spec.Ports
		}, func(*corev1.ServiceSpec) {}},
		"a manifest drops a label": {
			func(s *corev1.ServiceSpec) { s.Selector["app"], s.Ports = "shop", shop().Spec.Ports },
			func(s *corev1.ServiceSpec) { delete(s.Selector, "tier") },
		},
		"a patch adds a label": {func(s *corev1.ServiceSpec) { s.Selector["track"] = "blue" }, nil},
		"a port is renumbered": {func(s *corev1.ServiceSpec) { s.Ports[0].Name, s.Ports[0].Port = "www", 8080 }, nil},
		"a target is changed":  {func(s *corev1.ServiceSpec) { s.Ports[1].TargetPort = intstr.FromInt32(9001) }, nil},
		"a port is removed":    {func(s *corev1.ServiceSpec) { s.Ports = s.Ports[1:] }, nil},
	} {
		r, want := Route{Service: shop()}, shop()
		reach(&r, goal(Selector, ProxyOnly))
		if c.write(&r.Service.Spec); c.want == nil {
			c.want = c.write
		}
		c.want(&want.Spec)
		repair := goal(Selector, ProxyOnly)
		repair.Ports["www"] = 20002
		if reach(&r, repair); !maps.Equal(r.Service.Spec.Selector, DLXLabels()) {
			t.Errorf("%s: the repair leaves the selector %v", name, r.Service.Spec.Selector)
		}
		if diff := cmp.Diff(want.Spec, Original(r.Service).Spec); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestOwnersSnippetLinesSurviveAnEditDuringSleep(t *testing.T) {
	t.Parallel()
	ingress := patchIngress(&networkingv1.Ingress{}, goal(Header, ProxyOnly))
	ingress.Annotations[SnippetKey] = "gzip on;\n" + ingress.Annotations[SnippetKey] + "expires 1h;"
	if got := restoreIngress(ingress).Annotations; !maps.Equal(got, map[string]string{SnippetKey: "gzip on;\nexpires 1h;"}) {
		t.Errorf("the annotations are %q", got)
	}
}

func TestSliceIsWhatIngressControllersExpect(t *testing.T) {
	t.Parallel()
	r := Route{Service: shop()}
	reach(&r, goal(Slice, PodsAndProxy))
	for i, address := range []string{"10.0.0.1", "fd00::1"} {
		s := r.Slices[i]
		endpoint := s.Endpoints[0]
		if !strings.HasPrefix(s.Name, "shop-") || s.Labels[discoveryv1.LabelServiceName] != "shop" || len(s.Ports) != 2 || *s.Ports[1].Name != "admin" ||
			*s.Ports[1].Port != 20001 || endpoint.Addresses[0] != address || !*endpoint.Conditions.Ready || endpoint.TargetRef.Kind != "Pod" ||
			*endpoint.NodeName != "node" || *endpoint.Zone != "west" {
			t.Errorf("the slice is %v", s)
		}
	}
}

func TestDrainingDLXStaysListedAsTerminating(t *testing.T) {
	t.Parallel()
	g := goal(Slice, PodsAndProxy)
	draining := &model.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: new(metav1.Now())}, Ready: true, IPs: []string{"10.0.0.2"}}
	for want, replicas := range map[string][]*model.Pod{"10.0.0.1": {g.Replicas[0], draining}, "10.0.0.2": {draining}} {
		g.Replicas = replicas
		slice := bySlice{}.Redirect(Route{Service: shop()}, g).Slices[0]
		if last := slice.Endpoints[len(replicas)-1].Conditions; *last.Ready || !*last.Serving || !*last.Terminating {
			t.Errorf("the draining pod is listed as %v", last)
		}
		if chosen := Chosen(slice); len(chosen) != 1 || chosen[0].Addresses[0] != want {
			t.Errorf("new connections go to %v, want %s", chosen, want)
		}
	}
}

func TestIngressNginxFindsOnlyThePortThatItsIngressUses(t *testing.T) {
	t.Parallel()
	for port, want := range map[int32]string{80: "shop-torpor-ipv4 web admin ", 81: "0-shop-torpor-ipv4 web shop-torpor-ipv4 admin "} {
		r := Route{Service: shop(), Ingresses: []*networkingv1.Ingress{{Spec: networkingv1.IngressSpec{DefaultBackend: &networkingv1.IngressBackend{
			Service: &networkingv1.IngressServiceBackend{Name: "shop", Port: networkingv1.ServiceBackendPort{Number: port}},
		}}}}}
		r.Service.Spec.IPFamilies = r.Service.Spec.IPFamilies[:1]
		var got string
		for _, slice := range (bySlice{}).Redirect(r, goal(Slice, PodsAndProxy)).Slices {
			got += slice.Name + " "
			for _, listed := range slice.Ports {
				got += *listed.Name + " "
			}
		}
		if got != want {
			t.Errorf("with an Ingress to port %d, the slices are %q, want %q", port, got, want)
		}
	}
}
