package room

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// This file has the scheduler's rules about the other pods around a node: affinity, anti-affinity, spread and host ports.

// A circle is the pods that one rule is about, and the label by which it groups their nodes.
type circle struct {
	key  string
	pods []*pod
}

// around counts the pods that are in one domain with a node.
func (c circle) around(n *node, gone absence) (count int32) {
	domain, has := n.Labels[c.key]
	for _, p := range c.pods {
		if other, also := p.node.Labels[c.key]; has && also && other == domain && !gone.covers(p) {
			count++
		}
	}
	return count
}

// A spread is one topology spread constraint.
type spread struct {
	circle
	// domains has one node of each.
	domains             []*node
	maxSkew, minDomains int32
	// self is 1 if the pod itself counts.
	self int32
}

func (s spread) allows(n *node, gone absence) bool {
	var counts []int32
	for _, domain := range s.domains {
		counts = append(counts, s.around(domain, gone))
	}
	if len(counts) < int(s.minDomains) {
		counts = append(counts, 0)
	}
	_, inDomain := n.Labels[s.key]
	return inDomain && s.around(n, gone)+s.self-slices.Min(counts) <= s.maxSkew
}

// neighbours are the pods that bear on where one may run.
type neighbours struct {
	own         *pod
	near, apart []circle
	spreads     []spread
	// first means that the pod needs to be near its own kind, and none of those exists yet.
	first bool
}

// selectorOf reads a selector that the API server has checked. One that is nil selects nothing.
func selectorOf(given *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(given)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// meantBy returns whether a pod is one that a term of owner is about.
func (l *ledger) meantBy(term corev1.PodAffinityTerm, owner *pod) func(*pod) bool {
	pods, namespaces := selectorOf(term.LabelSelector), selectorOf(term.NamespaceSelector)
	if term.NamespaceSelector == nil && len(term.Namespaces) == 0 {
		term.Namespaces = []string{owner.Namespace}
	}
	return func(p *pod) bool {
		return pods.Matches(p.Labels) && (slices.Contains(term.Namespaces, p.Namespace) ||
			namespaces.Matches(l.NamespaceLabels(p.Namespace)))
	}
}

func (l *ledger) placedWith(has func(*pod) bool) []*pod {
	return slices.DeleteFunc(slices.Clone(l.placed), func(p *pod) bool { return !has(p) })
}

func (l *ledger) neighboursOf(own *pod) neighbours {
	around := neighbours{own: own}
	var wanted []func(*pod) bool
	for _, term := range own.needs.Near {
		wanted = append(wanted, l.meantBy(term, own))
	}
	// The scheduler counts only a pod that all of the terms are about.
	isWanted := func(p *pod) bool {
		return !slices.ContainsFunc(wanted, func(meant func(*pod) bool) bool { return !meant(p) })
	}
	for _, term := range own.needs.Near {
		around.near = append(around.near, circle{term.TopologyKey, l.placedWith(isWanted)})
		around.first = len(around.near[0].pods) == 0 && isWanted(own)
	}
	for _, term := range own.needs.Apart {
		around.apart = append(around.apart, circle{term.TopologyKey, l.placedWith(l.meantBy(term, own))})
	}
	for _, other := range l.repelling {
		for _, term := range other.needs.Apart {
			if l.meantBy(term, other)(own) {
				around.apart = append(around.apart, circle{term.TopologyKey, []*pod{other}})
			}
		}
	}
	for _, constraint := range own.needs.Spread {
		around.spreads = append(around.spreads, l.spreadOf(constraint, own))
	}
	return around
}

func (l *ledger) spreadOf(constraint corev1.TopologySpreadConstraint, own *pod) spread {
	s := spread{circle: circle{key: constraint.TopologyKey}, maxSkew: constraint.MaxSkew,
		minDomains: max(ptr.Deref(constraint.MinDomains, 1), 1)}
	selector, rules := selectorOf(constraint.LabelSelector), own.needs.Nodes
	chosen, domains := chosenBy(rules.Selector, rules.Affinity), map[string]*node{}
	for _, n := range l.nodes {
		domain, inDomain := n.Labels[s.key]
		if !inDomain || ptr.Deref(constraint.NodeAffinityPolicy, "") != corev1.NodeInclusionPolicyIgnore && !chosen(n.Node) ||
			ptr.Deref(constraint.NodeTaintsPolicy, "") == corev1.NodeInclusionPolicyHonor && !n.toleratedBy(rules) {
			continue
		}
		domains[domain] = n
		for _, p := range n.pods {
			if p.Namespace == own.Namespace && p.Live() && selector.Matches(p.Labels) {
				s.pods = append(s.pods, p)
			}
		}
	}
	s.domains = slices.Collect(maps.Values(domains))
	if selector.Matches(own.Labels) {
		s.self = 1
	}
	return s
}

// allow reports whether the pod may run on a node.
func (around neighbours) allow(n *node, gone absence) bool {
	lonely := func(c circle) bool {
		_, inDomain := n.Labels[c.key]
		return !inDomain || !around.first && c.around(n, gone) == 0
	}
	return !slices.ContainsFunc(around.near, lonely) &&
		!slices.ContainsFunc(around.apart, func(c circle) bool { return c.around(n, gone) > 0 }) &&
		!slices.ContainsFunc(around.spreads, func(s spread) bool { return !s.allows(n, gone) }) &&
		!slices.ContainsFunc(n.pods, func(other *pod) bool { return sharePort(around.own, other) && !gone.covers(other) })
}

// needs reports whether the pod wants to be near one of a tenant's.
func (around neighbours) needs(t *tenant) bool {
	return len(around.near) > 0 && slices.ContainsFunc(around.near[0].pods, func(p *pod) bool { return p.tenant == t })
}

func sharePort(a, b *pod) bool {
	anyAddress := func(port corev1.ContainerPort) bool { return port.HostIP == "" || port.HostIP == "0.0.0.0" }
	for _, one := range a.needs.HostPorts {
		for _, other := range b.needs.HostPorts {
			if one.HostPort == other.HostPort && one.Protocol == other.Protocol &&
				(one.HostIP == other.HostIP || anyAddress(one) || anyAddress(other)) {
				return true
			}
		}
	}
	return false
}
