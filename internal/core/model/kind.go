package model

import "k8s.io/apimachinery/pkg/runtime/schema"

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
