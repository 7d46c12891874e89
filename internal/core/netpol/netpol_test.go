package netpol

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/torpor/torpor/internal/core/stored"
)

// cluster reads policies that are written as NAMESPACE/NAME SPEC. Each namespace has its name as its team.
func cluster(t *testing.T, written ...string) (Cluster, []*Policy) {
	t.Helper()
	var all []*Policy
	for _, text := range written {
		var raw networkingv1.NetworkPolicy
		name, spec, _ := strings.Cut(text, " ")
		raw.Namespace, raw.Name, _ = strings.Cut(name, "/")
		if err := sigsyaml.UnmarshalStrict([]byte(spec), &raw.Spec); err != nil {
			t.Fatal(text, err)
		}
		if raw.Spec.PolicyTypes == nil {
			raw.Spec.PolicyTypes = []networkingv1.PolicyType{map[bool]networkingv1.PolicyType{true: ingress, false: egress}[raw.Spec.Egress == nil]}
		}
		all = append(all, Read(&raw))
	}
	return Cluster{
		Policies: func(namespace string) []*Policy {
			return slices.DeleteFunc(slices.Clone(all), func(p *Policy) bool { return p.Namespace != namespace })
		},
		NamespaceLabels: func(name string) labels.Labels { return labels.Set{corev1.LabelMetadataName: name, "team": name} },
	}, all
}

func end(namespace, ip string, has labels.Set) End {
	return End{Namespace: namespace, IP: netip.MustParseAddr(ip), Labels: has, Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080, Protocol: corev1.ProtocolTCP}}}
}

func shop() End { return end("dev", "10.0.0.1", labels.Set{"app": "shop"}) }

func callers() map[string]End {
	return map[string]End{
		"web": end("dev", "10.0.0.2", labels.Set{"app": "web"}), "job": end("dev", "10.0.0.3", labels.Set{"app": "job"}),
		"far": end("ops", "10.0.1.2", labels.Set{"app": "web"}), "outside": {IP: netip.MustParseAddr("192.0.2.1")},
	}
}

const (
	denyAll    = "dev/deny {policyTypes: [Ingress, Egress]}"
	fromWeb    = "dev/in {podSelector: {matchLabels: {app: shop}}, ingress: [{from: [{podSelector: {matchLabels: {app: web}}}]}]}"
	webToShop  = "dev/out {podSelector: {matchLabels: {app: web}}, egress: [{to: [{podSelector: {matchLabels: {app: shop}}}]}]}"
	everyone   = "far job outside web"
	ofTheChart = "dev/chart {podSelector: {matchLabels: {app: shop}}, policyTypes: [Ingress, Egress], ingress: [{ports: [{port: 8080}]}], egress: [{}]}"
)

func TestPoliciesOfBothEndsDecideWhoMayCall(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		policies []string
		want     string
	}{
		{nil, everyone},
		{[]string{ofTheChart}, everyone},
		{[]string{denyAll}, ""},
		{[]string{fromWeb}, "web"},
		{[]string{denyAll, fromWeb}, ""},
		{[]string{denyAll, fromWeb, webToShop}, "web"},
		{[]string{"dev/p {podSelector: {matchLabels: {app: other}}}"}, everyone},
		{[]string{"dev/p {ingress: [{from: [{namespaceSelector: {}}]}]}"}, "far job web"},
		{[]string{"dev/p {ingress: [{from: [{namespaceSelector: {matchLabels: {team: ops}}, podSelector: {matchLabels: {app: web}}}]}]}"}, "far"},
		{[]string{"dev/p {ingress: [{from: [{namespaceSelector: {matchLabels: {team: ops}}}, {podSelector: {matchLabels: {app: web}}}]}]}"}, "far web"},
		{[]string{"dev/p {ingress: [{from: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8]}}]}]}"}, "outside"},
		{[]string{"dev/p {ingress: [{ports: [{port: http}]}]}"}, everyone},
		{[]string{"dev/p {ingress: [{ports: [{port: 8000, endPort: 8080}]}]}"}, everyone},
		{[]string{"dev/p {ingress: [{ports: [{port: metrics}, {port: 8081}, {port: 8080, protocol: UDP}]}]}"}, ""},
		{[]string{"ops/p {egress: [{ports: [{port: 53}]}]}"}, "job outside web"},
	} {
		network, _ := cluster(t, c.policies...)
		var admitted []string
		for _, name := range slices.Sorted(maps.Keys(callers())) {
			if network.Allows(callers()[name], shop(), 8080) {
				admitted = append(admitted, name)
			}
		}
		if got := strings.Join(admitted, " "); got != c.want {
			t.Errorf("%q admit %q, want %q", c.policies, got, c.want)
		}
	}
}

func TestMissingPoliciesLetEveryCallerThroughTheDLXAndCutNobodyOff(t *testing.T) {
	t.Parallel()
	part := func(component string) End {
		return end("torpor", "10.0.9.1", labels.Set{"app": "scaler", "component": component})
	}
	missing := func(policies []string) (found []*networkingv1.NetworkPolicy) {
		network, all := cluster(t, policies...)
		for _, gap := range network.Missing(Detour{App: shop(), DLX: part("dlx"), Ports: []int32{8080}, FirstPort: 20000, LastPort: 29999, Callers: all}) {
			policy, err := Manifest(gap, "torpor")
			if err != nil {
				t.Fatal(err)
			}
			found = append(found, policy)
		}
		return found
	}
	admitDLX := "dev/docs {ingress: [{from: [{namespaceSelector: {matchLabels: {team: torpor}}, podSelector: {matchLabels: {component: dlx}}}]}]}"
	for _, c := range []struct {
		policies []string
		want     string
	}{
		{nil, ""},
		{[]string{ofTheChart}, ""},
		{[]string{fromWeb, admitDLX}, ""},
		{[]string{"dev/p {podSelector: {matchLabels: {app: shop}}, egress: [{ports: [{port: 53}]}]}"}, ""},
		{[]string{fromWeb}, "dev/torpor-ingress-in"},
		{[]string{webToShop}, "dev/torpor-egress-out"},
		{[]string{denyAll, fromWeb, webToShop}, "dev/torpor-ingress-egress"},
		{[]string{"ops/p {egress: [{to: [{namespaceSelector: {}}], ports: [{port: 8080}]}]}"}, "ops/torpor-egress"},
		{[]string{"torpor/deny {policyTypes: [Ingress, Egress]}"}, "torpor/torpor-dlx-ingress-egress"},
	} {
		var names []string
		added := slices.Clone(c.policies)
		for _, policy := range missing(c.policies) {
			name := policy.Namespace + "/" + policy.Name
			names, added = append(names, name), append(added, name+" "+stored.Encode(policy.Spec))
		}
		if got := strings.Join(names, " "); got != c.want || len(missing(added)) > 0 {
			t.Errorf("%q lack %q, want %q; then they lack %v", c.policies, got, c.want, missing(added))
		}
		before, _ := cluster(t, c.policies...)
		after, _ := cluster(t, added...)
		for name, caller := range callers() {
			may := before.Allows(caller, shop(), 8080)
			if after.Allows(caller, shop(), 8080) != may || may && (!after.Allows(caller, part("dlx"), 20007) || !after.Allows(part("dlx"), shop(), 8080)) {
				t.Errorf("with %q, the way of %s has changed, or does not lead through the DLX", added, name)
			}
		}
	}
}
