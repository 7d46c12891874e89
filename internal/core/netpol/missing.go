package netpol

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/porttable"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file finds what would cut a connection in two once it goes through the DLX. It looks at policies and templates
// alone, so the answer holds for callers that do not run yet, and does not change while the app sleeps.

// mostMissing bounds what goes into a record.
const mostMissing = 5

// A Detour is an app, and the way through the DLX that its callers are to take.
type Detour struct {
	// App has no address. The DLX's stands for any in the pods' range.
	App, DLX, Autoscaler End
	// Ports are those of the app's pods that a Service names. OtherPorts matter only if someone may dial them.
	Ports, OtherPorts []int32
	// ProbePort is the one of the app's busy-probe, or 0.
	ProbePort int32
	// FirstPort and LastPort bound the DLX's ports for the app.
	FirstPort, LastPort int32
	// Callers are all policies whose egress rules may name the app, in order.
	Callers []*Policy
}

func (d Detour) onDLXPorts(r rule) bool { return r.spans(d.FirstPort, d.LastPort, d.DLX.Ports) }

// Missing returns the policies to add, so that whoever may reach the app can do so through the DLX.
func (c Cluster) Missing(d Detour) []stored.MissingPolicy {
	var missing gaps
	ports := slices.Concat(d.Ports, slices.DeleteFunc(slices.Clone(d.OtherPorts), func(port int32) bool {
		return !c.some(ingress, d.App, func(_ *Policy, r rule) bool { return onPort(d.App, port)(r) })
	}))
	app := d.App
	app.IP = d.DLX.IP
	reach := func(from End, port int32) {
		if !c.permits(egress, from, app, onPort(app, port)) {
			missing.add(c.ofTorpor(egress, from))
		}
		// Some networks match no pod with a block of addresses, so that is not relied on.
		from.IP = d.App.IP
		if !c.permits(ingress, app, from, onPort(app, port)) {
			gap := c.beside(ingress, c.isolating(ingress, app)[0])
			// All apps of a namespace that denies by default then need the same policy.
			anyPod := End{Namespace: app.Namespace, Labels: labels.Set{}}
			gap.Ingress = true
			gap.Egress = gap.Pods == "" && c.wholly(egress, app.Namespace) != nil && !c.permits(egress, anyPod, d.DLX, d.onDLXPorts)
			missing.add(gap)
		}
	}
	for _, port := range ports {
		reach(d.DLX, port)
		if !c.dlxAdmitsCallers(d, port) {
			missing.add(c.ofTorpor(ingress, d.DLX))
		}
	}
	if d.ProbePort != 0 {
		reach(d.Autoscaler, d.ProbePort)
	}
	for _, p := range d.Callers {
		if slices.ContainsFunc(ports, func(port int32) bool { return c.reaches(p, app, port) }) && !c.reachesDLX(p, d) {
			gap := c.beside(egress, p)
			gap.Egress = true
			missing.add(gap)
		}
	}
	return missing[:min(len(missing), mostMissing)]
}

// gaps has one policy for each selector.
type gaps []stored.MissingPolicy

func (g *gaps) add(gap stored.MissingPolicy) {
	for i := range *g {
		if same := &(*g)[i]; same.Namespace == gap.Namespace && same.Pods == gap.Pods && same.OfTorpor == gap.OfTorpor {
			same.Ingress, same.Egress = same.Ingress || gap.Ingress, same.Egress || gap.Egress
			return
		}
	}
	*g = append(*g, gap)
}

// wholly returns a policy that isolates every pod of a namespace in one direction, or nil.
func (c Cluster) wholly(side networkingv1.PolicyType, namespace string) *Policy {
	for _, p := range c.Policies(namespace) {
		if _, isolates := p.sides[side]; isolates && p.pods.Empty() {
			return p
		}
	}
	return nil
}

// beside returns a policy for the pods that p isolates, or for the whole namespace if that is isolated.
func (c Cluster) beside(side networkingv1.PolicyType, p *Policy) stored.MissingPolicy {
	if whole := c.wholly(side, p.Namespace); whole != nil {
		p = whole
	}
	return stored.MissingPolicy{Namespace: p.Namespace, Pods: p.pods.String(), Beside: p.Name}
}

// ofTorpor returns a policy for a part of Torpor that is isolated in one direction.
func (c Cluster) ofTorpor(side networkingv1.PolicyType, part End) stored.MissingPolicy {
	return stored.MissingPolicy{
		Namespace: part.Namespace, Pods: labels.Set{"app": part.Labels.Get("app"), "component": part.Labels.Get("component")}.String(),
		Beside: c.isolating(side, part)[0].Name, OfTorpor: true, Ingress: side == ingress, Egress: side == egress,
	}
}

