package netpol

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/porttable"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// Manifest returns a missing policy, for the install in home. Its name tells all that it does, so that applying one
// never takes away what another has allowed.
func Manifest(missing stored.MissingPolicy, home string) (*networkingv1.NetworkPolicy, error) {
	pods, err := metav1.ParseToLabelSelector(missing.Pods)
	if err != nil {
		return nil, fault.Wrap(err, "read the selector of the missing NetworkPolicy")
	}
	torpor := map[string]string{"app": routing.DLXLabels()["app"]}
	in := func(podLabels map[string]string) []networkingv1.NetworkPolicyPeer {
		return []networkingv1.NetworkPolicyPeer{{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: home}},
			PodSelector:       &metav1.LabelSelector{MatchLabels: podLabels},
		}}
	}
	ports := []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromString("shared"))}}
	for i, r := range porttable.Ranges() {
		if i == 0 || missing.AllPorts {
			ports = append(ports, networkingv1.NetworkPolicyPort{Port: new(intstr.FromInt32(r.First)), EndPort: new(r.Last)})
		}
	}
	name, from, to := "torpor", networkingv1.NetworkPolicyIngressRule{From: in(torpor)}, networkingv1.NetworkPolicyEgressRule{To: in(routing.DLXLabels()), Ports: ports}
	if missing.OfTorpor {
		name, from = "torpor-"+pods.MatchLabels["component"], networkingv1.NetworkPolicyIngressRule{Ports: ports}
		to = networkingv1.NetworkPolicyEgressRule{To: []networkingv1.NetworkPolicyPeer{{NamespaceSelector: &metav1.LabelSelector{}}}}
	}
	p := &networkingv1.NetworkPolicy{TypeMeta: metav1.TypeMeta{APIVersion: networkingv1.SchemeGroupVersion.String(), Kind: "NetworkPolicy"}}
	p.Spec.PodSelector = *pods
	if missing.Ingress {
		name, p.Spec.PolicyTypes, p.Spec.Ingress = name+"-ingress", append(p.Spec.PolicyTypes, ingress), append(p.Spec.Ingress, from)
	}
	if missing.Egress {
		name, p.Spec.PolicyTypes, p.Spec.Egress = name+"-egress", append(p.Spec.PolicyTypes, egress), append(p.Spec.Egress, to)
	}
	if missing.AllPorts {
		name += "-all-ports"
	}
	if !missing.OfTorpor && missing.Pods != "" {
		name += "-" + missing.Beside
	}
	p.Namespace, p.Name = missing.Namespace, name
	return p, nil
}
