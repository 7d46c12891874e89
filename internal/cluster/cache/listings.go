package cache

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/routing"
)

// WatchListings returns a function that counts the slices which send new connections to a DLX pod. Those are Torpor's, and
// those that Kubernetes writes for the Services that select the DLX. Until the latter are read, they count as one.
func (c *Cache) WatchListings(ctx context.Context, pod types.UID) (count func() int, stop func()) {
	others := keep("the endpoints in the install's home", c.Clients.Typed.Slices.EndpointSlices(c.home),
		(*discoveryv1.EndpointSlice).DeepCopy, nil, discoveryv1.LabelManagedBy+"=endpointslice-controller.k8s.io")
	isPod := func(e discoveryv1.Endpoint) bool { return e.TargetRef != nil && e.TargetRef.UID == pod }
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	var tried atomic.Bool
	running.Go(func() {
		_ = others.Start(ctx, &running) // Without them, the wait for connections to stop coming must do.
		tried.Store(true)
	})
	count = func() int {
		listings := c.SlicesListing(pod)
		if !tried.Load() {
			return listings + 1
		}
		for _, slice := range others.All() {
			if slices.ContainsFunc(routing.Chosen(slice), isPod) {
				listings++
			}
		}
		return listings
	}
	return count, func() {
		cancel()
		running.Wait()
	}
}
