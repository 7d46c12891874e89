// Package index keeps objects in memory, and finds them by name or by key.
package index

import (
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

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
	version atomic.Uint64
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

// Version rises with each change.
func (t *Table[T]) Version() uint64 { return t.version.Load() }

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
	t.version.Add(1)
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

// buckets find objects by key. Most keys have one object, and a cluster has several keys for each pod, so they keep
// neither a key's text nor a set for that one.
type buckets[T Object] struct {
	seed   maphash.Seed
	byHash map[uint64]bucket[T]
}

// A bucket has one object, or else many.
type bucket[T Object] struct {
	one  T
	many map[T]struct{}
}

func newBuckets[T Object]() buckets[T] { return buckets[T]{maphash.MakeSeed(), map[uint64]bucket[T]{}} }

func (x buckets[T]) add(key string, object T) {
	hash := maphash.String(x.seed, key)
	switch b, found := x.byHash[hash]; {
	case !found:
		x.byHash[hash] = bucket[T]{one: object}
	case b.many != nil:
		b.many[object] = struct{}{}
	case b.one != object:
		x.byHash[hash] = bucket[T]{many: map[T]struct{}{b.one: {}, object: {}}}
	}
}

// remove does nothing if the object is not under the key.
func (x buckets[T]) remove(key string, object T) {
	hash := maphash.String(x.seed, key)
	b := x.byHash[hash]
	delete(b.many, object)
	if b.one == object || b.many != nil && len(b.many) == 0 {
		delete(x.byHash, hash)
	}
}

func (x buckets[T]) count(key string) int {
	b, found := x.byHash[maphash.String(x.seed, key)]
	if found && b.many == nil {
		return 1
	}
	return len(b.many)
}

func (x buckets[T]) lookup(key string) []T {
	b, found := x.byHash[maphash.String(x.seed, key)]
	if found && b.many == nil {
		return []T{b.one}
	}
	return slices.AppendSeq(make([]T, 0, len(b.many)), maps.Keys(b.many))
}
