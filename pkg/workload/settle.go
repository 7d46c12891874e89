package workload

import (
	"context"
	"fmt"
	"io"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/model"
)

// sent is a change of size under a field manager's name that no other write has.
type sent struct {
	before  *model.Workload
	size    int32
	manager string
}

func (c *Client) send(ctx context.Context, s *sent) error {
	_, err := kube.Patch(ctx, c.clients, kube.TargetOf(s.before), kube.Change{ResourceVersion: s.before.ResourceVersion, Size: &s.size}, s.manager)
	return err
}

// settle finds out whether a write that got no answer was made. Sent again, it can succeed only if it was not. After a
// conflict, the version that followed its precondition shows by its managedFields who wrote it.
func (c *Client) settle(ctx context.Context, s *sent) (made bool, err error) {
	if err := c.send(ctx, s); !apierrors.IsConflict(err) {
		return err == nil, err
	}
	w := s.before
	history, err := c.clients.Dynamic.Resource(w.Kind.Resource).Namespace(w.Namespace).Watch(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("metadata.name", w.Name).String(), ResourceVersion: w.ResourceVersion,
	})
	if err != nil {
		return false, fault.Wrap(err, "read the history of "+w.Title())
	}
	defer history.Stop()
	event, open := <-history.ResultChan()
	if !open {
		return false, fault.Wrap(io.ErrUnexpectedEOF, "read the history of "+w.Title())
	}
	next, ok := event.Object.(*unstructured.Unstructured)
	if !ok || next.GetUID() != w.UID || len(next.GetManagedFields()) == 0 {
		return false, fmt.Errorf("the history of %s does not show who changed it", w.Title())
	}
	return slices.ContainsFunc(next.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == s.manager }), nil
}
