package model

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var insufficient = regexp.MustCompile(`Insufficient ([\w./-]*\w)`)

// Unscheduled is what the scheduler has said of a pod that has no node.
type Unscheduled struct {
	// Refused means that it has found no node, and Lacks names the resources of which some had too little.
	Refused bool
	Lacks   []corev1.ResourceName
	// Nominated is the node on which it is preempting other pods for this one.
	Nominated string
	// Gated means that it may not look at the pod yet.
	Gated bool
}

func readUnscheduled(raw *corev1.Pod) *Unscheduled {
	u := &Unscheduled{Nominated: raw.Status.NominatedNodeName, Gated: len(raw.Spec.SchedulingGates) > 0}
	for _, condition := range raw.Status.Conditions {
		if condition.Type != corev1.PodScheduled || condition.Reason != corev1.PodReasonUnschedulable {
			continue
		}
		u.Refused = true
		for _, match := range insufficient.FindAllStringSubmatch(condition.Message, -1) {
			u.Lacks = append(u.Lacks, corev1.ResourceName(match[1]))
		}
		if strings.Contains(condition.Message, "Too many pods") {
			u.Lacks = append(u.Lacks, corev1.ResourcePods)
		}
	}
	slices.Sort(u.Lacks)
	u.Lacks = slices.Compact(u.Lacks)
	return u
}
