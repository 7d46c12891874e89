package model

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Decode returns those fields of another project's object that a type has.
func Decode[Wanted any](raw *unstructured.Unstructured) (wanted Wanted) {
	text, _ := raw.MarshalJSON()      // It came from JSON.
	_ = json.Unmarshal(text, &wanted) // A field of another type is left out, and the rest is read.
	return wanted
}
