package observe

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
)

// This file matches selectors with labels. What has labels is indexed under each of them, and found under the rarest
// one of a selector. What has a selector is filed under the rarest one of that, and found by looking under each label.
// Neither search grows with the number of objects that share a label.

// selectorKeys returns the keys under which what selects by some labels may be filed. roles are the further labels that
// it may select by.
func selectorKeys(namespace string, set map[string]string, roles ...string) []string {
	keys, prefix := labelKeys(namespace, set), "by "+strings.Join(roles, ",")+" "
	for i, key := range keys {
		keys[i] = prefix + key
	}
	return keys
}

// withoutRoles returns the labels of a selector that a workload's template can have.
func withoutRoles(selector map[string]string, roles []string) map[string]string {
	rest := maps.Clone(selector)
	maps.DeleteFunc(rest, func(key, _ string) bool { return slices.Contains(roles, key) })
	if len(rest) == 0 {
		return selector
	}
	return rest
}

// serviceChoices files a Service once more for each kind by whose roles it selects, since no template has those labels.
func serviceChoices(allRoles [][]string) func(*corev1.Service) [][]string {
	return func(service *corev1.Service) [][]string {
		selector := model.AnyOrdinal(selectorOf(service))
		choices := [][]string{selectorKeys(service.Namespace, selector)}
		for _, roles := range allRoles {
			if slices.ContainsFunc(roles, labels.Set(selector).Has) {
				choices = append(choices, selectorKeys(service.Namespace, withoutRoles(selector, roles), roles...))
			}
		}
		return choices
	}
}

// looseKey finds the workloads whose selectors require no one label.
func looseKey(namespace string) string { return "loose " + namespace }

func workloadChoices(w *model.Workload) [][]string {
	if w.Job != nil {
		return nil
	}
	if keys := selectorKeys(w.Namespace, w.RequiredLabels()); len(keys) > 0 {
		return [][]string{keys}
	}
	return [][]string{{looseKey(w.Namespace)}}
}

// A table is packed or not.
type table[T index.Object] interface {
	Lookup(key string) []T
	Count(key string) int
}

// narrowest returns the objects that carry the rarest of a selector's labels. All that it selects are among them.
func narrowest[T index.Object](m table[T], namespace string, selector map[string]string) []T {
	if len(selector) == 0 {
		return nil
	}
	return m.Lookup(slices.MinFunc(labelKeys(namespace, selector), func(a, b string) int { return m.Count(a) - m.Count(b) }))
}

// selecting returns the objects that are filed under one of some labels. All that select those are among them.
func selecting[T index.Object](m table[T], namespace string, set map[string]string, roles ...string) (found []T) {
	for _, key := range selectorKeys(namespace, set, roles...) {
		found = append(found, m.Lookup(key)...)
	}
	return found
}

// distinct returns each object once, by name.
func distinct[T metav1.Object](objects []T) []T {
	return slices.CompactFunc(sorted(objects), func(a, b T) bool { return a.GetName() == b.GetName() })
}

func selectorOf(service *corev1.Service) map[string]string {
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		return nil
	}
	return routing.Original(service).Spec.Selector
}

// leadsBy returns a Service's selector or, without one, its labels, which an operator gives its pods too.
func leadsBy(service *corev1.Service) map[string]string {
	if selector := selectorOf(service); len(selector) > 0 {
		return selector
	}
	return service.Labels
}

func selects(selector map[string]string, podLabels labels.Labels) bool {
	return len(selector) > 0 && labels.ValidatedSetSelector(selector).Matches(podLabels)
}

// runners returns the workloads whose pod this is.
func (c *Cluster) runners(pod *model.Pod) (found []*model.Workload) {
	for _, m := range c.Kinds() {
		if m.custom {
			found = slices.Concat(found, selecting(m.Table, pod.Namespace, maps.Collect(pod.Labels.All())),
				m.Lookup(looseKey(pod.Namespace)))
		} else {
			found = append(found, m.Lookup(ownerKey(pod.Namespace, pod.Workload))...)
		}
	}
	return slices.DeleteFunc(found, func(w *model.Workload) bool { return !w.Runs(pod) })
}

// Pods returns a workload's pods, by name.
func (c *Cluster) Pods(w *model.Workload) []*model.Pod {
	if !w.PodsBySelector {
		return model.SortPods(c.Objects.Pods.Lookup(ownerKey(w.Namespace, w.String())))
	}
	required := w.RequiredLabels()
	pods := narrowest(c.Objects.Pods, w.Namespace, required)
	if len(required) == 0 {
		pods = c.Objects.Pods.Lookup(namespaceKey(w.Namespace))
	}
	return model.SortPods(slices.DeleteFunc(pods, func(pod *model.Pod) bool { return !w.Runs(pod) }))
}

// ServicesOf returns the Services that lead to a workload's pods, by name.
func (c *Cluster) ServicesOf(w *model.Workload) []*corev1.Service {
	found := selecting(c.Objects.Services, w.Namespace, w.ForeseenLabels())
	if len(w.RoleLabels) > 0 {
		found = append(found, selecting(c.Objects.Services, w.Namespace, w.PodLabels, w.RoleLabels...)...)
	}
	if w.Kind.Operated() {
		// Its Services may also select by labels that only its operator knows.
		found = append(found, narrowest(c.Objects.Services, w.Namespace, w.RequiredLabels())...)
	}
	return slices.DeleteFunc(distinct(found), func(service *corev1.Service) bool { return w.Selection(routing.Original(service)) == nil })
}

// selected returns the workloads to whose pods a Service leads.
func (c *Cluster) selected(service *corev1.Service) (all []*model.Workload) {
	original := routing.Original(service)
	for _, m := range c.Kinds() {
		found := narrowest(m.Table, service.Namespace, withoutRoles(model.AnyOrdinal(original.Spec.Selector), m.roles))
		if m.Kind.Operated() {
			found = append(found, selecting(m.Table, service.Namespace, leadsBy(original))...)
		}
		all = append(all, distinct(slices.DeleteFunc(found, func(w *model.Workload) bool { return w.Selection(original) == nil }))...)
	}
	return all
}

// byPodLabel names the Services that are not a workload's own, and select its pods all the same. Without a pod to look
// at, that is taken of one which names the workload and leads to no other.
func (c *Cluster) byPodLabel(w *model.Workload, pods []*model.Pod) (names []string) {
	keys := map[string]bool{}
	for _, pod := range pods {
		for _, key := range selectorKeys(w.Namespace, model.AnyOrdinal(maps.Collect(pod.Labels.All()))) {
			keys[key] = true
		}
	}
	found := narrowest(c.Objects.Services, w.Namespace, w.RequiredLabels())
	for key := range keys {
		found = append(found, c.Objects.Services.Lookup(key)...)
	}
	for _, service := range distinct(found) {
		selector := selectorOf(service)
		if len(selector) == 0 || w.Selection(routing.Original(service)) != nil {
			continue
		}
		if slices.ContainsFunc(pods, func(pod *model.Pod) bool { return pod.Live() && selects(selector, pod.Labels) }) ||
			w.MaySelect(selector) && len(c.selected(service)) == 0 {
			names = append(names, service.Name)
		}
	}
	return names
}

// HasService reports whether any Service leads to a workload's pods.
func (c *Cluster) HasService(w *model.Workload) bool {
	return len(c.ServicesOf(w))+len(c.ModelServicesOf(w)) > 0
}
