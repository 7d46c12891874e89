package write

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/ownership"
	"github.com/torpor/torpor/internal/core/routing"
)

// patcher is the typed client of Services or of Ingresses.
type patcher[T metav1.Object] interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (T, error)
	Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, options metav1.PatchOptions, parts ...string) (T, error)
}

// Reroute makes one write of routing.
func (wr *Writer) Reroute(ctx context.Context, write routing.Write) error {
	typed := wr.cache.Clients.Typed
	if change := write.Service; change != nil {
		err := patch(ctx, typed.Core.Services(change.Before.Namespace), wr.putService, change.Before, change.After)
		return fault.Wrap(err, "change service/"+change.Before.Name)
	}
	if change := write.Ingress; change != nil {
		err := patch(ctx, typed.Networking.Ingresses(change.Before.Namespace), wr.cache.IngressMirror.Put, change.Before, change.After)
		return fault.Wrap(err, "change ingress/"+change.Before.Name)
	}
	return wr.writeSlice(ctx, write.Slice.Before, write.Slice.After)
}

func patch[T metav1.Object](ctx context.Context, client patcher[T], put func(T), before, after T) error {
	body, err := kube.MergePatch(before, after)
	if err != nil {
		return err
	}
	written, err := client.Patch(ctx, before.GetName(), types.MergePatchType, body,
		metav1.PatchOptions{FieldManager: ownership.FieldManager})
	if err != nil {
		return err
	}
	put(ownership.Trim(written))
	return disown(ctx, client, put, written)
}

// Disown takes Torpor out of the managedFields of a route's Service and Ingresses, where a crash has left it in.
func (wr *Writer) Disown(ctx context.Context, r routing.Route) error {
	typed := wr.cache.Clients.Typed
	for _, ingress := range r.Ingresses {
		err := disown(ctx, typed.Networking.Ingresses(ingress.Namespace), wr.cache.IngressMirror.Put, ingress)
		if err != nil {
			return err
		}
	}
	if r.Service == nil {
		return nil
	}
	return disown(ctx, typed.Core.Services(r.Service.Namespace), wr.putService, r.Service)
}

func disown[T metav1.Object](ctx context.Context, client patcher[T], put func(T), cached T) error {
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
			current, err = client.Patch(ctx, current.GetName(), types.MergePatchType, body,
				metav1.PatchOptions{FieldManager: ownership.FieldManager})
			if err != nil {
				return err
			}
		}
		put(ownership.Trim(current))
		return nil
	})
	return fault.Wrap(err, "clear the managedFields of "+cached.GetName())
}

func (wr *Writer) writeSlice(ctx context.Context, before, after *discoveryv1.EndpointSlice) error {
	if after == nil {
		err := wr.cache.Clients.Typed.Slices.EndpointSlices(before.Namespace).
			Delete(ctx, before.Name, *metav1.NewRVDeletionPrecondition(before.ResourceVersion))
		if err != nil && !apierrors.IsNotFound(err) {
			return fault.Wrap(err, "delete endpointslice/"+before.Name)
		}
		wr.cache.SliceMirror.Drop(index.Pack(before))
		return nil
	}
	written, err := kube.Store(ctx, wr.cache.Clients.Typed.Slices.EndpointSlices(after.Namespace), after)
	if err == nil {
		wr.cache.SliceMirror.Put(index.Pack(ownership.Trim(written)))
	}
	return fault.Wrap(err, "write endpointslice/"+after.Name)
}

func (wr *Writer) putService(service *corev1.Service) {
	wr.cache.ServiceMirror.Put(index.Pack(service))
}
