package observe

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/index"
)

// Changes tell what needs a new look.
type Changes struct {
	// Each of these gives the UID of an object that a change concerns. It may be gone.
	Workload, CronJob, Companion Topic[types.UID]
	// Departure gives the last state of each of the install's apps that is deleted or loses its record.
	Departure Topic[*app.App]
	// Everything concerns all objects, and Kinds the install's custom kinds. Ports is for the port table and the DLX's
	// listeners, and Room for a pod that changes or cannot be made.
	Everything, Kinds, Ports, Room Bell
}

// A Topic passes values on to its subscribers. The zero value is ready.
type Topic[T any] struct {
	mu          sync.RWMutex
	subscribers []*func(T)
}

// Subscribe has tell called with each value, until cancel. It must not block.
func (t *Topic[T]) Subscribe(tell func(T)) (cancel func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.subscribers = append(slices.Clip(t.subscribers), &tell)
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.subscribers = slices.DeleteFunc(slices.Clone(t.subscribers), func(other *func(T)) bool { return other == &tell })
	}
}

// Publish calls the subscribers.
func (t *Topic[T]) Publish(value T) {
	for _, tell := range t.listeners() {
		(*tell)(value)
	}
}

func (t *Topic[T]) listeners() []*func(T) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.subscribers
}

// A Bell is a Topic without a value.
type Bell struct{ topic Topic[struct{}] }

// Subscribe is that of a Topic.
func (b *Bell) Subscribe(tell func()) (cancel func()) {
	return b.topic.Subscribe(func(struct{}) { tell() })
}

func (b *Bell) ring() { b.topic.Publish(struct{}{}) }

func (c *Cluster) listened() bool {
	return len(c.Changes.Workload.listeners())+len(c.Changes.CronJob.listeners())+len(c.Changes.Companion.listeners()) > 0
}

// onChange makes a table's OnChange, which passes both sides of a change to concerns. Nobody listens while the tables
// fill, so that costs nothing then.
func onChange[T index.Object](c *Cluster, concerns func(T)) func(before, after T) {
	return func(before, after T) {
		var none T
		for _, side := range []T{before, after} {
			if side != none && c.listened() {
				concerns(side)
			}
		}
	}
}
