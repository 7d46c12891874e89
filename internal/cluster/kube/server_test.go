package kube_test

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// A server plays the API server for ConfigMaps, with the faults that a real one cannot be made to have on cue. Its
// watch tells of a write only at deliver.
type server struct {
	// streams means that a watch can begin with all objects, in place of a list.
	streams bool

	mu       sync.Mutex
	version  int
	objects  map[string]*corev1.ConfigMap
	stream   *watch.FakeWatcher
	untold   []watch.Event
	refusal  error
	requests int
	// stale counts the requests for all objects that allow an old copy.
	stale int
	// beforeList, if set, is called as all objects are asked for.
	beforeList func()
}

func (s *server) write(name string) *corev1.ConfigMap {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version++
	version, kind := strconv.Itoa(s.version), watch.Added
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(version), ResourceVersion: version}}
	if before := s.objects[name]; before != nil {
		object.UID, kind = before.UID, watch.Modified
	}
	s.objects[name], s.untold = object, append(s.untold, watch.Event{Type: kind, Object: object})
	return object
}

func (s *server) delete(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version++
	last := s.objects[name].DeepCopy()
	last.ResourceVersion = strconv.Itoa(s.version)
	delete(s.objects, name)
	s.untold = append(s.untold, watch.Event{Type: watch.Deleted, Object: last})
}

// deliver tells the watch of the oldest n writes.
func (s *server) deliver(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, event := range s.untold[:n] {
		s.stream.Action(event.Type, event.Object)
	}
	s.untold = s.untold[n:]
}

// expire ends the watch as a server does that has compacted what it had yet to tell.
func (s *server) expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stream.Error(&apierrors.NewResourceExpired("too old resource version").ErrStatus)
}

// refuse answers every request with err from now on, unless that is nil.
func (s *server) refuse(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusal, s.requests = err, 0
}

// everything returns what a list has, which leaves the watch nothing to tell.
func (s *server) everything(options metav1.ListOptions) (all []corev1.ConfigMap) {
	if s.beforeList != nil {
		s.beforeList()
	}
	if s.untold = nil; options.ResourceVersion == "0" {
		s.stale++
	}
	for _, name := range slices.Sorted(maps.Keys(s.objects)) {
		all = append(all, *s.objects[name])
	}
	return all
}

func (s *server) List(_ context.Context, options metav1.ListOptions) (*corev1.ConfigMapList, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.requests++; s.refusal != nil {
		return nil, s.refusal
	}
	return &corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(s.version)}, Items: s.everything(options)}, nil
}

func (s *server) Watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	if options.SendInitialEvents != nil && !s.streams {
		return nil, apierrors.NewBadRequest("sendInitialEvents is forbidden")
	}
	if s.refusal != nil {
		return nil, s.refusal
	}
	s.stream = watch.NewFakeWithChanSize(100, false)
	if options.SendInitialEvents != nil {
		for _, object := range s.everything(options) {
			s.stream.Add(&object)
		}
		s.stream.Action(watch.Bookmark, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			ResourceVersion: strconv.Itoa(s.version), Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"},
		}})
	}
	return s.stream, nil
}
