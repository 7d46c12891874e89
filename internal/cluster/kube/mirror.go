package kube

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/index"
)

// pageSize bounds how many whole objects a mirror has in memory at once.
const pageSize = 200

// ListWatcher is what client-go's typed and dynamic clients offer for one resource.
type ListWatcher[List runtime.Object] interface {
	List(ctx context.Context, options metav1.ListOptions) (List, error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// Source says how a Mirror keeps its objects.
type Source[Raw runtime.Object, T index.Object] struct {
	// What names the objects in errors.
	What           string
	Labels, Fields string
	// Keep returns the part of an object that is stored.
	Keep func(Raw) T
	// Into is the table to fill. Without one, the mirror has its own.
	Into *index.Table[T]
	// OnChange is called after each change, with nil for the side that does not exist. It must not block.
	OnChange func(before, after T)
}

// A Mirror is a watched copy of some objects. Unlike an informer's cache it takes in the results of the process's own
// writes at once, goes back to an older version only when the server has, and reconnects within seconds of an outage.
type Mirror[T index.Object] struct {
	store[T]
	what      string
	reflector *cache.Reflector
	live      atomic.Bool
	// interrupted means that a request has failed since the last list, and resumes that a watch has followed that.
	interrupted, resumes atomic.Bool
	failure              chan error
}

// NewMirror returns a mirror that is empty until it runs.
func NewMirror[List, Raw runtime.Object, T index.Object](client ListWatcher[List], source Source[Raw, T]) *Mirror[T] {
	m := &Mirror[T]{what: source.What, failure: make(chan error, 1)}
	initStore(&m.store, source)
	narrow := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector, options.FieldSelector = source.Labels, source.Fields
		if options.Continue == "" && (!options.Watch || options.SendInitialEvents != nil) {
			// Only the newest list comes in pages, and any version that is known may be from before a restore of etcd.
			options.ResourceVersion = ""
			m.interrupted.Store(false)
			m.resumes.Store(options.Watch)
			m.beginList()
		}
		return options
	}
	// A restore can be so quick that no request fails. Without the labels, the server need not search for the one object.
	isBehind := func(ctx context.Context, version string) bool {
		if !m.resumes.Swap(true) {
			return false
		}
		list, err := client.List(ctx, metav1.ListOptions{FieldSelector: source.Fields, Limit: 1})
		if err != nil {
			return false // The watch meets the same failure.
		}
		head, err := meta.ListAccessor(list)
		return err == nil && newer(version, head.GetResourceVersion())
	}
	m.reflector = cache.NewReflectorWithOptions(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.ResourceVersionMatch = ""
			list, err := client.List(ctx, narrow(options))
			if err != nil {
				m.fail(err)
				return nil, err
			}
			return m.shrink(list)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.Watch = true
			if options.SendInitialEvents == nil && (m.interrupted.Load() || isBehind(ctx, options.ResourceVersion)) {
				// A server that has been restored would tell of nothing until it had reached the old version again.
				return nil, apierrors.NewResourceExpired("the API server has been away")
			}
			stream, err := client.Watch(ctx, narrow(options))
			m.live.Store(err == nil)
			// Any other answer from the server makes the reflector fall back to a list.
			var status apierrors.APIStatus
			if err != nil && (apierrors.IsForbidden(err) || !errors.As(err, &status)) {
				m.fail(err)
			}
			return stream, err
		},
	}, nil, &m.store, cache.ReflectorOptions{
		Name:    source.What,
		Backoff: &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 4, Cap: time.Second},
	})
	m.reflector.WatchListPageSize = pageSize
	return m
}

func (m *Mirror[T]) fail(err error) {
	m.live.Store(false)
	if apierrors.IsTooManyRequests(err) {
		return // The reflector tries again, and a start waits for that.
	}
	m.interrupted.Store(true)
	select {
	case m.failure <- err:
	default:
	}
}

// Start runs the mirror in running until ctx ends, and returns once it is filled. On an error it has stopped.
func (m *Mirror[T]) Start(ctx context.Context, running *sync.WaitGroup) error {
	ctx, stop := context.WithCancel(ctx)
	running.Go(func() {
		defer stop()
		m.reflector.RunWithContext(ctx)
	})
	select {
	case <-m.filled:
		return nil
	case err := <-m.failure:
		stop()
		return fault.Wrap(err, "watch "+m.what)
	case <-ctx.Done():
		return fault.Wrap(context.Cause(ctx), "watch "+m.what)
	}
}

// Live reports whether the mirror's last attempt to watch succeeded.
func (m *Mirror[T]) Live() bool { return m.live.Load() }

// What names what it has.
func (m *Mirror[T]) What() string { return m.what }
