package write

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/ownership"
	"github.com/torpor/torpor/internal/core/placeholder"
	"github.com/torpor/torpor/internal/core/scaling"
)

// AddPlaceholder makes the placeholder for a post. The cache keeps no pod template, so this reads the app's.
func (wr *Writer) AddPlaceholder(ctx context.Context, post placeholder.Post, name string) error {
	w, clients := post.Workload, wr.cache.Clients
	raw, err := clients.Dynamic.Resource(w.Kind.Resource).Namespace(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
	if err != nil {
		return fault.Wrap(err, "read "+w.Title())
	}
	ranges, err := clients.Typed.Core.LimitRanges(w.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fault.Wrap(err, "list the limitranges in "+w.Namespace)
	}
	template, _ := scaling.PodTemplate(raw) // An app without one has no post.
	set := placeholder.NewSet(post, name, template, ranges.Items)
	set, err = clients.Typed.Apps.ReplicaSets(w.Namespace).Create(ctx, set, metav1.CreateOptions{FieldManager: ownership.FieldManager})
	if err == nil {
		wr.cache.PlaceholderMirror.Put(placeholder.ReadSet(set))
	}
	return fault.Wrap(err, "create replicaset/"+name)
}

// DropPlaceholder deletes one. Its pod goes on for as long as callers come to it.
func (wr *Writer) DropPlaceholder(ctx context.Context, set *placeholder.Set) error {
	thisOne := metav1.NewPreconditionDeleteOptions(string(set.UID))
	err := wr.cache.Clients.Typed.Apps.ReplicaSets(set.Namespace).Delete(ctx, set.Name, *thisOne)
	if err != nil && !apierrors.IsNotFound(err) {
		return fault.Wrap(err, "delete replicaset/"+set.Name)
	}
	wr.cache.PlaceholderMirror.Drop(set)
	return nil
}
