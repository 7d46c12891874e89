package status

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
)

// A neighbourhood has the objects around some apps. Each resource is listed once for all of them, when it is first needed.
type neighbourhood struct {
	pods      func() (model.PodIndex, error)
	services  func(*model.Workload) ([]*corev1.Service, error)
	slices    func(namespace string) ([]*discoveryv1.EndpointSlice, error)
	ingresses func(namespace string) ([]*networkingv1.Ingress, error)
	warnings  func(namespace string) ([]*corev1.Event, error)
}

func newNeighbourhood(ctx context.Context, find *lookup.Finder, survey *lookup.Survey, apps []*app.App) *neighbourhood {
	scope, typed := scopeOf(apps), find.Clients.Typed
	own, warnings := metav1.ListOptions{LabelSelector: routing.SliceSelector}, metav1.ListOptions{FieldSelector: "type=Warning"}
	return &neighbourhood{
		pods: sync.OnceValues(func() (model.PodIndex, error) {
			var workloads []*model.Workload
			var options metav1.ListOptions
			for _, a := range apps {
				workloads = append(workloads, a.Workload)
			}
			if len(apps) == 1 {
				options.LabelSelector = apps[0].Workload.Selector
			}
			list, err := typed.Core.Pods(scope).List(ctx, options)
			var pods []*model.Pod
			for i := 0; err == nil && i < len(list.Items); i++ {
				pods = append(pods, model.ReadPod(&list.Items[i]))
			}
			return model.IndexPods(pods, workloads), err
		}),
		services:  survey.Services,
		slices:    listOnce[*discoveryv1.EndpointSlice](ctx, typed.Slices.EndpointSlices(scope), own),
		ingresses: listOnce[*networkingv1.Ingress](ctx, typed.Networking.Ingresses(scope), metav1.ListOptions{}),
		warnings:  listOnce[*corev1.Event](ctx, typed.Core.Events(scope), warnings),
	}
}

// listOnce returns the function that gives a namespace's part of one list.
func listOnce[T metav1.Object, List runtime.Object](
	ctx context.Context, client kube.ListWatcher[List], options metav1.ListOptions,
) func(namespace string) ([]T, error) {
	all := sync.OnceValues(func() (map[string][]T, error) {
		list, err := client.List(ctx, options)
		if err != nil {
			return nil, err
		}
		byNamespace := map[string][]T{}
		return byNamespace, meta.EachListItem(list, func(item runtime.Object) error {
			object := item.(T)
			byNamespace[object.GetNamespace()] = append(byNamespace[object.GetNamespace()], object)
			return nil
		})
	})
	return func(namespace string) ([]T, error) {
		byNamespace, err := all()
		return byNamespace[namespace], err
	}
}
