package scaling

import (
	"encoding/json"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/torpor/torpor/internal/model"
)

// custom scales a kind from the chart's kinds, of which only the paths are known.
type custom struct{ kind model.Kind }

func (c custom) Traits() Traits {
	traits := Traits{Kind: c.kind, SizePath: c.kind.Size, ChildSuffix: replicaSetSuffix}
	// A namesake of a built-in kind, such as OpenKruise's StatefulSet, has pods like that one's.
	for _, way := range builtIn() {
		if namesake := way.Traits(); namesake.Kind.Name == c.kind.Name {
			traits.ChildSuffix, traits.UniquePods = namesake.ChildSuffix, namesake.UniquePods
		}
	}
	return traits
}

func (c custom) Resize(size int32) json.RawMessage { return setField(c.kind.Size, size) }

// Read takes all but the size and the selector from the fields that such kinds usually have.
func (c custom) Read(raw *unstructured.Unstructured, w *model.Workload) {
	var template corev1.PodTemplateSpec
	if given, found, _ := unstructured.NestedMap(raw.Object, "spec", "template"); found {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(given, &template) // What is not a pod's template gives nothing.
	} else {
		rest := raw.DeepCopy()
		unstructured.RemoveNestedField(rest.Object, fields(c.kind.Size)...)
		spec, _, _ := unstructured.NestedMap(rest.Object, "spec")
		w.Template = hash(spec)
	}
	size, sized, _ := unstructured.NestedInt64(raw.Object, fields(c.kind.Size)...)
	w.SetPods(new(int32(size)), nil, template) //nolint:gosec // A scale subresource has an int32.
	// A kind whose pods have names of their own has a serviceName, as a StatefulSet has.
	governing, _, _ := unstructured.NestedString(raw.Object, "spec", "serviceName")
	w.Names.Known = len(template.Spec.Containers) > 0 && governing == ""
	w.Selector, w.PodsBySelector = customSelector(raw, c.kind.Selector, template.Labels), true
	if len(w.PodLabels) == 0 {
		w.PodLabels, _ = labels.ConvertSelectorToLabelsMap(w.Selector) // Without labels it has no Service, which is a risk.
	}

	// Argo's Rollouts give the generation as text.
	status, _, _ := unstructured.NestedFieldNoCopy(raw.Object, "status", "observedGeneration")
	observed, err := strconv.ParseInt(fmt.Sprint(status), 10, 64)
	w.NoObservedGeneration, w.Observed = err != nil, err != nil || observed >= w.Generation
	w.RolledOut = w.Observed
	switch {
	case !sized:
		w.Size, w.Unsupported = 1, "it has no size at "+c.kind.Size+": set one, or correct the kind's sizePath in the chart's values"
	case w.Selector == "":
		w.Unsupported = "it has no selector, so its pods cannot be found: give the kind's selectorPath in the chart's values"
	}
}

func customSelector(raw *unstructured.Unstructured, path string, podLabels map[string]string) string {
	if text, _, _ := unstructured.NestedString(raw.Object, fields(path)...); text != "" {
		if _, err := labels.Parse(text); err == nil {
			return text
		}
	}
	var given metav1.LabelSelector
	fields, _, _ := unstructured.NestedMap(raw.Object, "spec", "selector")
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &given) // What is not a selector gives an empty one.
	if selector, err := metav1.LabelSelectorAsSelector(&given); err == nil && !selector.Empty() {
		return selector.String()
	}
	return labels.Set(podLabels).String()
}
