package remote

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/object"
)

// Watch calls changed at the start and after each change of a workload, until ctx ends or changed fails.
func (c *Client) Watch(ctx context.Context, namespace string, changed func() error) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	further := c.furtherKinds(ctx, namespace)
	signal := kube.NewSignal()
	for i, kind := range append(object.Kinds(), further...) {
		mirror := kube.NewMirror(c.Clients.Dynamic.Resource(kind.Resource).Namespace(namespace), kube.Source[*unstructured.Unstructured, *object.Workload]{
			What:     kind.Resource.Resource,
			Keep:     func(raw *unstructured.Unstructured) *object.Workload { return object.ReadWorkload(kind, raw) },
			OnChange: func(_, _ *object.Workload) { signal.Raise() },
		})
		if err := mirror.Start(ctx, &running); err != nil && (i == 0 || !apierrors.IsForbidden(err)) {
			return err
		}
	}
	for {
		if err := changed(); err != nil && ctx.Err() == nil {
			return err
		}
		select {
		case <-signal:
		case <-ctx.Done():
			return nil
		}
	}
}
