package risk

import (
	"cmp"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/core/addon"
	"github.com/torpor/torpor/internal/core/model"
)

// NetworkPolicy is the risk whose acceptance also keeps the DLX from enforcing the app's policies.
const NetworkPolicy Name = "network-policy"

type networkPolicy struct{}

func (networkPolicy) Traits() Traits {
	return Traits{Name: NetworkPolicy, Acceptable: true, Meaning: "A [policy](security.md#networkpolicies) cuts the proxy off"}
}

func (networkPolicy) Find(app App) string {
	if app.BlindTo != "" {
		return "networkpolicy/" + app.BlindTo +
			" admits pods of other namespaces, which a Torpor for one namespace cannot tell apart: install one for the cluster"
	}
	if len(app.MissingPolicies) == 0 {
		return ""
	}
	missing, harm := app.MissingPolicies[0], "keeps its callers from Torpor's proxy"
	if missing.Ingress != missing.OfTorpor {
		harm = "keeps Torpor from its pods"
	}
	return "networkpolicy/" + missing.Beside + " in " + missing.Namespace + " " + harm + ": add the policy that torpor why prints"
}

type cniPolicy struct{}

func (cniPolicy) Traits() Traits {
	return Traits{Name: "cni-policy", Acceptable: true, Meaning: "A policy of Cilium or Calico may shut the proxy out"}
}

func (cniPolicy) Find(app App) string {
	own := labels.Merge(app.Workload.PodLabels, labels.Set{addon.NamespaceLabel: app.Workload.Namespace})
	for _, policy := range app.addons(addon.Firewall) {
		// The pods of its own namespace are its likeliest callers.
		if selected := policy.Pods.Matches(own); len(app.Services) > 0 &&
			(policy.Ingress && selected || policy.Egress && (selected || policy.Namespace != "")) {
			return policy.String() + " may shut Torpor's proxy out: " +
				"first let the proxy reach the app, and the app's callers reach the proxy on TCP ports 20000 to 29999"
		}
	}
	return ""
}

type firewall struct{}

func (firewall) Traits() Traits {
	return Traits{Name: "firewall", Acceptable: true, Meaning: "A cloud firewall is open for its targetPorts only"}
}

func (firewall) Find(app App) string {
	const harm = ", and the firewall is open for its targetPorts only: " +
		"first let the load balancer and its health checks reach Torpor's proxy on TCP ports 20000 to 29999"
	for _, f := range app.fronts() {
		if f.bySlice && f.reader == model.AWS {
			return "the load balancer of " + f.object + " dials its pods" + harm
		}
	}
	for _, service := range app.Services {
		// GKE writes this once a load balancer uses the Service.
		if app.bySlice(service) && service.Annotations["cloud.google.com/neg-status"] != "" {
			return "service/" + service.Name + " has network endpoint groups" + harm
		}
	}
	return ""
}

// IstioRoot is where Istio keeps the policies of the whole mesh, unless it is told otherwise.
const IstioRoot = "istio-system"

type mesh struct{}

func (mesh) Traits() Traits {
	return Traits{Name: "mesh", Acceptable: true, Meaning: "Istio would skip or refuse the proxy"}
}

func (mesh) Find(app App) string {
	const mode, revision = "istio.io/dataplane-mode", "istio.io/rev"
	pod, namespace := labels.Set(app.Workload.PodLabels), app.NamespaceLabels
	inject := pod["sidecar.istio.io/inject"]
	injected := inject != "false" && namespace["istio-injection"] != "disabled" &&
		(inject == "true" || namespace["istio-injection"] == "enabled" || namespace.Has(revision) || pod.Has(revision))
	switch {
	case len(app.Services) == 0:
		return ""
	case !injected && cmp.Or(pod[mode], namespace[mode]) == "ambient":
		return "it is in Istio's ambient mode, whose callers do not reach Torpor's proxy: label its pods " + mode + "=none"
	case !injected:
		return ""
	}
	if policy := authentication(app); policy != nil && policy.Mode == addon.Strict {
		return policy.String() + " in " + policy.Namespace + " demands mutual TLS, which Torpor's proxy does not speak: " +
			"give the app a PeerAuthentication with the mode PERMISSIVE"
	}
	for _, policy := range app.addons(addon.Authorization) {
		if policy.Pods.Matches(pod) {
			return policy.String() + " in " + policy.Namespace + " would see Torpor's proxy in place of each caller: " +
				"enforce it at a gateway"
		}
	}
	return ""
}

// authentication returns the policy that sets the app's mode: its own, or its namespace's, or the mesh's.
func authentication(app App) (narrowest *addon.Object) {
	width := func(policy *addon.Object) int {
		switch {
		case !policy.Pods.Empty():
			return 0
		case policy.Namespace == app.Workload.Namespace:
			return 1
		}
		return 2
	}
	for _, policy := range app.addons(addon.Authentication) {
		applies := policy.Pods.Empty() || policy.Namespace == app.Workload.Namespace &&
			policy.Pods.Matches(labels.Set(app.Workload.PodLabels))
		if applies && policy.Mode != "" && (narrowest == nil || width(policy) < width(narrowest)) {
			narrowest = policy
		}
	}
	return narrowest
}
