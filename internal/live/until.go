package live

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/object"
)

// A Condition is asked after each change of a workload or its pods, until it returns true or an error.
type Condition func(w *object.Workload, pods []*object.Pod) (bool, error)

// Until watches a workload and its pods until done holds. It returns ctx's error as it is, so that the caller can say
// what it waited for.
func Until(ctx context.Context, clients *kube.Clients, start *object.Workload, done Condition) error {
	if start.Selector == "" {
		return fmt.Errorf("%s publishes no selector in its scale subresource, so its pods cannot be counted: do not wait for it", start.Title())
	}
	var running sync.WaitGroup
	defer running.Wait()
	watching, stop := context.WithCancel(ctx)
	defer stop()

	changed := kube.NewSignal()
	workloads := kube.NewMirror(clients.Dynamic.Resource(start.Kind.Resource).Namespace(start.Namespace),
		kube.Source[*unstructured.Unstructured, *object.Workload]{
			What:   start.Title(),
			Fields: fields.OneTermEqualSelector("metadata.name", start.Name).String(),
			Keep: func(raw *unstructured.Unstructured) *object.Workload {
				w := object.ReadWorkload(start.Kind, raw)
				if !start.Kind.Inline() {
					w.Size, w.Selector, w.Observed = start.Size, start.Selector, true
				}
				return w
			},
			OnChange: func(_, _ *object.Workload) { changed.Raise() },
		})
	pods := kube.NewMirror(clients.Typed.Core.Pods(start.Namespace), kube.Source[*corev1.Pod, *object.Pod]{
		What: "the pods of " + start.Title(), Labels: start.Selector, Keep: object.ReadPod,
		OnChange: func(_, _ *object.Pod) { changed.Raise() },
	})
	if err := workloads.Start(watching, &running); err != nil {
		return err
	}
	if err := pods.Start(watching, &running); err != nil {
		return err
	}
	for {
		w := workloads.Get(start.Namespace, start.Name)
		if w == nil || w.UID != start.UID {
			return fmt.Errorf("%s was deleted during the wait", start.Title())
		}
		if finished, err := done(w, own(w, pods.All())); finished || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Pods lists a workload's pods.
func Pods(ctx context.Context, clients *kube.Clients, w *object.Workload) ([]*object.Pod, error) {
	if w.Selector == "" {
		return nil, nil
	}
	list, err := clients.Typed.Core.Pods(w.Namespace).List(ctx, metav1.ListOptions{LabelSelector: w.Selector})
	if err != nil {
		return nil, fault.Wrap(err, "list the pods of "+w.Title())
	}
	pods := make([]*object.Pod, len(list.Items))
	for i := range list.Items {
		pods[i] = object.ReadPod(&list.Items[i])
	}
	return own(w, pods), nil
}

// own leaves out the pods of other workloads that the selector also matches.
func own(w *object.Workload, pods []*object.Pod) []*object.Pod {
	return object.SortPods(slices.DeleteFunc(pods, func(pod *object.Pod) bool { return w.Kind.Known() && pod.Workload != w.String() }))
}
