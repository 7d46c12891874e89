package room

import (
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/torpor/torpor/internal/core/model"
)

// A Node is what the scheduler looks at in one.
type Node struct {
	metav1.ObjectMeta
	// Taints are those that keep pods away. A cordon is among them.
	Taints      []corev1.Taint
	Allocatable model.Amounts
}

// ReadNode keeps the part of raw that Torpor needs.
func ReadNode(raw *corev1.Node) *Node {
	n := &Node{ObjectMeta: identity(raw), Allocatable: model.ReadAmounts(raw.Status.Allocatable)}
	n.Labels = raw.Labels
	n.Taints = slices.DeleteFunc(slices.Clone(raw.Spec.Taints), func(taint corev1.Taint) bool { return taint.Effect == corev1.TaintEffectPreferNoSchedule })
	if raw.Spec.Unschedulable {
		n.Taints = append(n.Taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	return n
}

func identity(of metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: of.GetNamespace(), Name: of.GetName(), UID: of.GetUID(), ResourceVersion: of.GetResourceVersion()}
}

// chosenBy returns whether a node passes a selector and a required affinity. Either may be nil.
func chosenBy(selector map[string]string, required *corev1.NodeSelector) func(*Node) bool {
	affinity := nodeaffinity.NewRequiredNodeAffinity(selector, &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}})
	return func(n *Node) bool {
		matches, _ := affinity.Match(&corev1.Node{ObjectMeta: n.ObjectMeta}) // A term that cannot be read matches nothing.
		return matches
	}
}

func (n *Node) toleratedBy(rules model.NodeRules) bool {
	_, repelled := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), n.Taints, rules.Tolerations, nil, true)
	return !repelled
}
