package kube

import (
	"hash/maphash"
	"maps"
	"slices"
)

// An index finds objects by key. Most keys have one object, and a cluster has several keys for each pod, so it keeps
// neither a key's text nor a set for that one.
type index[T Object] struct {
	seed    maphash.Seed
	buckets map[uint64]bucket[T]
}

// A bucket has one object, or else many.
type bucket[T Object] struct {
	one  T
	many map[T]struct{}
}

func newIndex[T Object]() index[T] { return index[T]{maphash.MakeSeed(), map[uint64]bucket[T]{}} }

func (x index[T]) add(key string, object T) {
	hash := maphash.String(x.seed, key)
	switch b, found := x.buckets[hash]; {
	case !found:
		x.buckets[hash] = bucket[T]{one: object}
	case b.many != nil:
		b.many[object] = struct{}{}
	case b.one != object:
		x.buckets[hash] = bucket[T]{many: map[T]struct{}{b.one: {}, object: {}}}
	}
}

// remove does nothing if the object is not under the key.
func (x index[T]) remove(key string, object T) {
	hash := maphash.String(x.seed, key)
	b := x.buckets[hash]
	if delete(b.many, object); b.one == object || b.many != nil && len(b.many) == 0 {
		delete(x.buckets, hash)
	}
}

func (x index[T]) count(key string) int {
	b, found := x.buckets[maphash.String(x.seed, key)]
	if found && b.many == nil {
		return 1
	}
	return len(b.many)
}

func (x index[T]) lookup(key string) []T {
	b, found := x.buckets[maphash.String(x.seed, key)]
	if found && b.many == nil {
		return []T{b.one}
	}
	return slices.AppendSeq(make([]T, 0, len(b.many)), maps.Keys(b.many))
}
