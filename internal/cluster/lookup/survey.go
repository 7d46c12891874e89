package lookup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/internal/core/ownership"
	"github.com/torpor/torpor/internal/core/scaling"
)

// A Survey is one namespace, or all, at one moment. It is for one goroutine at a time.
type Survey struct {
	// Workloads has those that are not enrolled too, in order.
	Workloads []*app.App
	reading
	groups map[types.NamespacedName]app.Group
	// served has the apps that are known to have a Service, at that version of the Services.
	served   map[*app.App]bool
	services uint64
}

// A reading is what a survey is made of.
type reading struct {
	cluster *observe.Cluster
	custom  []model.Kind
	// forbidden names the resources that the account may not read, and broken has the errors of the custom kinds that
	// cannot be listed.
	forbidden, broken []string
	// refusals is nil unless a watch has them.
	refusals func() []*corev1.Event
}

func newReading(custom []model.Kind) reading {
	cluster := observe.New(install.New("", install.DefaultSpec("")), time.Now)
	kinds := cluster.Kinds()
	for _, kind := range custom {
		kinds = append(kinds, cluster.NewKind(kind))
	}
	cluster.SetKinds(kinds)
	return reading{cluster: cluster, custom: custom}
}

// tolerate notes a refusal to read a resource, and returns any other error.
func (r *reading) tolerate(resource string, err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	r.forbidden = append(r.forbidden, resource)
	return nil
}

// eachKind reads every kind of workload at once. An account that may read only some kinds can still work with those.
func (r *reading) eachKind(read func(observe.Workloads) error) error {
	tables := r.cluster.Kinds()
	failures := make([]error, len(tables))
	var running sync.WaitGroup
	for i, table := range tables {
		running.Go(func() { failures[i] = read(table) })
	}
	running.Wait()
	var refusal error
	allowed := false
	for i, table := range tables {
		kind, err := table.Kind, failures[i]
		switch {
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

// survey takes what still holds from the last one, which may be empty. While that has an app, it is not read again.
func (r reading) survey(last *Survey) *Survey {
	s := &Survey{reading: r, services: r.cluster.Objects.Services.Version()}
	s.groups, s.served = map[types.NamespacedName]app.Group{}, map[*app.App]bool{}
	for _, table := range r.cluster.Kinds() {
		for _, w := range table.All() {
			a := r.cluster.Read(w)
			s.Workloads, s.served[a] = append(s.Workloads, a), last.served[a] && last.services == s.services
		}
	}
	slices.SortFunc(s.Workloads, func(a, b *app.App) int { return model.Compare(a.Workload, b.Workload) })
	return s
}

// A listing reads one resource, other than workloads, into a cluster.
type listing struct {
	resource string
	read     func(ctx context.Context, namespace string, into *observe.Cluster) error
}

// list reads the workloads, the Namespaces that give them defaults, and more, all at once.
func (f *Finder) list(ctx context.Context, namespace string, more ...listing) (reading, error) {
	r, listings := newReading(f.customKinds(ctx, namespace)), append([]listing{{"namespaces", f.listNamespaces}}, more...)
	failures := make([]error, len(listings))
	var running sync.WaitGroup
	for i, one := range listings {
		running.Go(func() { failures[i] = one.read(ctx, namespace, r.cluster) })
	}
	err := r.eachKind(func(table observe.Workloads) error {
		found, err := f.Clients.Workloads(table.Kind, namespace).All(ctx)
		for _, w := range found {
			table.Set(w)
		}
		return err
	})
	running.Wait()
	for i, one := range listings {
		err = cmp.Or(err, r.tolerate(one.resource, failures[i]))
	}
	return r, err
}

func (f *Finder) listNamespaces(ctx context.Context, namespace string, into *observe.Cluster) error {
	if namespace != metav1.NamespaceAll {
		one, err := f.namespace(ctx, namespace)
		into.Objects.Namespaces.Set(&one)
		return err
	}
	list, err := f.Clients.Typed.Core.Namespaces().List(ctx, metav1.ListOptions{})
	for i := 0; err == nil && i < len(list.Items); i++ {
		into.Objects.Namespaces.Set(model.ReadNamespace(&list.Items[i]))
	}
	return fault.Wrap(err, "list namespaces")
}

func (f *Finder) listCronJobs(ctx context.Context, namespace string, into *observe.Cluster) error {
	list, err := f.Clients.Typed.Batch.CronJobs(namespace).List(ctx, metav1.ListOptions{})
	for i := 0; err == nil && i < len(list.Items); i++ {
		into.Objects.CronJobs.Set(model.ReadCronJob(&list.Items[i]))
	}
	return fault.Wrap(err, "list cronjobs")
}

func (f *Finder) listServices(ctx context.Context, namespace string, into *observe.Cluster) error {
	list, err := f.Clients.Typed.Core.Services(namespace).List(ctx, metav1.ListOptions{})
	for i := 0; err == nil && i < len(list.Items); i++ {
		into.Objects.Services.Set(index.Pack(ownership.Trim(&list.Items[i])))
	}
	return fault.Wrap(err, "list services")
}

// Survey reads a namespace, or all for an empty one, with one request for each resource.
func (f *Finder) Survey(ctx context.Context, namespace string) (*Survey, error) {
	r, err := f.list(ctx, namespace, listing{"cronjobs", f.listCronJobs}, listing{"services", f.listServices})
	if err != nil {
		return nil, err
	}
	return r.survey(&Survey{}), nil
}

// Apps returns the known apps whose labels, or whose Namespace's, a selector matches.
func (s *Survey) Apps(selector labels.Selector) []*app.App {
	return slices.DeleteFunc(slices.Clone(s.Workloads),
		func(a *app.App) bool { return !a.Known() || !selector.Empty() && !selector.Matches(a.Labels()) })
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

// Cluster returns what the survey was made from.
func (s *Survey) Cluster() *observe.Cluster { return s.cluster }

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
