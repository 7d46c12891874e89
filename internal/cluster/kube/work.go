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

// A Signal tells one goroutine that something has changed since it last looked.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Forever is a span that does not pass.
const Forever time.Duration = 1<<63 - 1

// Each calls do whenever the signal is raised, until ctx ends.
func (s Signal) Each(ctx context.Context, do func()) {
	for s.Await(ctx, Forever) {
		do()
	}
}

// Await returns once the signal is raised or span has passed, and reports whether ctx still lasts.
func (s Signal) Await(ctx context.Context, span time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-s:
	case <-time.After(span):
	}
	return ctx.Err() == nil
}

// Pause returns once span has passed, and reports whether ctx still lasts.
func Pause(ctx context.Context, span time.Duration) bool { return Signal(nil).Await(ctx, span) }
