package scaling

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/torpor/torpor/internal/core/model"
)

// This file works out what an operator makes for one of its objects.

// ownLabels fills an object's name into labels of the form a=b,c={name}.
func ownLabels(pattern, name string) labels.Set {
	set := labels.Set{}
	for pair := range strings.FieldsFuncSeq(pattern, func(r rune) bool { return r == ',' }) {
		key, value, _ := strings.Cut(pair, "=")
		set[key] = strings.ReplaceAll(value, model.NamePlaceholder, name)
	}
	return set
}

// podTemplate adds what is known of the operator's pods to the object's own template, which is often empty.
func (k knownKind) podTemplate(kind model.Kind, raw *unstructured.Unstructured, template corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	added, _, _ := unstructured.NestedStringMap(raw.Object, "spec", "podMetadata", "labels")
	template.Labels = labels.Merge(labels.Merge(template.Labels, added), ownLabels(k.otherLabels+","+kind.PodLabels, raw.GetName()))
	if len(template.Spec.Containers) > 0 {
		return template
	}
	main := corev1.Container{Ports: k.ports}
	if name, _, _ := unstructured.NestedString(raw.Object, "spec", "portName"); name != "" && k.program != "" {
		main.Ports[0].Name = name
	}
	resources, _, _ := unstructured.NestedMap(raw.Object, "spec", "resources")
	model.DropAbsurdQuantities(resources)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(resources, &main.Resources) // Only the savings need them.
	template.Spec.Containers = []corev1.Container{main}
	return template
}

func (k knownKind) podNames(raw *unstructured.Unstructured) model.PodNames {
	if k.program == "" {
		return model.PodNames{}
	}
	governing, _, _ := unstructured.NestedString(raw.Object, "spec", "serviceName")
	shards, _, _ := unstructured.NestedInt64(raw.Object, "spec", "shards")
	return model.PodNames{Known: shards <= 1, Subdomain: cmp.Or(governing, k.program+"-operated"), Numbered: true, Prefix: k.program + "-"}
}

// An Owner is the object for which a controller has made a workload.
type Owner struct {
	// Resource is guessed from Kind.
	Resource   schema.GroupResource
	Kind, Name string
}

// String returns KIND/NAME in lower case, as kubectl takes it.
func (o Owner) String() string { return model.KindName(o.Kind, o.Name) }

// Is reports whether the owner is of a kind.
func (o Owner) Is(kind model.Kind) bool {
	return strings.EqualFold(o.Kind, kind.Name) && o.Resource.Group == kind.Resource.Group
}

// OwnerOf returns a workload's owner, if it has one.
func OwnerOf(w *model.Workload) (Owner, bool) {
	if ref := metav1.GetControllerOfNoCopy(w); ref != nil {
		resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
		return Owner{resource.GroupResource(), ref.Kind, ref.Name}, true
	}
	if !(statefulSet{}).Traits().is(w.Kind) {
		return Owner{}, false
	}
	all := knownKinds()
	at := slices.IndexFunc(all, func(k knownKind) bool {
		return k.unownedParts &&
			ownLabels(labels.Set(k.entry.PodLabels).String(), w.Name).AsSelectorPreValidated().Matches(labels.Set(w.PodLabels))
	})
	if at < 0 {
		return Owner{}, false
	}
	resource := schema.ParseGroupResource(all[at].entry.Name)
	return Owner{resource, strings.TrimSuffix(resource.Resource, "s"), w.Name}, true
}

// IsPart reports whether part has been made for w.
func IsPart(part, w *model.Workload) bool {
	owner, owned := OwnerOf(part)
	return owned && owner.Is(w.Kind) && owner.Name == w.Name
}
