package model

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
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
	podLabels := w.PodLabels
	if HasOrdinal(selector) {
		podLabels = w.ForeseenLabels() // That makes a map, which no other selector needs.
	}
	for key, value := range AnyOrdinal(selector) {
		own, has := podLabels[key]
		if has && own != value {
			return false
		}
		matches, unknown = matches || has, unknown || !has && !slices.Contains(w.RoleLabels, key)
	}
	return matches && (!unknown || w.IdentifiedBy(selector))
}

// ForeseenLabels returns those that each of its pods will have, in the form of AnyOrdinal.
func (w *Workload) ForeseenLabels() map[string]string {
	if !w.Names.Numbered {
		return w.PodLabels
	}
	return labels.Merge(w.PodLabels, labels.Set{appsv1.StatefulSetPodNameLabel: w.Names.Prefix + w.Name + "-", appsv1.PodIndexLabel: ""})
}

// AnyOrdinal returns a selector, or a pod's labels, without the numbers that tell the pods of a StatefulSet apart.
func AnyOrdinal(set map[string]string) map[string]string {
	if !HasOrdinal(set) {
		return set
	}
	set = maps.Clone(set)
	for _, key := range []string{appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel} {
		if value, has := set[key]; has {
			set[key] = strings.TrimRight(value, "0123456789")
		}
	}
	return set
}

// HasOrdinal reports whether a selector asks for one pod of a StatefulSet.
func HasOrdinal(selector labels.Set) bool {
	return selector.Has(appsv1.StatefulSetPodNameLabel) || selector.Has(appsv1.PodIndexLabel)
}

// MaySelect reports whether a selector has all that the workload's own requires, and nothing against its template. Any
// further label may be one that its pods get as they run.
func (w *Workload) MaySelect(selector labels.Set) bool {
	return w.selects(selector) && !labels.Conflicts(w.ForeseenLabels(), AnyOrdinal(selector))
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
