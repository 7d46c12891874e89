package finder

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/settings"
	"github.com/torpor/torpor/pkg/workload"
)

// IsGroup reports whether a reference is group/NAME.
func IsGroup(ref workload.Ref) bool { return strings.EqualFold(ref.Kind, "group") }

// Groups finds those of one namespace.
type Groups struct {
	named  func(name string) app.Group
	beside func(*app.App) []*app.App
}

// Named returns the group with a name.
func (g *Groups) Named(name string) app.Group { return g.named(name).Widen(g.named, g.beside) }

// Of returns the group that an app is in.
func (g *Groups) Of(a *app.App) app.Group { return a.Company(g.named, g.beside) }

// Groups reads a namespace. It does without the CronJobs and the Services if the account may not read them.
func (f *Finder) Groups(ctx context.Context, namespace string) (*Groups, error) {
	all, err := f.workloads(ctx, namespace, "")
	if err != nil {
		return nil, err
	}
	defaults, err := f.Defaults(ctx, namespace)
	if err != nil {
		return nil, err
	}
	cronJobs := map[string]*model.CronJob{}
	if list, err := f.Clients.Typed.Batch.CronJobs(namespace).List(ctx, metav1.ListOptions{}); err == nil {
		for i := range list.Items {
			cronJobs[list.Items[i].Name] = model.ReadCronJob(&list.Items[i])
		}
	} else if !apierrors.IsForbidden(err) {
		return nil, fault.Wrap(err, "list the cronjobs in "+namespace)
	}
	var services []corev1.Service
	if list, err := f.Clients.Typed.Core.Services(namespace).List(ctx, metav1.ListOptions{}); err == nil {
		services = list.Items
	} else if !apierrors.IsForbidden(err) {
		return nil, fault.Wrap(err, "list the services in "+namespace)
	}
	return &Groups{
		named: func(name string) app.Group {
			return app.Gather(name, all, defaults, func(name string) *model.CronJob { return cronJobs[name] })
		},
		beside: func(own *app.App) []*app.App {
			return slices.DeleteFunc(slices.Clone(all), func(other *app.App) bool {
				return !slices.ContainsFunc(services, func(service corev1.Service) bool {
					return selects(&service, own.Workload) && selects(&service, other.Workload)
				})
			})
		},
	}, nil
}

// Members returns the apps that a reference names: a group's, or one.
func (f *Finder) Members(ctx context.Context, ref workload.Ref) ([]*app.App, error) {
	if !IsGroup(ref) {
		a, err := f.Enrolled(ctx, ref)
		return []*app.App{a}, err
	}
	groups, err := f.Groups(ctx, ref.Namespace)
	if err != nil {
		return nil, err
	}
	apps := groups.Named(ref.Name).Apps
	if len(apps) == 0 {
		return nil, fmt.Errorf("no enrolled app in %s has the %s %q: check the name and the namespace with torpor status", ref.Namespace, settings.GroupKey, ref.Name)
	}
	return apps, nil
}
