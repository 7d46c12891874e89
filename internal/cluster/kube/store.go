package kube

import (
	"cmp"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/process/stall"
)

// store keeps a Mirror's table in step with the server. Its untyped methods are those that client-go's reflector calls.
type store[T index.Object] struct {
	*index.Table[T]
	keep     func(runtime.Object) T
	onChange func(before, after T)
	filled   chan struct{}

	writing sync.Mutex
	// watched is the resource version up to which the watch has told everything.
	watched string
	// dropped has the last version of each object that this process has deleted, until the watch has told of that.
	dropped map[types.UID]string
	// written has what this process has put in or dropped since the present list was asked for. It is nil between lists.
	written map[types.UID]bool

	work  stall.Watch
	doing string
}

func initStore[Raw runtime.Object, T index.Object](s *store[T], source Source[Raw, T]) {
	s.doing = "taking in one of " + source.What
	s.keep = func(raw runtime.Object) T {
		defer s.work.Begin(s.doing)()
		return source.Keep(raw.(Raw))
	}
	s.Table, s.onChange = cmp.Or(source.Into, index.New(index.Options[T]{})), source.OnChange
	s.filled, s.dropped = make(chan struct{}), map[types.UID]string{}
}

func (s *store[T]) swap(before, after T) {
	defer s.work.Begin(s.doing)()
	s.Swap(before, after)
	if s.onChange != nil {
		s.onChange(before, after)
	}
}

// Put takes in an object that the server returned, unless the watch is already past it.
func (s *store[T]) Put(object T) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if newer(object.GetResourceVersion(), s.watched) {
		s.put(object)
		s.noteWritten(object)
	}
}

func (s *store[T]) noteWritten(object T) {
	if s.written != nil {
		s.written[object.GetUID()] = true
	}
}

// beginList comes before each request for all objects.
func (s *store[T]) beginList() {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.written = map[types.UID]bool{}
}

// Stalled returns an error if the taking in of some object does not end.
func (s *store[T]) Stalled() error { return s.work.Stalled() }

// Drop takes out an object that this process deleted.
func (s *store[T]) Drop(object T) {
	s.writing.Lock()
	defer s.writing.Unlock()
	var none T
	if last := s.Get(object.GetNamespace(), object.GetName()); last != none && last.GetUID() == object.GetUID() {
		s.drop(last)
		s.dropped[last.GetUID()] = last.GetResourceVersion()
		s.noteWritten(last)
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
	s.swap(before, object)
}

func (s *store[T]) drop(object T) {
	var none T
	delete(s.dropped, object.GetUID())
	if before := s.Get(object.GetNamespace(), object.GetName()); before != none && before.GetUID() == object.GetUID() {
		s.swap(before, none)
	}
}

// newer takes a version that cannot be compared as the newer one.
func newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err != nil || order > 0
}

// A shrunk stands in a list for an object from the server.
type shrunk[T index.Object] struct {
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

// Replace takes a list for the truth, since versions go down when etcd is restored. Only what this process has written
// after it asked can be newer.
func (s *store[T]) Replace(items []any, version string) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	var none T
	// A version that is given out for the second time can stand for other content.
	rewound, written := newer(s.watched, version), s.written
	s.watched, s.written = version, nil
	maps.DeleteFunc(s.dropped, func(uid types.UID, _ string) bool { return !written[uid] })
	listed := make(map[types.UID]bool, len(items))
	for _, item := range items {
		object := s.kept(item)
		listed[object.GetUID()] = true
		switch before := s.Get(object.GetNamespace(), object.GetName()); {
		case before == none || written[before.GetUID()]:
			s.put(object)
		case rewound || before.GetResourceVersion() != object.GetResourceVersion():
			s.swap(before, object)
		}
	}
	for _, object := range s.All() {
		if !listed[object.GetUID()] && (!written[object.GetUID()] || !newer(object.GetResourceVersion(), version)) {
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
