package model

import "slices"

// A PodIndex finds the pods of any workload in one list.
type PodIndex struct {
	byNamespace map[string][]*Pod
	byWorkload  map[[2]string][]*Pod
}

// IndexPods returns the index of a list.
func IndexPods(pods []*Pod) PodIndex {
	index := PodIndex{map[string][]*Pod{}, map[[2]string][]*Pod{}}
	for _, pod := range pods {
		key := [2]string{pod.Namespace, pod.Workload}
		index.byNamespace[pod.Namespace], index.byWorkload[key] = append(index.byNamespace[pod.Namespace], pod), append(index.byWorkload[key], pod)
	}
	return index
}

// Of returns a workload's pods, by name.
func (index PodIndex) Of(w *Workload) []*Pod {
	if !w.PodsBySelector {
		return SortPods(index.byWorkload[[2]string{w.Namespace, w.String()}])
	}
	return SortPods(slices.DeleteFunc(slices.Clone(index.byNamespace[w.Namespace]), func(pod *Pod) bool { return !w.Runs(pod) }))
}
