package addon

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// This file reads the policies of networks and meshes. A selector that it cannot follow is taken to select more.

// NamespaceLabel is how a Firewall's Pods may ask for a pod's namespace.
const NamespaceLabel = "io.kubernetes.pod.namespace"

func policyKinds() []Kind {
	const calico, istio = "crd.projectcalico.org", "security.istio.io"
	return []Kind{
		namespaced("cilium.io", "v2", "ciliumnetworkpolicies", readCilium),
		clusterScoped("cilium.io", "v2", "ciliumclusterwidenetworkpolicies", readCilium),
		namespaced(calico, "v1", "networkpolicies", readCalico),
		clusterScoped(calico, "v1", "globalnetworkpolicies", readCalico),
		namespaced(istio, "v1beta1", "peerauthentications", readAuthentication),
		namespaced(istio, "v1beta1", "authorizationpolicies", readAuthorization),
	}
}

type ciliumRule struct {
	// EndpointSelector is nil in a policy for nodes.
	EndpointSelector                         *metav1.LabelSelector
	Ingress, IngressDeny, Egress, EgressDeny []json.RawMessage
}

func readCilium(raw struct {
	Spec  ciliumRule
	Specs []ciliumRule
}, o *Object) {
	for _, rule := range append(raw.Specs, raw.Spec) {
		if rule.EndpointSelector == nil {
			continue
		}
		wanted := labels.Set{}
		for key, value := range rule.EndpointSelector.MatchLabels {
			// Cilium adds labels of its own under these.
			if key = strings.TrimPrefix(strings.TrimPrefix(key, "k8s:"), "any:"); !strings.HasPrefix(key, "io.cilium.") {
				wanted[key] = value
			}
		}
		if o.Role == Firewall {
			wanted = nil
		}
		o.Role, o.Pods = Firewall, labels.SelectorFromValidatedSet(wanted)
		o.Ingress = o.Ingress || len(rule.Ingress)+len(rule.IngressDeny) > 0
		o.Egress = o.Egress || len(rule.Egress)+len(rule.EgressDeny) > 0
	}
}

func readCalico(raw withSpec[struct {
	Selector string
	Types    []string
	Egress   []json.RawMessage
}], o *Object) {
	spec, wanted := raw.Spec, labels.Set{}
	equals := regexp.MustCompile(`^\s*([\w./-]+)\s*==\s*['"]([\w.-]*)['"]\s*$`)
	for term := range strings.SplitSeq(spec.Selector, "&&") {
		switch match := equals.FindStringSubmatch(term); {
		case match == nil || strings.Contains(spec.Selector, "||") || strings.Contains(spec.Selector, "!("):
		case match[1] == "projectcalico.org/namespace":
			wanted[NamespaceLabel] = match[2]
		case !strings.HasPrefix(match[1], "projectcalico.org/"):
			wanted[match[1]] = match[2]
		}
	}
	o.Role, o.Pods = Firewall, labels.SelectorFromValidatedSet(wanted)
	o.Ingress, o.Egress = len(spec.Types) == 0 || slices.Contains(spec.Types, "Ingress"), len(spec.Egress) > 0
}

type (
	istioSelector struct{ MatchLabels labels.Set }
	mutualTLS     struct{ Mode string }
)

func readAuthentication(raw withSpec[struct {
	Selector      istioSelector
	MTLS          mutualTLS
	PortLevelMTLS map[string]mutualTLS
}], o *Object) {
	o.Role, o.Pods = Authentication, labels.SelectorFromValidatedSet(raw.Spec.Selector.MatchLabels)
	o.Mode = strings.TrimPrefix(raw.Spec.MTLS.Mode, "UNSET")
	for _, port := range raw.Spec.PortLevelMTLS {
		if port.Mode == Strict {
			o.Mode = Strict
		}
	}
}

// Strict is the Mode that refuses a caller from outside the mesh.
const Strict = "STRICT"

func readAuthorization(raw withSpec[struct {
	Selector   istioSelector
	Action     string
	TargetRefs []json.RawMessage
}], o *Object) {
	// One with targets is enforced by a gateway.
	if raw.Spec.Action != "AUDIT" && len(raw.Spec.TargetRefs) == 0 {
		o.Role, o.Pods = Authorization, labels.SelectorFromValidatedSet(raw.Spec.Selector.MatchLabels)
	}
}
