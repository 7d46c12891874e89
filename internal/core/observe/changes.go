package observe

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/companion"
	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/scaling"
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

// The rest of this file tells the subscribers which apps a change concerns.

func (c *Cluster) notify(uid types.UID) {
	if uid != "" {
		c.Changes.Workload.Publish(uid)
	}
}

func (c *Cluster) notifyService(service *corev1.Service) {
	c.notify(routing.ServiceOwner(service))
	c.notifyStranded(service)
	for _, w := range c.selected(service) {
		c.notifyWorkload(w)
	}
}

// notifyNamed tells the apps whose pods a Service may select by a label that those get as they run.
func (c *Cluster) notifyNamed(service *corev1.Service) {
	selector := selectorOf(service)
	var named []*model.Workload
	for _, m := range c.Kinds() {
		named = append(named, selecting(m.Table, service.Namespace, selector)...)
	}
	for _, pod := range narrowest(c.Objects.Pods, service.Namespace, selector) {
		if selects(selector, pod.Labels) {
			named = append(named, c.runners(pod)...)
		}
	}
	for _, w := range named {
		c.notify(w.UID)
	}
}

// notifySelecting tells the apps whose Services would also select a pod with these labels.
func (c *Cluster) notifySelecting(namespace string, podLabels map[string]string) {
	for _, service := range selecting(c.Objects.Services, namespace, model.AnyOrdinal(podLabels)) {
		if selects(selectorOf(service), labels.Set(podLabels)) {
			c.notifyService(service)
		}
	}
}

// notifyOperated tells the apps that an operator of this name calls.
func (c *Cluster) notifyOperated(name string) {
	if name == companion.KEDAOperator {
		c.Changes.Everything.ring()
	}
	for _, m := range c.Kinds() {
		if name != "" && scaling.CallingOperator(m.Kind) == name {
			for _, w := range m.All() {
				c.notify(w.UID)
			}
		}
	}
}

func (c *Cluster) notifyNamespace(namespace string) {
	for _, w := range c.lookup(namespaceKey(namespace)) {
		c.notify(w.UID)
	}
	for _, cron := range c.Objects.CronJobs.Lookup(namespaceKey(namespace)) {
		c.Changes.CronJob.Publish(cron.UID)
	}
}
