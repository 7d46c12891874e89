package lookup

import (
	"context"
	"errors"
	"slices"
	"sync"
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
)

// Watch surveys a namespace, or all for an empty one: at the start, after each change and every few seconds. It ends when ctx
// does, or when look fails. live is false while the API server cannot be reached.
func (f *Finder) Watch(ctx context.Context, namespace string, look func(s *Survey, live bool) error) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	changed, typed, first := kube.NewSignal(), f.Clients.Typed, newReading(f.customKinds(ctx, namespace))
	into := first.cluster.Objects
	var kinds []*kube.Mirror[*model.Workload]
	err := first.eachKind(func(table observe.Workloads) error {
		m := f.Clients.MirrorWorkloads(table.Kind, namespace, table.Table, raise[*model.Workload](changed))
		err := m.Start(ctx, &running)
		if err == nil {
			kinds = append(kinds, m)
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

	for last := new(Survey); ; {
		began, r := time.Now(), first
		live := !slices.ContainsFunc(kinds, func(m *kube.Mirror[*model.Workload]) bool { return !m.Live() })
		// An account of one namespace may get that, and not watch it.
		if namespace != metav1.NamespaceAll && (live || last.cluster == nil) {
			found, unread := f.namespace(ctx, namespace)
			if unread == nil {
				into.Namespaces.Set(&found)
			} else if r.tolerate("namespaces", unread) != nil && !kube.IsUnanswered(unread) && ctx.Err() == nil {
				return unread
			}
		}
		last = r.survey(last)
		if err := look(last, live); err != nil && ctx.Err() == nil {
			return err
		}
		kube.Pause(ctx, min(restFactor*time.Since(began), refreshEvery))
		if !changed.Await(ctx, refreshEvery) {
			return nil
		}
	}
}

func raise[T index.Object](signal kube.Signal) func(_, _ T) { return func(_, _ T) { signal.Raise() } }
