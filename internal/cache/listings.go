package cache

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/routing"
)

// listsKey finds the slices that send new connections to a pod.
func listsKey(pod types.UID) string { return "lists " + string(pod) }

// A listing is one of Kubernetes' own slices in the install's home.
type listing struct {
	metav1.ObjectMeta
	lists bool
}

// WatchListings returns a function that counts the slices which send new connections to a DLX pod. Those are Torpor's, and
// those that Kubernetes writes for the Services that select the DLX. Until the latter are read, they count as one.
func (c *Cache) WatchListings(ctx context.Context, pod types.UID) (count func() int, stop func()) {
	others := kube.NewMirror(c.Clients.Typed.Slices.EndpointSlices(c.first.Namespace), kube.Source[*discoveryv1.EndpointSlice, *listing]{
		What: "the endpoints in the install's home", Labels: discoveryv1.LabelManagedBy + "=endpointslice-controller.k8s.io",
		Keep: func(slice *discoveryv1.EndpointSlice) *listing {
			return &listing{identity(slice), slices.ContainsFunc(routing.Chosen(slice), func(e discoveryv1.Endpoint) bool {
				return e.TargetRef != nil && e.TargetRef.UID == pod
			})}
		},
		Index: func(l *listing) []string {
			if l.lists {
				return []string{listsKey(pod)}
			}
			return nil
		},
	})
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	var tried atomic.Bool
	running.Go(func() {
		_ = others.Start(ctx, &running) // Without them, the wait for connections to stop coming must do.
		tried.Store(true)
	})
	count = func() int {
		if !tried.Load() {
			return c.slices.Count(listsKey(pod)) + 1
		}
		return c.slices.Count(listsKey(pod)) + others.Count(listsKey(pod))
	}
	return count, func() {
		cancel()
		running.Wait()
	}
}
