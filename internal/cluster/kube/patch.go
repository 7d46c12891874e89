package kube

import (
	"context"
	"encoding/json"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/ownership"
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

// A Storer is the typed client of one resource.
type Storer[T metav1.Object] interface {
	Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error)
	Update(ctx context.Context, object T, options metav1.UpdateOptions) (T, error)
}

// Store creates an object that has no resource version, and else replaces the one at that version.
func Store[T metav1.Object](ctx context.Context, client Storer[T], object T) (T, error) {
	if object.GetResourceVersion() == "" {
		return client.Create(ctx, object, metav1.CreateOptions{FieldManager: ownership.FieldManager})
	}
	object.SetManagedFields(nil) // A cache's are trimmed. With none given, the server keeps its own.
	return client.Update(ctx, object, metav1.UpdateOptions{FieldManager: ownership.FieldManager})
}
