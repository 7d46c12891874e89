package kube

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
)

// A Queue has the objects that need a look. It gives each to one worker at a time.
type Queue = workqueue.TypedRateLimitingInterface[types.UID]

// Work has workers handle what comes into a queue, and returns once ctx has ended and they have. A key whose handling
// fails comes again, at the queue's rate.
func Work(ctx context.Context, queue Queue, workers int, handle func(types.UID) error) {
	var working sync.WaitGroup
	for range workers {
		working.Go(func() {
			for key, closed := queue.Get(); !closed && ctx.Err() == nil; key, closed = queue.Get() {
				if handle(key) == nil {
					queue.Forget(key)
				} else {
					queue.AddRateLimited(key)
				}
				queue.Done(key)
			}
		})
	}
	<-ctx.Done()
	queue.ShutDown()
	working.Wait()
}

// NewQueue returns a queue in which a key that keeps failing waits for longest.
func NewQueue(longest time.Duration) Queue {
	limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[types.UID](5*time.Millisecond, longest)
	return workqueue.NewTypedRateLimitingQueue(limiter)
}
