package workload

import (
	"context"
	"encoding/json"

	"github.com/nuclio/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/live"
	"github.com/torpor/torpor/internal/object"
)

// A Write changes a workload's size and metadata at once, or not at all.
type Write struct {
	// ResourceVersion is the version that the write was decided on. At any other, it fails with a conflict.
	ResourceVersion string
	// Size is nil to leave the size alone.
	Size *int32
	// Labels and Annotations set a key, or remove it for nil.
	Labels, Annotations map[string]*string
}

// Write makes one write, with no retry, and returns the workload as it then is. ref must name a Deployment, a
// StatefulSet or a Job with its kind. Call Disown afterwards.
func (c *Client) Write(ctx context.Context, ref Ref, write Write) (*unstructured.Unstructured, error) {
	kind, err := c.kind(ref)
	if err != nil {
		return nil, err
	}
	if !kind.Known() {
		return nil, errors.Errorf("%s in %s cannot take its size and metadata in one write: use Scale", ref, ref.Namespace)
	}
	return c.write(ctx, kind, ref, write, kube.FieldManager)
}

func (c *Client) kind(ref Ref) (object.Kind, error) {
	if ref.Kind == "" {
		return object.Kind{}, errors.Errorf("the kind of %s in %s is not given: give one, such as deployment", ref, ref.Namespace)
	}
	kinds, err := live.Kinds(c.clients, ref.Kind)
	if err != nil {
		return object.Kind{}, err
	}
	return kinds[0], nil
}

func (c *Client) write(ctx context.Context, kind object.Kind, ref Ref, write Write, manager string) (*unstructured.Unstructured, error) {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion,omitempty"`
			Labels          map[string]*string `json:"labels,omitempty"`
			Annotations     map[string]*string `json:"annotations,omitempty"`
		} `json:"metadata"`
		Spec map[string]int32 `json:"spec,omitempty"`
	}
	patch.Metadata.ResourceVersion, patch.Metadata.Labels, patch.Metadata.Annotations = write.ResourceVersion, write.Labels, write.Annotations
	if write.Size != nil {
		patch.Spec = map[string]int32{kind.SizeField(): *write.Size}
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, fault.Wrap(err, "encode the change of "+ref.String())
	}
	var subresource []string
	if !kind.Known() {
		subresource = []string{"scale"}
	}
	written, err := c.clients.Dynamic.Resource(kind.Resource).Namespace(ref.Namespace).
		Patch(ctx, ref.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: manager}, subresource...)
	return written, fault.Wrap(err, "change "+ref.String()+" in "+ref.Namespace)
}

// Disown takes this package's writes out of the workload's managedFields. Until then, a server-side apply that sets
// one of the written fields, such as a Helm upgrade, fails with a conflict. ref must have its kind.
func (c *Client) Disown(ctx context.Context, ref Ref) error {
	kind, err := c.kind(ref)
	if err != nil {
		return err
	}
	resource := c.clients.Dynamic.Resource(kind.Resource).Namespace(ref.Namespace)
	return Retry{Interval: conflictPause}.Do(ctx, func(ctx context.Context) error {
		current, err := resource.Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil || !kube.Owns(current.GetManagedFields()) {
			return fault.Wrap(err, "read "+ref.String()+" in "+ref.Namespace)
		}
		patch, err := kube.DisownPatch(current)
		if err == nil {
			_, err = resource.Patch(ctx, ref.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
		}
		return fault.Wrap(err, "clear the managedFields of "+ref.String()+" in "+ref.Namespace)
	})
}
