package kube

import (
	"encoding/json"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/fault"
)

// MergePatch returns the patch that turns before into after. The server refuses it once the object has changed.
func MergePatch[T metav1.Object](before, after T) ([]byte, error) {
	from, err := json.Marshal(before)
	if err != nil {
		return nil, fault.Wrap(err, "encode "+before.GetName())
	}
	to, err := json.Marshal(after)
	if err != nil {
		return nil, fault.Wrap(err, "encode "+after.GetName())
	}
	patch, err := jsonpatch.CreateMergePatch(from, to)
	if err != nil {
		return nil, fault.Wrap(err, "compare "+after.GetName())
	}
	precondition := `{"metadata":{"resourceVersion":"` + before.GetResourceVersion() + `"}}`
	patch, err = jsonpatch.MergeMergePatches(patch, []byte(precondition))
	return patch, fault.Wrap(err, "compare "+after.GetName())
}
