package finder

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/routing"
	"github.com/torpor/torpor/internal/scaling"
)

const (
	// refreshEvery bounds the age of what no watch reports, such as the time until a sleep.
	refreshEvery = 5 * time.Second
	// A survey is followed by a pause of restFactor times its own length, so that a storm of changes does not take a core.
	restFactor = 4
)

// Watch surveys a namespace, or all for an empty one: at the start, after each change and every few seconds. It ends when ctx
// does, or when look fails. live is false while the API server cannot be reached.
func (f *Finder) Watch(ctx context.Context, namespace string, look func(s *Survey, live bool) error) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	changed, typed, first := kube.NewSignal(), f.Clients.Typed, reading{custom: f.customKinds(ctx, namespace)}
	var kinds []*kube.Mirror[*model.Workload]
	if err := first.eachKind(func(kind model.Kind) error {
		m := kube.NewMirror(f.Clients.Workloads(kind, namespace), kube.Source[runtime.Object, *model.Workload]{
			What: kind.Resource.Resource, OnChange: raise[*model.Workload](changed),
			Keep: func(raw runtime.Object) *model.Workload { return scaling.ReadObject(kind, raw) },
		})
		err := m.Start(ctx, &running)
		if err == nil {
			kinds = append(kinds, m)
		}
		return err
	}); err != nil {
		return err
	}
	services := kube.NewMirror(typed.Core.Services(namespace), kube.Source[*corev1.Service, *corev1.Service]{What: "services", Keep: routing.Original, OnChange: raise[*corev1.Service](changed)})
	cronJobs := kube.NewMirror(typed.Batch.CronJobs(namespace), kube.Source[*batchv1.CronJob, *model.CronJob]{What: "cronjobs", Keep: model.ReadCronJob})
	namespaces := kube.NewMirror(typed.Core.Namespaces(), kube.Source[*corev1.Namespace, *metav1.ObjectMeta]{
		What: "namespaces", Keep: func(raw *corev1.Namespace) *metav1.ObjectMeta { return &raw.ObjectMeta }, OnChange: raise[*metav1.ObjectMeta](changed),
	})
	err := errors.Join(first.tolerate("services", services.Start(ctx, &running)), first.tolerate("cronjobs", cronJobs.Start(ctx, &running)))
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
	var last *Survey
	for own := new(metav1.ObjectMeta); ; {
		began, r := time.Now(), first
		r.services, r.cronJobs, r.forbidden = services.All(), cronJobs.All(), slices.Clone(first.forbidden)
		for _, m := range kinds {
			r.workloads = append(r.workloads, m.All()...)
		}
		live := !slices.ContainsFunc(kinds, func(m *kube.Mirror[*model.Workload]) bool { return !m.Live() })
		// An account of one namespace may get that, and not watch it.
		if namespace != metav1.NamespaceAll && (live || last == nil) {
			if found, unread := f.namespace(ctx, namespace); unread == nil {
				own = &found
			} else if r.tolerate("namespaces", unread) != nil && !kube.IsUnanswered(unread) && ctx.Err() == nil {
				return unread
			}
		}
		for _, one := range append(namespaces.All(), own) {
			r.namespaces = append(r.namespaces, *one)
		}
		last = r.survey(last)
		last.refusals = refusals.All
		if err := look(last, live); err != nil && ctx.Err() == nil {
			return err
		}
		if !pause(ctx, min(restFactor*time.Since(began), refreshEvery), nil) || !pause(ctx, refreshEvery, changed) {
			return nil
		}
	}
}

func raise[T kube.Object](signal kube.Signal) func(_, _ T) { return func(_, _ T) { signal.Raise() } }

// pause reports whether the span has passed, or the signal has come, before ctx has ended.
func pause(ctx context.Context, span time.Duration, signal kube.Signal) bool {
	select {
	case <-ctx.Done():
	case <-signal:
	case <-time.After(span):
	}
	return ctx.Err() == nil
}
