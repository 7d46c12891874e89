package lookup

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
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
