package finder

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/routing"
)

// Services returns the Services that select a workload's pods, by name, as they are stored.
func (f *Finder) Services(ctx context.Context, w *model.Workload) ([]corev1.Service, error) {
	list, err := f.Clients.Typed.Core.Services(w.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fault.Wrap(err, "list the services in "+w.Namespace)
	}
	return slices.DeleteFunc(list.Items, func(service corev1.Service) bool { return !selects(&service, w) }), nil
}

func selects(service *corev1.Service, w *model.Workload) bool {
	return w.Selection(routing.Original(service)) != nil
}

// SilentWorkers returns those of apps that are in a group and have no Service, no busy-probe and no query. Their work
// may show nowhere. It leaves out the namespaces whose Services cannot be read.
func (f *Finder) SilentWorkers(ctx context.Context, apps []*app.App) (silent []*app.App) {
	lists := map[string]*corev1.ServiceList{}
	for _, a := range apps {
		s, w := a.Settings, a.Workload
		if s.Group == "" || s.BusyProbe.Exists() || s.Query != "" {
			continue
		}
		list, read := lists[w.Namespace]
		if !read {
			var err error
			if list, err = f.Clients.Typed.Core.Services(w.Namespace).List(ctx, metav1.ListOptions{}); err != nil {
				list = nil
			}
			lists[w.Namespace] = list
		}
		if list != nil && !slices.ContainsFunc(list.Items, func(service corev1.Service) bool { return selects(&service, w) }) {
			silent = append(silent, a)
		}
	}
	return silent
}

// Service returns the name of the Service through which an app is reached: the first with a TCP port, and one with a
// cluster IP before a headless one.
func (f *Finder) Service(ctx context.Context, w *model.Workload) (string, error) {
	services, err := f.Services(ctx, w)
	if err != nil {
		return "", err
	}
	if len(services) == 0 {
		return "", fmt.Errorf("no Service selects the pods of %s: add one", w.Title())
	}
	return services[max(0, slices.IndexFunc(services, func(service corev1.Service) bool { return routing.CanRedirect(&service) }))].Name, nil
}