// dlxAdmitsCallers reports whether the DLX admits everyone, or has each rule that admits someone to the app.
func (c Cluster) dlxAdmitsCallers(d Detour, port int32) bool {
	if c.permits(ingress, d.DLX, End{}, d.onDLXPorts) {
		return true
	}
	shared := c.isolating(ingress, d.DLX)
	return !c.some(ingress, d.App, func(p *Policy, r rule) bool {
		return onPort(d.App, port)(r) && (!slices.Contains(shared, p) || !d.onDLXPorts(r))
	})
}

// reaches reports whether p lets its pods dial the app, and the app may admit one of them.
func (c Cluster) reaches(p *Policy, app End, port int32) bool {
	return slices.ContainsFunc(p.sides[egress], func(r rule) bool { return onPort(app, port)(r) && c.names(p, r, app) }) &&
		c.some(ingress, app, func(own *Policy, r rule) bool {
			return onPort(app, port)(r) && (len(r.peers) == 0 || slices.ContainsFunc(r.peers, func(one peer) bool {
				return one.has(app.IP) || one.pods != nil && c.covers(own, one, p.Namespace)
			}))
		})
}

// reachesDLX reports whether every pod that p selects may dial the DLX.
func (c Cluster) reachesDLX(p *Policy, d Detour) bool {
	return slices.ContainsFunc(c.Policies(p.Namespace), func(other *Policy) bool {
		return implies(p.pods, other.pods) && slices.ContainsFunc(other.sides[egress],
			func(r rule) bool { return d.onDLXPorts(r) && c.names(other, r, d.DLX) })
	})
}

// implies reports whether wide has no requirement that narrow lacks, and so selects all that narrow does.
func implies(narrow, wide labels.Selector) bool {
	has, _ := narrow.Requirements()
	needs, _ := wide.Requirements()
	return !slices.ContainsFunc(needs, func(need labels.Requirement) bool {
		return !slices.ContainsFunc(has, func(given labels.Requirement) bool {
			if values := given.ValuesUnsorted(); given.Key() == need.Key() &&
				(given.Operator() == selection.Equals || given.Operator() == selection.In) {
				return !slices.ContainsFunc(values, func(value string) bool { return !need.Matches(labels.Set{need.Key(): value}) })
			}
			return given.Equal(need)
		})
	})
}

// ByNamespace names a policy that tells the app's callers by pods outside its namespace, or returns "". A DLX that sees
// only that namespace cannot tell who they are.
func (c Cluster) ByNamespace(app End, port int32) string {
	if c.permits(ingress, app, End{}, onPort(app, port)) {
		return ""
	}
	own := corev1.LabelMetadataName + "=" + app.Namespace
	for _, p := range c.isolating(ingress, app) {
		for _, r := range p.sides[ingress] {
			if onPort(app, port)(r) && slices.ContainsFunc(r.peers,
				func(one peer) bool { return one.namespaces != nil && one.namespaces.String() != own }) {
				return p.Name
			}
		}
	}
	return ""
}

// AnyPort stands for a range, a name or all ports in PortsElsewhere.
const AnyPort = 0

// PortsElsewhere returns the TCP ports on which the policy lets its pods out of their namespace. It leaves them out for
// a policy that restricts nothing, which cannot be in the DLX's way.
func (p *Policy) PortsElsewhere() (ports []int32) {
	for _, r := range p.sides[egress] {
		switch {
		case len(r.peers)+len(r.ports) == 0:
			return nil
		case len(r.peers) > 0 && !slices.ContainsFunc(r.peers, func(one peer) bool { return one.pods == nil || one.namespaces != nil }):
			continue
		case len(r.ports) == 0:
			ports = append(ports, AnyPort)
		}
		for _, given := range r.ports {
			if given.EndPort != nil {
				given.Port = nil
			}
			if ptr.Deref(given.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP {
				ports = append(ports, ptr.Deref(given.Port, intstr.FromInt32(AnyPort)).IntVal)
			}
		}
	}
	return ports
}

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
	name, from, to := "torpor", networkingv1.NetworkPolicyIngressRule{From: in(torpor)},
		networkingv1.NetworkPolicyEgressRule{To: in(routing.DLXLabels()), Ports: ports}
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
