// Package lookup finds apps by name, label or group, for commands. It reads what it needs when it is asked.
package lookup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/scaling"
	"github.com/torpor/torpor/pkg/workload"
)

// A Finder asks the API server at every call. It is safe for concurrent use.
type Finder struct{ Clients *kube.Clients }

// Ref names the workload for package workload.
func Ref(w *model.Workload) workload.Ref {
	return workload.Ref{Kind: scaling.Spelling(w.Kind), Namespace: w.Namespace, Name: w.Name}
}

// Defaults returns a Namespace's metadata. An account that may not read it sees no defaults.
func (f *Finder) Defaults(ctx context.Context, namespace string) (metav1.ObjectMeta, error) {
	found, err := f.namespace(ctx, namespace)
	if apierrors.IsForbidden(err) {
		err = nil
	}
	return found, err
}

func (f *Finder) namespace(ctx context.Context, name string) (metav1.ObjectMeta, error) {
	found, err := f.Clients.Typed.Core.Namespaces().Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return metav1.ObjectMeta{}, fault.Explain(err,
			fmt.Sprintf("the namespace %q does not exist: kubectl get namespaces lists those that do", name))
	case err != nil:
		return metav1.ObjectMeta{}, fault.Wrap(err, "read namespace "+name)
	}
	return found.ObjectMeta, nil
}

// customKinds returns the kinds that the installs add to the built-in ones. An account that may read no install sees none.
func (f *Finder) customKinds(ctx context.Context, namespace string) []model.Kind {
	kinds, _ := f.listKinds(ctx, namespace) // Any other failure shows in the next request too.
	return kinds
}

func (f *Finder) listKinds(ctx context.Context, namespace string) (kinds []model.Kind, err error) {
	all, err := leases.List(ctx, f.Clients, namespace)
	for _, in := range all {
		for _, kind := range in.CustomKinds() {
			known := slices.ContainsFunc(kinds, func(other model.Kind) bool { return scaling.Spelling(other) == scaling.Spelling(kind) })
			if !known && (namespace == metav1.NamespaceAll || in.Covers(namespace)) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds, err
}

// Find returns the workload that ref names, enrolled or not. Where kinds share the name, an enrolled one comes first.
func (f *Finder) Find(ctx context.Context, ref workload.Ref) (*app.App, error) {
	if IsGroup(ref) {
		return nil, fmt.Errorf("%s names a group, and one app is needed here: torpor status %s lists them", ref, ref)
	}
	custom := f.customKinds(ctx, ref.Namespace)
	found, err := kube.FindWorkloads(ctx, f.Clients, ref.Kind, ref.Namespace, ref.Name, custom...)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	defaults, unread := f.Defaults(ctx, ref.Namespace)
	if err := cmp.Or(unread, err); err != nil {
		return nil, err
	}
	if known := slices.DeleteFunc(slices.Clone(found),
		func(w *model.Workload) bool { return !app.ReadAsRecorded(w, defaults, custom).Known() }); len(known) > 0 {
		found = known
	}
	w, err := kube.OnlyOne(found, fmt.Sprintf("the name %q", ref.Name))
	if err != nil {
		return nil, err
	}
	if !scaling.Of(w.Kind).Traits().CanBeApp() {
		return nil, fmt.Errorf("%s cannot be an app: add %s to the chart's kinds, or use torpor scale", w.Title(),
			w.Kind.Resource.GroupResource())
	}
	return app.ReadAsRecorded(w, defaults, custom), nil
}

// Enrolled is Find for an app that must be enrolled.
func (f *Finder) Enrolled(ctx context.Context, ref workload.Ref) (*app.App, error) {
	a, err := f.Find(ctx, ref)
	switch {
	case err != nil:
		return nil, err
	case a.Workload.Finished() && !a.Known():
		return nil, fmt.Errorf("%s has finished (%s), so it neither sleeps nor wakes: create a new Job",
			a.Workload.Title(), a.Workload.Job.End)
	case a.PartOf != "" && !a.Known():
		return nil, fmt.Errorf("%s is a part of %s, and sleeps with it: name that instead", a.Workload.Title(), a.PartOf)
	case !a.Known() && len(a.Settings.Unknown) > 0:
		return nil, fmt.Errorf("%s is not enrolled: %s", a.Workload.Title(), strings.Join(a.Settings.Unknown, "; "))
	case !a.Known():
		return nil, fmt.Errorf("%s is not enrolled: run torpor enable %s -n %s", a.Workload.Title(), a.Workload, a.Workload.Namespace)
	}
	return a, nil
}

// Apps returns the known apps, in order. An empty namespace means all, and one that does
// not exist has none.
func (f *Finder) Apps(ctx context.Context, namespace string) ([]*app.App, error) {
	r, err := f.list(ctx, namespace)
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return r.survey(&Survey{}).Apps(labels.Everything()), nil
}

func selects(service *corev1.Service, w *model.Workload) bool {
	return w.Selection(routing.Original(service)) != nil
}

// Service returns the name of the Service through which an app is reached: the first with a TCP port, and one with a
// cluster IP before a headless one.
func (f *Finder) Service(ctx context.Context, w *model.Workload) (string, error) {
	list, err := f.Clients.Typed.Core.Services(w.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", fault.Wrap(err, "list the services in "+w.Namespace)
	}
	services := slices.DeleteFunc(list.Items, func(service corev1.Service) bool { return !selects(&service, w) })
	if len(services) == 0 {
		return "", fmt.Errorf("no Service selects the pods of %s: add one", w.Title())
	}
	return services[max(0,
		slices.IndexFunc(services, func(service corev1.Service) bool { return routing.CanRedirect(&service) }))].Name, nil
}
