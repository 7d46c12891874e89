package finder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/settings"
	"github.com/torpor/torpor/pkg/workload"
)

// IsGroup reports whether a reference is group/NAME.
func IsGroup(ref workload.Ref) bool { return strings.EqualFold(ref.Kind, "group") }

// IsNamespace reports whether a reference is namespace/NAME.
func IsNamespace(ref workload.Ref) bool {
	return slices.Contains([]string{"namespace", "namespaces", "ns"}, strings.ToLower(ref.Kind))
}

// IsWhole reports whether a reference is to a group or a namespace.
func IsWhole(ref workload.Ref) bool { return IsGroup(ref) || IsNamespace(ref) }

// A neighbourhood is one namespace of a survey.
type neighbourhood struct {
	defaults metav1.ObjectMeta
	all      []*app.App
	services []*corev1.Service
	cronJobs map[string]*model.CronJob

	// behind has, for each workload with a Service, the workloads behind each of its Services. It is nil until it is needed.
	behind map[*model.Workload][][]*app.App
	groups map[string]app.Group
}

func (s *Survey) in(namespace string) *neighbourhood {
	if s.namespaces[namespace] == nil {
		s.namespaces[namespace] = &neighbourhood{cronJobs: map[string]*model.CronJob{}, groups: map[string]app.Group{}}
	}
	return s.namespaces[namespace]
}

func (n *neighbourhood) named(name string) app.Group {
	return app.Gather(name, n.all, n.defaults, func(name string) *model.CronJob { return n.cronJobs[name] })
}

func (n *neighbourhood) beside(own *app.App) []*app.App {
	if n.behind == nil {
		n.matchServices()
	}
	return slices.Concat(n.behind[own.Workload]...)
}

// matchServices tries each Service on the workloads that have its rarest label, and on those whose pods get labels as they run.
func (n *neighbourhood) matchServices() {
	n.behind = map[*model.Workload][][]*app.App{}
	byLabel := map[[2]string][]*app.App{}
	var withRoles []*app.App
	for _, a := range n.all {
		if a.Workload.HasRoles() {
			withRoles = append(withRoles, a)
			continue
		}
		for key, value := range a.Workload.ForeseenLabels() {
			byLabel[[2]string{key, value}] = append(byLabel[[2]string{key, value}], a)
		}
	}
	for _, service := range n.services {
		var choices [][]*app.App
		for key, value := range model.AnyOrdinal(service.Spec.Selector) {
			choices = append(choices, byLabel[[2]string{key, value}])
		}
		selected := slices.Clone(withRoles)
		if len(choices) > 0 {
			selected = append(selected, slices.MinFunc(choices, func(a, b []*app.App) int { return len(a) - len(b) })...)
		}
		selected = slices.DeleteFunc(selected, func(a *app.App) bool { return a.Workload.Selection(service) == nil })
		for _, a := range selected {
			n.behind[a.Workload] = append(n.behind[a.Workload], selected)
		}
	}
}

// Named returns the group with a name.
func (s *Survey) Named(namespace, name string) app.Group {
	n := s.in(namespace)
	if _, found := n.groups[name]; !found {
		n.groups[name] = n.named(name).Widen(n.named, n.beside)
	}
	return n.groups[name]
}

// GroupOf returns the group that one of the survey's apps sleeps and wakes with.
func (s *Survey) GroupOf(a *app.App) app.Group {
	n := s.in(a.Workload.Namespace)
	if a.Settings.Enabled && a.Settings.Group != "" {
		return s.Named(a.Workload.Namespace, a.Settings.Group)
	}
	return a.Company(n.named, n.beside)
}

// LacksService reports whether it is certain that no Service leads to one of the survey's apps.
func (s *Survey) LacksService(a *app.App) bool {
	return !slices.Contains(s.forbidden, "services") && len(s.in(a.Workload.Namespace).beside(a)) == 0
}

// IsSilentWorker reports whether an app is in a group and has no Service, no busy-probe and no query. Its work may show nowhere.
func (s *Survey) IsSilentWorker(a *app.App) bool {
	return a.Settings.Group != "" && !a.Settings.BusyProbe.Exists() && a.Settings.Query == "" && s.LacksService(a)
}

// Scope returns the namespace that a reference is to or in.
func Scope(ref workload.Ref) string {
	if IsNamespace(ref) {
		return ref.Name
	}
	return ref.Namespace
}

// Members returns the apps that a reference names: a namespace's, a group's, or one. The survey is of their namespace.
func (f *Finder) Members(ctx context.Context, ref workload.Ref) ([]*app.App, *Survey, error) {
	if ref.Name == "" {
		return nil, nil, fmt.Errorf("%q has no name: give NAME, KIND/NAME, group/NAME or namespace/NAME", ref)
	}
	if !IsWhole(ref) {
		return f.member(ctx, ref)
	}
	s, err := f.Survey(ctx, Scope(ref))
	if err != nil {
		return nil, nil, err
	}
	apps, none := s.Named(ref.Namespace, ref.Name).Apps, fmt.Sprintf("no enrolled app in %s has the %s %q: check the name and the namespace with torpor status", ref.Namespace, settings.GroupKey, ref.Name)
	if IsNamespace(ref) {
		apps, none = s.Apps(labels.Everything()), fmt.Sprintf("no app is enrolled in %s: run torpor enable %s", ref.Name, ref)
	}
	if len(apps) == 0 {
		return nil, nil, errors.New(strings.TrimSuffix(none+"; "+s.Unseen(), "; "))
	}
	return apps, s, nil
}

func (f *Finder) member(ctx context.Context, ref workload.Ref) ([]*app.App, *Survey, error) {
	a, err := f.Enrolled(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	s, err := f.Survey(ctx, ref.Namespace)
	if apierrors.IsForbidden(err) {
		s = (&reading{workloads: []*model.Workload{a.Workload}, forbidden: []string{"other workloads", "services"}}).survey(nil)
		s.Workloads[0] = a
	} else if err != nil {
		return nil, nil, err
	}
	if at := slices.IndexFunc(s.Workloads, func(other *app.App) bool { return other.Workload.UID == a.Workload.UID }); at >= 0 {
		a = s.Workloads[at]
	}
	return []*app.App{a}, s, nil
}
