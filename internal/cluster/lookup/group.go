package lookup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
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

// Named returns the group with a name.
func (s *Survey) Named(namespace, name string) app.Group {
	key := types.NamespacedName{Namespace: namespace, Name: name}
	if _, found := s.groups[key]; !found {
		s.groups[key] = s.cluster.Group(namespace, name)
	}
	return s.groups[key]
}

// GroupOf returns the group that one of the survey's apps sleeps and wakes with.
func (s *Survey) GroupOf(a *app.App) app.Group {
	if a.Settings.Enabled && a.Settings.Group != "" {
		return s.Named(a.Workload.Namespace, a.Settings.Group)
	}
	return s.cluster.GroupOf(a)
}

// LacksService reports whether it is certain that no Service leads to one of the survey's apps.
func (s *Survey) LacksService(a *app.App) bool {
	s.served[a] = s.served[a] || s.cluster.HasService(a.Workload)
	return !s.served[a] && !slices.Contains(s.forbidden, "services")
}

// Services returns those that lead to a workload's pods, by name.
func (s *Survey) Services(w *model.Workload) ([]*corev1.Service, error) {
	if slices.Contains(s.forbidden, "services") {
		return nil, apierrors.NewForbidden(corev1.Resource("services"), "", errors.New(s.Unseen()))
	}
	return s.cluster.ServicesOf(w), nil
}

// IsSilentWorker reports whether an app is in a group and has no Service, no busy-probe and no query. Its work may show nowhere.
func (s *Survey) IsSilentWorker(a *app.App) bool {
	return !a.Settings.BusyProbe.Exists() && a.Settings.Query == "" && s.LacksService(a) &&
		(a.Settings.Group != "" || len(s.GroupOf(a).Apps) > 0)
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
	apps, err := s.Members(ref)
	if err != nil {
		return nil, nil, err
	}
	return apps, s, nil
}

// ErrNoMembers is the cause of the error for a group or a namespace that has no app.
var ErrNoMembers = errors.New("it has no app")

// Members returns the apps of a group or a namespace.
func (s *Survey) Members(whole workload.Ref) ([]*app.App, error) {
	apps, none := s.Named(whole.Namespace, whole.Name).Apps, fmt.Sprintf("no enrolled app in %s has the %s %q: "+
		"check the name and the namespace with torpor status", whole.Namespace, settings.GroupKey, whole.Name)
	if IsNamespace(whole) {
		apps = slices.DeleteFunc(s.Apps(labels.Everything()), func(a *app.App) bool { return !a.In(whole.Name) })
		none = fmt.Sprintf("no app is enrolled in %s: run torpor enable %s", whole.Name, whole)
	}
	if len(apps) == 0 {
		return nil, fault.Explain(ErrNoMembers, strings.TrimSuffix(none+"; "+s.Unseen(), "; "))
	}
	return slices.Clone(apps), nil
}

func (f *Finder) member(ctx context.Context, ref workload.Ref) ([]*app.App, *Survey, error) {
	a, err := f.Enrolled(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	s, err := f.Survey(ctx, ref.Namespace)
	if apierrors.IsForbidden(err) {
		r := newReading(nil)
		r.forbidden = []string{"other workloads", "services"}
		s = r.survey(&Survey{})
		s.Workloads = []*app.App{a}
	} else if err != nil {
		return nil, nil, err
	}
	if at := slices.IndexFunc(s.Workloads, func(other *app.App) bool { return other.Workload.UID == a.Workload.UID }); at >= 0 {
		a = s.Workloads[at]
	}
	return []*app.App{a}, s, nil
}
