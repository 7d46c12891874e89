package model

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// This file says which Services lead to a workload's pods. That must be known while it has none.

// Selection returns the labels by which a Service chooses among the workload's pods, or nil if it leads to none of them.
// The Service must be as its owner wrote it.
func (w *Workload) Selection(service *corev1.Service) map[string]string {
	switch spec := service.Spec; {
	case spec.Type == corev1.ServiceTypeExternalName:
	case len(spec.Selector) > 0 && w.selectedBy(spec.Selector):
		return spec.Selector
	case len(spec.Selector) == 0 && spec.ClusterIP != corev1.ClusterIPNone && w.IdentifiedBy(service.Labels):
		// The operator or its pods write the endpoints, and the Service has the labels of the pods that those list.
		chosen := maps.Clone(service.Labels)
		maps.DeleteFunc(chosen, func(key, value string) bool { return w.PodLabels[key] != value && !slices.Contains(w.RoleLabels, key) })
		return chosen
	}
	return nil
}

func (w *Workload) selectedBy(selector map[string]string) bool {
	var matches, unknown bool
	for key, value := range selector {
		own, has := w.PodLabels[key]
		if has && own != value {
			return false
		}
		matches, unknown = matches || has, unknown || !has && !slices.Contains(w.RoleLabels, key)
	}
	return matches && (!unknown || w.IdentifiedBy(selector))
}

// HasRoles reports whether its controller may label its pods as they run, and have its Services select by that.
func (w *Workload) HasRoles() bool { return w.Kind.Operated() || len(w.RoleLabels) > 0 }

// IdentifiedBy reports whether some labels have all of those that tell the pods of an operated workload.
func (w *Workload) IdentifiedBy(set map[string]string) bool {
	return w.Kind.Operated() && w.selects(labels.Set(set))
}

func (w *Workload) selects(set labels.Labels) bool {
	selector, err := labels.Parse(w.Selector)
	return err == nil && !selector.Empty() && selector.Matches(set)
}

// RequiredLabels returns the labels to which the workload's selector gives one value.
func (w *Workload) RequiredLabels() map[string]string {
	required := map[string]string{}
	parts, _ := labels.ParseToRequirements(w.Selector) // One that cannot be read requires nothing.
	for _, part := range parts {
		if operator := part.Operator(); operator == selection.Equals || operator == selection.DoubleEquals {
			required[part.Key()] = part.ValuesUnsorted()[0]
		}
	}
	return required
}
