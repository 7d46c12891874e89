package cache

import (
	"context"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/ownership"
	"github.com/torpor/torpor/internal/routing"
)

// patcher is the typed client of Services or of Ingresses.
type patcher[T metav1.Object] interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (T, error)
	Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, options metav1.PatchOptions, subresources ...string) (T, error)
}

// putter is the mirror of either.
type putter[T metav1.Object] interface{ Put(T) }

// Reroute makes one write of routing, on the version that it was decided on, and shows its result in the cache at once.
func (c *Cache) Reroute(ctx context.Context, write routing.Write) error {
	typed := c.Clients.Typed
	if change := write.Service; change != nil {
		err := patch(ctx, typed.Core.Services(change.Before.Namespace), c.services, change.Before, change.After)
		return fault.Wrap(err, "change service/"+change.Before.Name)
	}
	if change := write.Ingress; change != nil {
		err := patch(ctx, typed.Networking.Ingresses(change.Before.Namespace), c.ingresses, change.Before, change.After)
		return fault.Wrap(err, "change ingress/"+change.Before.Name)
	}
	return c.writeSlice(ctx, write.Slice.Before, write.Slice.After)
}

func patch[T metav1.Object](ctx context.Context, client patcher[T], mirror putter[T], before, after T) error {
	body, err := kube.MergePatch(before, after)
	if err != nil {
		return err
	}
	written, err := client.Patch(ctx, before.GetName(), types.MergePatchType, body, metav1.PatchOptions{FieldManager: ownership.FieldManager})
	if err != nil {
		return err
	}
	mirror.Put(trim(written))
	return disown(ctx, client, mirror, written)
}

// Disown takes Torpor out of the managedFields of a route's Service and Ingresses, where a crash has left it in.
func (c *Cache) Disown(ctx context.Context, r routing.Route) error {
	typed := c.Clients.Typed
	for _, ingress := range r.Ingresses {
		if err := disown(ctx, typed.Networking.Ingresses(ingress.Namespace), c.ingresses, ingress); err != nil {
			return err
		}
	}
	if r.Service == nil {
		return nil
	}
	return disown(ctx, typed.Core.Services(r.Service.Namespace), c.services, r.Service)
}

func disown[T metav1.Object](ctx context.Context, client patcher[T], mirror putter[T], cached T) error {
	if !ownership.Owns(cached.GetManagedFields()) {
		return nil
	}
	err := kube.Retry{Interval: 10 * time.Millisecond}.Do(ctx, func(ctx context.Context) error {
		current, err := client.Get(ctx, cached.GetName(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		if ownership.Owns(current.GetManagedFields()) {
			body, err := ownership.DisownPatch(current)
			if err != nil {
				return err
			}
			current, err = client.Patch(ctx, current.GetName(), types.MergePatchType, body, metav1.PatchOptions{FieldManager: ownership.FieldManager})
			if err != nil {
				return err
			}
		}
		mirror.Put(trim(current))
		return nil
	})
	return fault.Wrap(err, "clear the managedFields of "+cached.GetName())
}

func (c *Cache) writeSlice(ctx context.Context, before, after *discoveryv1.EndpointSlice) error {
	if after == nil {
		err := c.Clients.Typed.Slices.EndpointSlices(before.Namespace).
			Delete(ctx, before.Name, *metav1.NewRVDeletionPrecondition(before.ResourceVersion))
		if err != nil && !apierrors.IsNotFound(err) {
			return fault.Wrap(err, "delete endpointslice/"+before.Name)
		}
		c.slices.Drop(before)
		return nil
	}
	client := c.Clients.Typed.Slices.EndpointSlices(after.Namespace)
	var written *discoveryv1.EndpointSlice
	var err error
	if before == nil {
		written, err = client.Create(ctx, after, metav1.CreateOptions{FieldManager: ownership.FieldManager})
	} else {
		after.ManagedFields = nil // The cache's are trimmed. With none given, the server keeps its own.
		written, err = client.Update(ctx, after, metav1.UpdateOptions{FieldManager: ownership.FieldManager})
	}
	if err != nil {
		return fault.Wrap(err, "write endpointslice/"+after.Name)
	}
	c.slices.Put(trim(written))
	return nil
}
