package scaling

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/torpor/torpor/internal/core/model"
)

// custom scales a kind from the chart's kinds, of which only that entry is known.
type custom struct{ kind model.Kind }

func (c custom) Traits() Traits {
	traits := Traits{Kind: c.kind, SizePath: c.kind.Size, ChildSuffix: replicaSetSuffix, UniquePods: c.kind.Operated()}
	traits.NotePrefix = knownAs(c.kind.Resource.GroupResource().String()).notePrefix
	if traits.NotePrefix != "" {
		traits.Through = replicaSets()
	}
	// A namesake of a built-in kind, such as OpenKruise's StatefulSet, has pods like that one's.
	for _, way := range builtIn() {
		if namesake := way.Traits(); namesake.Kind.Name == c.kind.Name {
			traits.ChildSuffix, traits.UniquePods = namesake.ChildSuffix, namesake.UniquePods
		}
	}
	return traits
}

func (c custom) Resize(size int32) json.RawMessage { return setField(c.kind.Size, size) }

// PodTemplate returns the one at .spec.template of an object of any kind, which is empty if there is none.
func PodTemplate(raw *unstructured.Unstructured) (template corev1.PodTemplateSpec, found bool) {
	given, found, _ := unstructured.NestedMap(raw.Object, "spec", "template")
	model.DropAbsurdQuantities(given)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(given, &template) // What is not a pod's template gives nothing.
	return template, found
}

// Read takes all that the kind's entry does not give from the fields that such kinds usually have.
func (c custom) Read(raw *unstructured.Unstructured, w *model.Workload) {
	template, found := PodTemplate(raw)
	if !found {
		w.Template = c.specHash(raw)
	}
	known := knownAs(c.kind.Resource.GroupResource().String())
	size, sized := c.size(raw, known)
	if c.kind.Sleep.Exists() {
		w.Switch = c.kind.Sleep.Read(raw)
		if w.Switch == c.kind.Sleep.Value {
			size = 0
		}
	}
	if c.kind.Operated() {
		template = known.podTemplate(c.kind, raw, template)
	}
	w.SetPods(&size, nil, template)
	w.RoleLabels, w.Scrapes, w.PodsBySelector = known.roleLabels, known.scrapes, true
	for _, path := range known.fixedSelectors {
		if name, _, _ := unstructured.NestedString(raw.Object, model.Fields(path)...); name != "" {
			w.FixedSelectors = append(w.FixedSelectors, name)
		}
	}
	if c.kind.Operated() {
		w.Selector, w.Names = ownLabels(c.kind.PodLabels, w.Name).String(), known.podNames(raw)
		w.PassingData, w.WritesClaim, w.Fittings = "", false, nil // Its volumes and containers are only in what the operator makes.
		// That the operator has seen a version does not show that the workloads below it have.
		w.NoObservedGeneration, w.Observed, w.RolledOut = true, true, true
	} else {
		c.readScalable(raw, template, w)
	}
	if known.readMore != nil {
		known.readMore(raw, w)
	}
	switch {
	case !sized:
		w.Size, w.Unsupported = 1, "it has no size at "+c.kind.Size+": set one, or correct the kind's sizePath in the chart's values"
	case w.Selector == "":
		w.Unsupported = "it has no selector, so its pods cannot be found: give the kind's selectorPath or podLabels in the chart's values"
	}
}

// size returns how many pods an object has unless its switch stops them, and whether that is known.
func (c custom) size(raw *unstructured.Unstructured, known knownKind) (size int32, sized bool) {
	given, found, _ := unstructured.NestedInt64(raw.Object, model.Fields(c.kind.Size)...)
	size = int32(min(max(given, 0), math.MaxInt32)) //nolint:gosec // Bounded, since its schema may allow any number.
	switch {
	case c.kind.Sleep.Exists():
		return max(size, 1), true
	case !found && known.entry.Size == c.kind.Size:
		return 1, true
	}
	return size, found
}

// specHash stands in for the hash of a pod template. A sleep must not change it.
func (c custom) specHash(raw *unstructured.Unstructured) string {
	rest := raw.DeepCopy()
	unstructured.RemoveNestedField(rest.Object, model.Fields(c.kind.Size)...)
	path := model.Fields(c.kind.Sleep.Path)
	unstructured.RemoveNestedField(rest.Object, path...)
	// Torpor's write may have made the objects around the switch.
	for depth := len(path) - 1; depth > 1; depth-- {
		if around, found, _ := unstructured.NestedMap(rest.Object, path[:depth]...); found && len(around) == 0 {
			unstructured.RemoveNestedField(rest.Object, path[:depth]...)
		}
	}
	spec, _, _ := unstructured.NestedMap(rest.Object, "spec")
	return hash(spec)
}

// readScalable reads the pods and the progress of a kind that is made like a built-in one.
func (c custom) readScalable(raw *unstructured.Unstructured, template corev1.PodTemplateSpec, w *model.Workload) {
	// A kind whose pods have names of their own has a serviceName, as a StatefulSet has.
	governing, _, _ := unstructured.NestedString(raw.Object, "spec", "serviceName")
	w.Names.Known = len(template.Spec.Containers) > 0 && governing == ""
	w.Selector = customSelector(raw, c.kind.Selector, template.Labels)
	if len(w.PodLabels) == 0 {
		w.PodLabels, _ = labels.ConvertSelectorToLabelsMap(w.Selector) // Without labels it has no Service, which is a risk.
	}

	// Argo's Rollouts give the generation as text.
	status, _, _ := unstructured.NestedFieldNoCopy(raw.Object, "status", "observedGeneration")
	observed, err := strconv.ParseInt(fmt.Sprint(status), 10, 64)
	// An annotation raises no generation.
	w.NoObservedGeneration = err != nil || c.kind.Sleep.Annotation != ""
	w.Observed = w.NoObservedGeneration || observed >= w.Generation
	w.RolledOut = w.Observed
}

func customSelector(raw *unstructured.Unstructured, path string, podLabels map[string]string) string {
	if text, _, _ := unstructured.NestedString(raw.Object, model.Fields(path)...); text != "" {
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

// subresource scales any other kind, as kubectl scale does. Its size and selector are in its Scale, not in the object.
type subresource struct{ kind model.Kind }

func (s subresource) Traits() Traits {
	return Traits{Kind: s.kind, SizePath: replicasPath, Subresource: "scale", ChildSuffix: replicaSetSuffix}
}

func (subresource) Resize(size int32) json.RawMessage { return setField(replicasPath, size) }

func (subresource) Read(_ *unstructured.Unstructured, w *model.Workload) { w.PodsBySelector = true }
