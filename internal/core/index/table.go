// Package index keeps objects in memory, and finds them by name or by key.
package index

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Object is a pointer to an API object, or to the part of one that Torpor keeps.
type Object interface {
	comparable
	GetNamespace() string
	GetName() string
	GetUID() types.UID
	GetResourceVersion() string
}

// Options say how a Table files its objects. Each may be nil.
type Options[T Object] struct {
	// Keys returns those under which Lookup finds an object.
	Keys func(T) []string
	// Rarest returns sets of keys. The object is put under the key of each set that has the fewest. Whoever looks under a
	// whole set finds it, and few others, even if thousands have one of those keys in common.
	Rarest func(T) [][]string
	// OnChange is called after each change, with nil for the side that does not exist. It must not block.
	OnChange func(before, after T)
}

// A Table has one writer at a time, and any number of readers. Its objects must not be changed.
type Table[T Object] struct {
	options Options[T]
	// mu is not held during OnChange, which may read the table.
	mu      sync.RWMutex
	objects map[types.NamespacedName]T
	index   buckets[T]
}

// New returns an empty table.
func New[T Object](options Options[T]) *Table[T] {
	return &Table[T]{options: options, objects: map[types.NamespacedName]T{}, index: newBuckets[T]()}
}

// Get returns the object, or nil.
func (t *Table[T]) Get(namespace, name string) T {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.objects[types.NamespacedName{Namespace: namespace, Name: name}]
}

// All returns every object, in no order.
func (t *Table[T]) All() []T {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.AppendSeq(make([]T, 0, len(t.objects)), maps.Values(t.objects))
}

// Lookup returns the objects that are under a key, in no order.
func (t *Table[T]) Lookup(key string) []T {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.index.lookup(key)
}

// Count returns how many objects are under a key, at a cost that does not grow with them.
func (t *Table[T]) Count(key string) int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.index.count(key)
}

// Set adds an object, in place of any with its name.
func (t *Table[T]) Set(object T) { t.Swap(t.Get(object.GetNamespace(), object.GetName()), object) }

// Swap replaces one version of an object with another. Either may be nil.
func (t *Table[T]) Swap(before, after T) {
	var none T
	staleKeys, staleChoices := t.filing(before)
	keys, choices := t.filing(after)
	t.mu.Lock()
	for _, key := range slices.Concat(append(staleChoices, staleKeys)...) {
		t.index.remove(key, before)
	}
	for _, choice := range choices {
		keys = append(keys, slices.MinFunc(choice, func(a, b string) int { return t.index.count(a) - t.index.count(b) }))
	}
	for _, key := range keys {
		t.index.add(key, after)
	}
	if before != none {
		delete(t.objects, types.NamespacedName{Namespace: before.GetNamespace(), Name: before.GetName()})
	}
	if after != none {
		t.objects[types.NamespacedName{Namespace: after.GetNamespace(), Name: after.GetName()}] = after
	}
	t.mu.Unlock()
	if t.options.OnChange != nil {
		t.options.OnChange(before, after)
	}
}

func (t *Table[T]) filing(object T) (keys []string, choices [][]string) {
	var none T
	if object != none && t.options.Keys != nil {
		keys = t.options.Keys(object)
	}
	if object != none && t.options.Rarest != nil {
		choices = slices.DeleteFunc(t.options.Rarest(object), func(keys []string) bool { return len(keys) == 0 })
	}
	return keys, choices
}
