package lookup

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/internal/core/ownership"
)

const (
	// refreshEvery bounds the age of what no watch reports, such as the time until a sleep.
	refreshEvery = 5 * time.Second
	// A survey is followed by a pause of restFactor times its own length, so that a storm of changes does not take a core.
	restFactor = 4
	// A watch of a server that hangs is as silent as one of a cluster at rest. So the server is asked again and again, and has
	// so long to answer.
	askEvery, answerWithin = 2 * time.Second, 5 * time.Second
)

// errNewKinds ends the watch of one set of kinds.
var errNewKinds = errors.New("the install's kinds have changed")

// Watch surveys a namespace, or all for an empty one: at the start, after each change and every few seconds. It ends when ctx
// does, or when look fails. live is false while the API server does not answer.
func (f *Finder) Watch(ctx context.Context, namespace string, look func(s *Survey, live bool) error) error {
	err := errNewKinds
	for errors.Is(err, errNewKinds) {
		err = f.watchKinds(ctx, namespace, look)
	}
	return err
}

// A pulse is what the API server has last answered.
type pulse struct {
	live bool
	// namespace is the one that is watched, which an account of one namespace may get and not watch. unread is why it is empty.
	namespace metav1.ObjectMeta
	unread    error
	custom    []model.Kind
}

// feel reads a workload of one kind, so that the server must reach its store.
func (f *Finder) feel(ctx context.Context, namespace string, kind model.Kind, last pulse) pulse {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	var next pulse
	if namespace != metav1.NamespaceAll {
		next.namespace, next.unread = f.namespace(ctx, namespace)
	}
	custom, kindsErr := f.listKinds(ctx, namespace)
	_, err := f.Clients.Dynamic.Resource(kind.Resource).Namespace(namespace).List(ctx, metav1.ListOptions{Limit: 1})
	if slices.ContainsFunc([]error{next.unread, kindsErr, err}, kube.IsUnanswered) {
		last.live = false
		return last
	}
	if next.live, next.custom = true, custom; kindsErr != nil {
		next.custom = last.custom
	}
	return next
}

func (f *Finder) watchKinds(ctx context.Context, namespace string, look func(s *Survey, live bool) error) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	changed, typed, first := kube.NewSignal(), f.Clients.Typed, newReading(f.customKinds(ctx, namespace))
	into := first.cluster.Objects
	var mu sync.Mutex
	var kinds []*kube.Mirror[*model.Workload]
	var readable model.Kind
	err := first.eachKind(func(table observe.Workloads) error {
		m := f.Clients.MirrorWorkloads(table.Kind, namespace, table.Table, raise[*model.Workload](changed))
		err := m.Start(ctx, &running)
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			kinds, readable = append(kinds, m), cmp.Or(readable, table.Kind)
		}
		return err
	})
	if err != nil {
		return err
	}
	services := kube.NewMirror(typed.Core.Services(namespace), kube.Source[*corev1.Service, *index.Blob]{
		What: "services", Into: into.Services.Table, OnChange: raise[*index.Blob](changed),
		Keep: func(raw *corev1.Service) *index.Blob { return index.Pack(ownership.Trim(raw)) },
	})
	cronJobs := kube.NewMirror(typed.Batch.CronJobs(namespace), kube.Source[*batchv1.CronJob, *model.CronJob]{
		What: "cronjobs", Keep: model.ReadCronJob, Into: into.CronJobs,
	})
	namespaces := kube.NewMirror(typed.Core.Namespaces(), kube.Source[*corev1.Namespace, *metav1.ObjectMeta]{
		What: "namespaces", Keep: model.ReadNamespace, Into: into.Namespaces, OnChange: raise[*metav1.ObjectMeta](changed),
	})
	err = errors.Join(first.tolerate("services", services.Start(ctx, &running)), first.tolerate("cronjobs", cronJobs.Start(ctx, &running)))
	if err == nil && namespace == metav1.NamespaceAll {
		err = first.tolerate("namespaces", namespaces.Start(ctx, &running))
	}
	if err != nil {
		return err
	}
	refusals := kube.NewMirror(typed.Core.Events(namespace), kube.Source[*corev1.Event, *corev1.Event]{
		What: "events", Fields: refusalSelector, Keep: (*corev1.Event).DeepCopy, OnChange: raise[*corev1.Event](changed),
	})
	_ = refusals.Start(ctx, &running) // An account that may not watch Events sees none.
	first.refusals, first.forbidden = refusals.All, slices.Clip(first.forbidden)

	var latest atomic.Pointer[pulse]
	latest.Store(new(f.feel(ctx, namespace, readable, pulse{custom: first.custom})))
	running.Go(func() {
		for kube.Pause(ctx, askEvery) {
			next := f.feel(ctx, namespace, readable, *latest.Load())
			if last := latest.Swap(&next); last.live != next.live || last.namespace.ResourceVersion != next.namespace.ResourceVersion {
				changed.Raise()
			}
		}
	})

	for last := new(Survey); ; {
		began, r, felt := time.Now(), first, latest.Load()
		live := felt.live && !slices.ContainsFunc(kinds, func(m *kube.Mirror[*model.Workload]) bool { return !m.Live() })
		if !slices.Equal(felt.custom, first.custom) {
			return errNewKinds
		} else if r.tolerate("namespaces", felt.unread) != nil && ctx.Err() == nil {
			return felt.unread
		} else if felt.namespace.Name != "" {
			into.Namespaces.Set(&felt.namespace)
		}
		last = r.survey(last)
		if err := look(last, live); err != nil && ctx.Err() == nil {
			return err
		}
		rest := min(restFactor*time.Since(began), refreshEvery)
		if !kube.Pause(ctx, rest) || !changed.Await(ctx, refreshEvery-rest) {
			return nil
		}
	}
}

func raise[T index.Object](signal kube.Signal) func(_, _ T) { return func(_, _ T) { signal.Raise() } }
