package risk

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/core/addon"
)

type cniPolicy struct{}

func (cniPolicy) Traits() Traits {
	return Traits{Name: "cni-policy", Acceptable: true, Meaning: "A policy of Cilium or Calico may shut the DLX out. Torpor does not evaluate their rules"}
}

func (cniPolicy) Find(app App) string {
	own := labels.Merge(app.Workload.PodLabels, labels.Set{addon.NamespaceLabel: app.Workload.Namespace})
	for _, policy := range app.addons(addon.Firewall) {
		// The pods of its own namespace are its likeliest callers.
		if selected := policy.Pods.Matches(own); len(app.Services) > 0 && (policy.Ingress && selected || policy.Egress && (selected || policy.Namespace != "")) {
			return policy.String() + " may shut the DLX out: first let the DLX reach the app, and the app's callers reach the DLX on TCP ports 20000 to 29999"
		}
	}
	return ""
}
