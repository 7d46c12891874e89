package kube

import (
	"cmp"
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/model"
)

// mostOwnWatches is how many waits at a time have watches of their own. A few of those cost less than one of a whole
// namespace, but the API server tries each change of a pod on every one.
const mostOwnWatches = 8

// A Watcher serves any number of waits at once. The zero value is ready for use.
type Watcher struct {
	mu      sync.Mutex
	waiting int
	// shared is nil while no wait needs it.
	shared *sharedWatches
}

// sharedWatches are of whole namespaces. They last until no wait is left.
type sharedWatches struct {
	ctx     context.Context
	stop    func()
	running sync.WaitGroup

	mu      sync.Mutex
	views   map[viewKey]*view
	signals map[workloadKey][]Signal
}

type viewKey struct{ namespace, resource string }

// A workloadKey has a name as KIND/NAME.
type workloadKey struct{ namespace, name string }

// A view is one kind of workload in a namespace, and the pods there.
type view struct {
	workloads *Mirror[*model.Workload]
	pods      *Mirror[*model.Pod]
	// filled is closed once err is known.
	filled chan struct{}
	err    error
}

// Until is WatchUntil. It shows no version of the workload that is older than start.
func (wr *Watcher) Until(ctx context.Context, clients *Clients, start *model.Workload, done Condition) error {
	shared := wr.enter(ctx)
	defer wr.leave()
	if shared == nil || start.PodsBySelector {
		return WatchUntil(ctx, clients, start, done)
	}
	v, changed := shared.join(clients, start)
	defer shared.part(start, changed)
	select {
	case <-v.filled:
	case <-ctx.Done():
		return ctx.Err()
	}
	if v.err != nil {
		return v.err
	}
	v.workloads.Put(start)
	return await(ctx, start, v.workloads, func() []*model.Pod { return v.pods.Lookup(start.String()) }, changed, done)
}

// enter returns nil for a wait that is one of a few.
func (wr *Watcher) enter(ctx context.Context) *sharedWatches {
	wr.mu.Lock()
	defer wr.mu.Unlock()
	if wr.waiting++; wr.waiting > mostOwnWatches && wr.shared == nil {
		wr.shared = &sharedWatches{views: map[viewKey]*view{}, signals: map[workloadKey][]Signal{}}
		wr.shared.ctx, wr.shared.stop = context.WithCancel(context.WithoutCancel(ctx))
	}
	return wr.shared
}

func (wr *Watcher) leave() {
	wr.mu.Lock()
	defer wr.mu.Unlock()
	if wr.waiting--; wr.waiting == 0 && wr.shared != nil {
		wr.shared.stop()
		wr.shared.running.Wait()
		wr.shared = nil
	}
}

// join returns the view that has a workload, and the signal of its changes.
func (s *sharedWatches) join(clients *Clients, w *model.Workload) (*view, Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key, own, changed := viewKey{w.Namespace, w.Kind.Resource.String()}, workloadKey{w.Namespace, w.String()}, NewSignal()
	s.signals[own] = append(s.signals[own], changed)
	if s.views[key] != nil {
		return s.views[key], changed
	}
	v := &view{filled: make(chan struct{})}
	v.workloads = clients.MirrorWorkloads(w.Kind, w.Namespace, nil, func(before, after *model.Workload) {
		s.raise(workloadKey{w.Namespace, cmp.Or(after, before).String()})
	})
	v.pods = NewMirror(clients.Typed.Core.Pods(w.Namespace), Source[*corev1.Pod, *model.Pod]{
		What: "the pods in " + w.Namespace, Keep: model.ReadPod,
		Into:     index.New(index.Options[*model.Pod]{Keys: func(pod *model.Pod) []string { return []string{pod.Workload} }}),
		OnChange: func(before, after *model.Pod) { s.raise(workloadKey{w.Namespace, cmp.Or(before, after).Workload}) },
	})
	s.views[key] = v
	s.running.Go(func() {
		defer close(v.filled)
		if v.err = v.workloads.Start(s.ctx, &s.running); v.err == nil {
			v.err = v.pods.Start(s.ctx, &s.running)
		}
		if v.err != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.views, key) // The next wait tries again.
		}
	})
	return v, changed
}

func (s *sharedWatches) part(w *model.Workload, changed Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := workloadKey{w.Namespace, w.String()}
	if s.signals[own] = slices.DeleteFunc(s.signals[own], func(other Signal) bool { return other == changed }); len(s.signals[own]) == 0 {
		delete(s.signals, own)
	}
}

func (s *sharedWatches) raise(key workloadKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, changed := range s.signals[key] {
		changed.Raise()
	}
}
