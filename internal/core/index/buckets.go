package index

import (
	"hash/maphash"
	"maps"
	"slices"
)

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
	if delete(b.many, object); b.one == object || b.many != nil && len(b.many) == 0 {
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
