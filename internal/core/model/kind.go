package model

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// NamePlaceholder stands for an object's name in its kind's PodLabels.
const NamePlaceholder = "{name}"

// A Kind is a kind of workload. Package scaling says how one is read, stopped and started.
type Kind struct {
	Name     string
	Resource schema.GroupVersionResource
	Paths
	// Sleep, if it exists, stops the pods in place of a size of zero. WakeValue takes its place where the value that it
	// had before is not known.
	Sleep     Switch
	WakeValue Scalar
	// PodLabels tell the pods of one object from all others, in the form a=b,c={name}.
	PodLabels string
}

// Operated reports whether an operator makes the kind's pods and Services, from something other than a pod template.
func (k Kind) Operated() bool { return k.PodLabels != "" }

// Paths say where a custom kind keeps its fields, as the scale subresource of its CustomResourceDefinition does. Only
// one with a size or a switch can be an app, since that and its record must change in one write.
type Paths struct {
	Size     string `json:"sizePath,omitempty"`
	Selector string `json:"selectorPath,omitempty"`
}

// A Switch is a field or an annotation, with the value that Torpor gives it. The zero value is no switch.
type Switch struct {
	// Path leads to a field of the spec, such as .spec.suspend. It is empty for an Annotation.
	Path       string `json:"path,omitempty"`
	Annotation string `json:"annotation,omitempty"`
	Value      Scalar `json:"value"`
}

// Exists reports whether there is a switch.
func (s Switch) Exists() bool { return s != Switch{} }

// String returns the switch as a manifest has it.
func (s Switch) String() string {
	return s.Annotation + strings.TrimPrefix(s.Path, ".") + ": " + string(s.Value)
}

// Fields returns the keys that lead to the switch from the top of an object.
func (s Switch) Fields() []string {
	if s.Annotation != "" {
		return []string{"metadata", "annotations", s.Annotation}
	}
	return Fields(s.Path)
}

// Fields returns the keys of a path such as .spec.replicas.
func Fields(path string) []string { return strings.Split(strings.TrimPrefix(path, "."), ".") }

// Read returns the value that the switch has in an object.
func (s Switch) Read(raw *unstructured.Unstructured) Scalar {
	value, _, _ := unstructured.NestedFieldNoCopy(raw.Object, s.Fields()...)
	if value == nil {
		return ""
	}
	text, _ := json.Marshal(value) // It came from JSON.
	return Scalar(text)
}

// Write gives the switch its Value in an object.
func (s Switch) Write(raw *unstructured.Unstructured) {
	var parsed unstructured.Unstructured
	if s.Value == "" || utiljson.Unmarshal([]byte(`{"value":`+s.Value+`}`), &parsed.Object) != nil {
		unstructured.RemoveNestedField(raw.Object, s.Fields()...)
		return
	}
	_ = unstructured.SetNestedField(raw.Object, parsed.Object["value"],
		s.Fields()...) // It fails for a path through a value, which no schema has.
}

// To returns the same switch with another value.
func (s Switch) To(value Scalar) Switch {
	s.Value = value
	return s
}

// SpecPatch returns the merge patch of a spec that gives the Path its Value.
func (s Switch) SpecPatch() json.RawMessage {
	patch, _ := s.Value.MarshalJSON() // It cannot fail.
	for _, field := range slices.Backward(Fields(s.Path)[1:]) {
		patch = fmt.Appendf(nil, "{%q:%s}", field, patch)
	}
	return patch
}

// A Scalar is the JSON of a string, a number or a boolean. An empty one stands for no value.
type Scalar string

// MarshalJSON gives null for no value, which in a merge patch removes the field.
func (s Scalar) MarshalJSON() ([]byte, error) {
	if s == "" {
		return []byte("null"), nil
	}
	return []byte(s), nil
}

// UnmarshalJSON spells a string in one way only, so that equal values compare as equal.
func (s *Scalar) UnmarshalJSON(text []byte) error {
	*s = Scalar(text)
	switch {
	case *s == "null":
		*s = ""
	case s.Text() != nil:
		spelled, err := json.Marshal(s.Text())
		*s = Scalar(spelled)
		return err
	}
	return nil
}

// Text returns the value if it is a string, or nil.
func (s Scalar) Text() *string {
	var text *string
	if json.Unmarshal([]byte(s), &text) != nil {
		return nil
	}
	return text
}

// Decode returns those fields of another project's object that a type has.
func Decode[Wanted any](raw *unstructured.Unstructured) (wanted Wanted) {
	text, _ := raw.MarshalJSON()      // It came from JSON.
	_ = json.Unmarshal(text, &wanted) // A field of another type is left out, and the rest is read.
	return wanted
}
