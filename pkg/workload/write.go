package workload

import (
	"context"

	"github.com/nuclio/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/live"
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
	target, err := c.target(ref)
	if err != nil {
		return nil, err
	}
	if !target.Kind.Known() {
		return nil, errors.Errorf("%s in %s cannot take its size and metadata in one write: use Scale", ref, ref.Namespace)
	}
	change := live.Change{ResourceVersion: write.ResourceVersion, Size: write.Size, Labels: write.Labels, Annotations: write.Annotations}
	return live.Patch(ctx, c.clients, target, change, kube.FieldManager)
}

func (c *Client) target(ref Ref) (live.Target, error) {
	if ref.Kind == "" {
		return live.Target{}, errors.Errorf("the kind of %s in %s is not given: give one, such as deployment", ref, ref.Namespace)
	}
	kinds, err := live.Kinds(c.clients, ref.Kind)
	if err != nil {
		return live.Target{}, err
	}
	return live.Target{Kind: kinds[0], Namespace: ref.Namespace, Name: ref.Name}, nil
}

// Disown takes this package's writes out of the workload's managedFields. Until then, a server-side apply that sets
// one of the written fields, such as a Helm upgrade, fails with a conflict. ref must have its kind.
func (c *Client) Disown(ctx context.Context, ref Ref) error {
	target, err := c.target(ref)
	if err != nil {
		return err
	}
	return Retry{Interval: conflictPause}.Do(ctx, func(ctx context.Context) error { return live.Disown(ctx, c.clients, target) })
}
