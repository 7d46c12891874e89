package kube

import (
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
)

const indexName = "keys"

// store holds a Mirror's objects. Its untyped methods are those that client-go's reflector calls.
type store[T Object] struct {
	items    cache.Indexer
	keep     func(runtime.Object) T
	onChange func(before, after T)
	filled   chan struct{}

	writing sync.Mutex
	// watched is the resource version up to which the watch has told everything.
	watched string
	// dropped has the last version of each object that this process has deleted, until the watch has told of that.
	dropped map[types.UID]string
}

func (s *store[T]) init(keep func(runtime.Object) T, index func(T) []string, onChange func(before, after T)) {
	if index == nil {
		index = func(T) []string { return nil }
	}
	if onChange == nil {
		onChange = func(_, _ T) {}
	}
	s.keep, s.onChange, s.filled, s.dropped = keep, onChange, make(chan struct{}), map[types.UID]string{}
	s.items = cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{
		indexName: func(item any) ([]string, error) { return index(item.(T)), nil },
	})
}

// Get returns the object, or nil. Like every stored object, it must not be changed.
func (s *store[T]) Get(namespace, name string) T {
	item, _, _ := s.items.GetByKey(cache.NewObjectName(namespace, name).String())
	object, _ := item.(T)
	return object
}

// All returns every object, in no order.
func (s *store[T]) All() []T { return typed[T](s.items.List()) }

// Lookup returns the objects for which the source's Index gave key, in no order.
func (s *store[T]) Lookup(key string) []T {
	items, _ := s.items.ByIndex(indexName, key) // Fails only for an unknown index.
	return typed[T](items)
}

func typed[T Object](items []any) []T {
	objects := make([]T, len(items))
	for i, item := range items {
		objects[i] = item.(T)
	}
	return objects
}

// Put takes in an object that the server returned, unless the watch is already past it.
func (s *store[T]) Put(object T) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if newer(object.GetResourceVersion(), s.watched) {
		s.put(object)
	}
}

// Drop takes out an object that this process deleted.
func (s *store[T]) Drop(object T) {
	s.writing.Lock()
	defer s.writing.Unlock()
	var none T
	if last := s.Get(object.GetNamespace(), object.GetName()); last != none && last.GetUID() == object.GetUID() {
		s.drop(last)
		s.dropped[last.GetUID()] = last.GetResourceVersion()
	}
}

func (s *store[T]) put(object T) {
	var none T
	if last, gone := s.dropped[object.GetUID()]; gone && !newer(object.GetResourceVersion(), last) {
		return
	}
	before := s.Get(object.GetNamespace(), object.GetName())
	if before != none && !newer(object.GetResourceVersion(), before.GetResourceVersion()) {
		return
	}
	_ = s.items.Update(object) // Fails only for an object without metadata.
	s.onChange(before, object)
}

func (s *store[T]) drop(object T) {
	var none T
	delete(s.dropped, object.GetUID())
	if before := s.Get(object.GetNamespace(), object.GetName()); before != none && before.GetUID() == object.GetUID() {
		_ = s.items.Delete(before) // Fails only for an object without metadata.
		s.onChange(before, none)
	}
}

// newer takes a version that cannot be compared as the newer one.
func newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err != nil || order > 0
}

// A shrunk stands in a list for an object from the server.
type shrunk[T Object] struct {
	runtime.Object
	kept T
}

// shrink returns a page of a list with only what is kept of each object. The reflector gathers all pages before it
// stores any.
func (s *store[T]) shrink(page runtime.Object) (runtime.Object, error) {
	head, err := meta.ListAccessor(page)
	if err != nil {
		return nil, err
	}
	small := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: head.GetResourceVersion(), Continue: head.GetContinue()}}
	return small, meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
		small.Items = append(small.Items, &shrunk[T]{kept: s.keep(item)})
		return nil
	})
}

// kept converts an object from the server, and passes one through that is converted already.
func (s *store[T]) kept(item any) T {
	if small, ok := item.(*shrunk[T]); ok {
		return small.kept
	}
	if raw, ok := item.(runtime.Object); ok {
		return s.keep(raw)
	}
	return item.(T)
}

func (s *store[T]) Transformer() cache.TransformFunc {
	return func(item any) (any, error) { return s.kept(item), nil }
}

func (s *store[T]) Add(item any) error { return s.Update(item) }

func (s *store[T]) Update(item any) error {
	s.follow(s.kept(item), s.put)
	return nil
}

func (s *store[T]) Delete(item any) error {
	s.follow(s.kept(item), s.drop)
	return nil
}

func (s *store[T]) follow(object T, apply func(T)) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.watched = object.GetResourceVersion()
	apply(object)
}

func (s *store[T]) Replace(items []any, version string) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.watched = version
	listed := make(map[types.UID]bool, len(items))
	for _, item := range items {
		object := s.kept(item)
		listed[object.GetUID()] = true
		s.put(object)
	}
	for _, object := range s.All() {
		if !listed[object.GetUID()] && !newer(object.GetResourceVersion(), version) {
			s.drop(object)
		}
	}
	// The watch goes on from this list, so it will not tell of a deletion that the list shows.
	maps.DeleteFunc(s.dropped, func(uid types.UID, last string) bool { return !listed[uid] && !newer(last, version) })
	select {
	case <-s.filled:
	default:
		close(s.filled)
	}
	return nil
}

func (s *store[T]) Resync() error { return nil }
