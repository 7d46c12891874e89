package finder

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/diagnose"
	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/routing"
	"github.com/torpor/torpor/internal/scaling"
)

// A Survey is one namespace, or all, at one moment. It is for one goroutine at a time.
type Survey struct {
	// Workloads has those that are not enrolled too, in order.
	Workloads []*app.App
	// forbidden names the resources that the account may not read.
	forbidden []string
	// broken has the errors of the custom kinds that cannot be listed.
	broken     []string
	namespaces map[string]*neighbourhood
	// refusals is nil unless a watch has them.
	refusals func() []*corev1.Event
}

// A reading is what a survey is made of.
type reading struct {
	custom     []model.Kind
	workloads  []*model.Workload
	namespaces []metav1.ObjectMeta
	// services are as their owners wrote them.
	services          []*corev1.Service
	cronJobs          []*model.CronJob
	forbidden, broken []string
}

// tolerate notes a refusal to read a resource, and returns any other error.
func (r *reading) tolerate(resource string, err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	r.forbidden = append(r.forbidden, resource)
	return nil
}

// eachKind reads each kind of workload. An account that may read only some kinds can still work with those.
func (r *reading) eachKind(read func(model.Kind) error) error {
	var refusal error
	allowed := false
	for _, kind := range append(scaling.BuiltInKinds(), r.custom...) {
		switch err := read(kind); {
		case err == nil:
			allowed = true
		case apierrors.IsNotFound(err): // Its CustomResourceDefinition has been deleted.
		case !scaling.IsBuiltIn(kind) && !apierrors.IsForbidden(err):
			r.broken = append(r.broken, fault.Cut(err.Error(), 300))
		case r.tolerate(kind.Resource.Resource, err) != nil:
			return err
		case refusal == nil:
			refusal = err
		}
	}
	if allowed {
		return nil
	}
	return refusal
}

// survey takes from last, which may be nil, the apps that have not changed.
func (r *reading) survey(last *Survey) *Survey {
	s := &Survey{forbidden: r.forbidden, broken: r.broken, namespaces: map[string]*neighbourhood{}}
	for _, namespace := range r.namespaces {
		s.in(namespace.Name).defaults = namespace
	}
	read := map[*model.Workload]*app.App{}
	if last != nil {
		for _, a := range last.Workloads {
			if namespace := a.Workload.Namespace; last.in(namespace).defaults.ResourceVersion == s.in(namespace).defaults.ResourceVersion {
				read[a.Workload] = a
			}
		}
	}
	for _, w := range slices.SortedFunc(slices.Values(r.workloads), model.Compare) {
		n, a := s.in(w.Namespace), read[w]
		if a == nil {
			a = app.Read(w, n.defaults, r.custom)
		}
		s.Workloads, n.all = append(s.Workloads, a), append(n.all, a)
	}
	for _, service := range r.services {
		n := s.in(service.Namespace)
		n.services = append(n.services, service)
	}
	for _, cron := range r.cronJobs {
		s.in(cron.Namespace).cronJobs[cron.Name] = cron
	}
	return s
}

func (f *Finder) listApps(ctx context.Context, namespace string, r *reading) error {
	if err := r.eachKind(func(kind model.Kind) error {
		found, err := kube.ListWorkloads(ctx, f.Clients, scaling.Spelling(kind), namespace, "", r.custom...)
		r.workloads = append(r.workloads, found...)
		return err
	}); err != nil {
		return err
	}
	if namespace != metav1.NamespaceAll {
		one, err := f.namespace(ctx, namespace)
		r.namespaces = append(r.namespaces, one)
		return r.tolerate("namespaces", err)
	}
	list, err := f.Clients.Typed.Core.Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return r.tolerate("namespaces", fault.Wrap(err, "list namespaces"))
	}
	for _, item := range list.Items {
		r.namespaces = append(r.namespaces, item.ObjectMeta)
	}
	return nil
}

// Survey reads a namespace, or all for an empty one, with one request for each resource.
func (f *Finder) Survey(ctx context.Context, namespace string) (*Survey, error) {
	r := reading{custom: f.customKinds(ctx, namespace)}
	if err := f.listApps(ctx, namespace, &r); err != nil {
		return nil, err
	}
	if list, err := f.Clients.Typed.Batch.CronJobs(namespace).List(ctx, metav1.ListOptions{}); err == nil {
		for i := range list.Items {
			r.cronJobs = append(r.cronJobs, model.ReadCronJob(&list.Items[i]))
		}
	} else if r.tolerate("cronjobs", err) != nil {
		return nil, fault.Wrap(err, "list cronjobs")
	}
	if list, err := f.Clients.Typed.Core.Services(namespace).List(ctx, metav1.ListOptions{}); err == nil {
		for i := range list.Items {
			r.services = append(r.services, routing.Original(&list.Items[i]))
		}
	} else if r.tolerate("services", err) != nil {
		return nil, fault.Wrap(err, "list services")
	}
	return r.survey(nil), nil
}

// Apps returns the known apps whose labels, or whose Namespace's, a selector matches.
func (s *Survey) Apps(selector labels.Selector) []*app.App {
	return slices.DeleteFunc(slices.Clone(s.Workloads), func(a *app.App) bool { return !a.Known() || !selector.Empty() && !selector.Matches(a.Labels()) })
}

const refusalSelector = "reason=" + diagnose.WriteRefused

// Refusals returns the Events about refused writes in a namespace of the survey, or in all. An account that may not list
// Events sees none.
func (s *Survey) Refusals(ctx context.Context, clients *kube.Clients, namespace string) (all []*corev1.Event) {
	if s.refusals != nil {
		return s.refusals()
	}
	list, err := clients.Typed.Core.Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: refusalSelector})
	for i := 0; err == nil && i < len(list.Items); i++ {
		all = append(all, &list.Items[i])
	}
	return all
}

// Broken says of each custom kind that cannot be listed why that is. Its apps are left out.
func (s *Survey) Broken() []string { return s.broken }

// Unseen says what the account may not read, or returns "".
func (s *Survey) Unseen() string {
	if len(s.forbidden) == 0 {
		return ""
	}
	text := fmt.Sprintf("this account may not read %s, so those are left out", strings.Join(s.forbidden, ", "))
	if slices.Contains(s.forbidden, "namespaces") {
		text += ", with the settings and labels that apps take from their Namespace"
	}
	return text
}

// Overlooked returns a warning for each misspelt key of a workload that is not enrolled, since that may be why it is not.
func (s *Survey) Overlooked() (all []Overlooked) {
	for _, a := range s.Workloads {
		if !a.Known() && !a.Settings.OptedOut && a.Enrollable() {
			for _, warning := range a.Settings.Unknown {
				all = append(all, Overlooked{a.Workload.Title(), "it is not enrolled, and " + warning})
			}
		}
	}
	return all
}

// Overlooked is a workload that may be meant to be an app.
type Overlooked struct{ Workload, Detail string }
