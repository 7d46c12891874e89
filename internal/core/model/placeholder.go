package model

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// This file has what placeholder routing needs to know of pods and nodes.

// StandsForKey is the label of a placeholder's pod and ReplicaSet. It has the UID of the app's workload.
const StandsForKey = Prefix + "placeholder-of"

// StandsFor returns the workload whose placeholder the pod is, or "".
func (p *Pod) StandsFor() types.UID { return types.UID(p.Labels.Get(StandsForKey)) }

// Fittings are the parts of a pod, or of its template, that admission may add to.
type Fittings struct {
	// Containers are those that last, and Gates its readiness gates.
	Containers, Gates []string
	// Diverter is an init container that may divert the pod's connections.
	Diverter string
}

// readFittings takes a spec, and those of its containers that last.
func readFittings(spec corev1.PodSpec, containers []corev1.Container) *Fittings {
	f := &Fittings{}
	for _, container := range containers {
		f.Containers = append(f.Containers, container.Name)
	}
	for _, gate := range spec.ReadinessGates {
		f.Gates = append(f.Gates, string(gate.ConditionType))
	}
	for _, container := range spec.InitContainers {
		own := container.SecurityContext
		if own != nil && own.Capabilities != nil && slices.Contains(own.Capabilities.Add, "NET_ADMIN") {
			f.Diverter = container.Name
		}
	}
	return f
}

// plain reports whether a pod has nothing but one container. Most are so, and keep no Fittings.
func (f *Fittings) plain() bool {
	return len(f.Containers) <= 1 && len(f.Gates) == 0 && f.Diverter == ""
}

// Gates returns the pod's readiness gates.
func (p *Pod) Gates() []string { return cmp.Or(p.Fittings, &Fittings{}).Gates }

// WithoutGates returns the workload's pods as they would be without a load balancer's readiness gates. Those say whether
// the balancer sends callers straight to a pod, which the DLX need not wait for. The template's own gates stay.
func (w *Workload) WithoutGates(pods []*Pod) []*Pod {
	if w.Fittings == nil || len(w.Fittings.Gates) > 0 {
		return pods
	}
	pods = slices.Clone(pods)
	for i, pod := range pods {
		if !pod.Ready && len(pod.Gates()) > 0 {
			open := *pod
			open.Ready, open.Fittings = pod.AwaitsGates, nil
			pods[i] = &open
		}
	}
	return pods
}

// AsksForSidecar reports whether the labels or the annotations of a pod template or a Namespace seem to ask a mesh for one.
func AsksForSidecar(sets ...map[string]string) bool {
	for _, set := range sets {
		for key, value := range set {
			injects := strings.HasSuffix(key, "/inject") || strings.HasSuffix(key, "-injection") ||
				strings.HasSuffix(key, "/connect-inject")
			if key == "istio.io/rev" || injects && value != "false" && value != "disabled" {
				return true
			}
		}
	}
	return false
}

// A Node is all that the leader keeps of one.
type Node struct {
	metav1.ObjectMeta
	// Leaving means that it is being drained, or has died.
	Leaving bool
}

// ReadNode keeps the part of raw that Torpor needs.
func ReadNode(raw *corev1.Node) *Node {
	last := []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"}
	tainted := slices.ContainsFunc(raw.Spec.Taints, func(taint corev1.Taint) bool { return slices.Contains(last, taint.Key) })
	return &Node{Identity(raw), raw.Spec.Unschedulable || tainted}
}
