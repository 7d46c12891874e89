package kube

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/scaling"
)

// A Condition is asked after each change of a workload or its pods, until it returns true or an error.
type Condition func(w *model.Workload, pods []*model.Pod) (bool, error)

// WatchUntil watches a workload and its pods until done holds. It returns ctx's error as it is, so that the caller can say
// what it waited for.
func WatchUntil(ctx context.Context, clients *Clients, start *model.Workload, done Condition) error {
	if start.Selector == "" {
		return fmt.Errorf("%s publishes no selector in its scale subresource, so its pods cannot be counted: do not wait for it",
			start.Title())
	}
	var running sync.WaitGroup
	defer running.Wait()
	watching, stop := context.WithCancel(ctx)
	defer stop()

	changed := NewSignal()
	workloads := NewMirror(clients.Dynamic.Resource(start.Kind.Resource).Namespace(start.Namespace),
		Source[*unstructured.Unstructured, *model.Workload]{
			What:   start.Title(),
			Fields: fields.OneTermEqualSelector("metadata.name", start.Name).String(),
			Keep: func(raw *unstructured.Unstructured) *model.Workload {
				w := scaling.Read(start.Kind, raw)
				if !scaling.Of(start.Kind).Traits().CanBeApp() {
					w.Size, w.Selector, w.Observed = start.Size, start.Selector, true
				}
				return w
			},
			OnChange: func(_, _ *model.Workload) { changed.Raise() },
		})
	pods := NewMirror(clients.Typed.Core.Pods(start.Namespace), Source[*corev1.Pod, *model.Pod]{
		What: "the pods of " + start.Title(), Labels: start.Selector, Keep: model.ReadPod,
		OnChange: func(_, _ *model.Pod) { changed.Raise() },
	})
	err := workloads.Start(watching, &running)
	if err != nil {
		return err
	}
	err = pods.Start(watching, &running)
	if err != nil {
		return err
	}
	return await(ctx, start, workloads, pods.All, changed, done)
}

// await asks done now, and after each signal.
func await(
	ctx context.Context, start *model.Workload, workloads *Mirror[*model.Workload], pods func() []*model.Pod,
	changed Signal, done Condition,
) error {
	for {
		w := workloads.Get(start.Namespace, start.Name)
		if w == nil || w.UID != start.UID {
			return fmt.Errorf("%s was deleted during the wait", start.Title())
		}
		if finished, err := done(w, ownPods(w, pods())); finished || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// ListPods lists a workload's pods.
func ListPods(ctx context.Context, clients *Clients, w *model.Workload) ([]*model.Pod, error) {
	if w.Selector == "" {
		return nil, nil
	}
	list, err := clients.Typed.Core.Pods(w.Namespace).List(ctx, metav1.ListOptions{LabelSelector: w.Selector})
	if err != nil {
		return nil, fault.Wrap(err, "list the pods of "+w.Title())
	}
	pods := make([]*model.Pod, len(list.Items))
	for i := range list.Items {
		pods[i] = model.ReadPod(&list.Items[i])
	}
	return ownPods(w, pods), nil
}

// ownPods leaves out the pods of other workloads that the selector also matches.
func ownPods(w *model.Workload, pods []*model.Pod) []*model.Pod {
	return model.SortPods(slices.DeleteFunc(pods, func(pod *model.Pod) bool { return !w.PodsBySelector && !w.Runs(pod) }))
}
