package risk

import (
	"cmp"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/core/addon"
)

// IstioRoot is where Istio keeps the policies of the whole mesh, unless it is told otherwise.
const IstioRoot = "istio-system"

type mesh struct{}

func (mesh) Traits() Traits {
	return Traits{Name: "mesh", Acceptable: true, Meaning: "It is in Istio's ambient mode, or has a sidecar that would refuse the DLX"}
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
		return "it is in Istio's ambient mode, whose callers do not reach the DLX: label its pods " + mode + "=none"
	case !injected:
		return ""
	}
	if policy := authentication(app); policy != nil && policy.Mode == addon.Strict {
		return policy.String() + " in " + policy.Namespace + " demands mutual TLS, which the DLX does not speak: give the app a PeerAuthentication with the mode PERMISSIVE"
	}
	for _, policy := range app.addons(addon.Authorization) {
		if policy.Pods.Matches(pod) {
			return policy.String() + " in " + policy.Namespace + " would see the DLX in place of each caller: enforce it at a gateway"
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
		applies := policy.Pods.Empty() || policy.Namespace == app.Workload.Namespace && policy.Pods.Matches(labels.Set(app.Workload.PodLabels))
		if applies && policy.Mode != "" && (narrowest == nil || width(policy) < width(narrowest)) {
			narrowest = policy
		}
	}
	return narrowest
}
