package actions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/pkg/workload"
)

// An Action does something to one app, and returns that.
type Action func(context.Context, workload.Ref) (*app.App, error)

// EachMember does something to the apps that a reference names, and returns those. Of a group or a namespace, it leaves
// out the ones that are stopped or detached from their group.
func (c *Client) EachMember(ctx context.Context, ref workload.Ref, do Action) ([]*app.App, error) {
	if !lookup.IsWhole(ref) {
		a, err := do(ctx, ref)
		return []*app.App{a}, err
	}
	apps, err := c.Resolve(ctx, ref)
	// A member without a record would refuse the others' sleep.
	for i := 0; err == nil && i < len(apps); i++ {
		if apps[i].Record == nil {
			apps[i], err = c.recorded(ctx, lookup.Ref(apps[i].Workload))
		}
	}
	if err != nil {
		return nil, err
	}
	taking := slices.DeleteFunc(slices.Clone(apps), func(a *app.App) bool {
		return a.Record.Sleep().DetachedFromGroup || a.Record.Phase() == stored.PhaseStopped
	})
	if len(taking) > 0 {
		apps = taking
	}
	return apps, all(ctx, apps, do)
}

// all does something to apps at once. A failure ends that for the others of its group, which may be waiting for it.
func all(ctx context.Context, apps []*app.App, do Action) error {
	groups := map[string][]*app.App{}
	for _, a := range apps {
		name := cmp.Or(a.Settings.Group, a.ID())
		groups[name] = append(groups[name], a)
	}
	names := slices.Sorted(maps.Keys(groups))
	failures := make([]error, len(names))
	var waiting sync.WaitGroup
	for i, name := range names {
		working, ctx := errgroup.WithContext(ctx)
		for _, a := range groups[name] {
			working.Go(func() error {
				_, err := do(ctx, lookup.Ref(a.Workload))
				return err
			})
		}
		waiting.Go(func() { failures[i] = working.Wait() })
	}
	waiting.Wait()
	return errors.Join(failures...)
}

// EnableGroup enrols the workloads that name a group. It returns them, and what stands in the way of their sleep.
func (c *Client) EnableGroup(ctx context.Context, group workload.Ref,
	annotations map[string]string) (apps []*app.App, warnings []string, err error) {
	survey, err := c.survey(ctx, group.Namespace)
	if err != nil {
		return nil, nil, err
	}
	apps = slices.DeleteFunc(slices.Clone(survey.Workloads),
		func(a *app.App) bool { return !a.Enrollable() || a.Settings.Group != group.Name || group.Name == "" })
	if len(apps) == 0 {
		return nil, nil, fmt.Errorf("no workload in %s has the %s %q: give each member that label first",
			group.Namespace, settings.GroupKey, group.Name)
	}
	var mu sync.Mutex
	err = all(ctx, apps, func(ctx context.Context, ref workload.Ref) (*app.App, error) {
		a, own, err := c.Enable(ctx, ref, annotations)
		mu.Lock()
		defer mu.Unlock()
		for _, warning := range own {
			warnings = append(warnings, ref.String()+": "+warning)
		}
		return a, err
	})
	return apps, warnings, err
}

// DisableGroup opts out every app of a group, and returns them once they are restored.
func (c *Client) DisableGroup(ctx context.Context, group workload.Ref) ([]*app.App, error) {
	apps, err := c.Resolve(ctx, group)
	if err != nil {
		return nil, err
	}
	return apps, all(ctx, apps, c.Disable)
}

// The rest of this file enrols a whole namespace.

func (c *Client) editNamespace(ctx context.Context, name string, change func(*metav1.ObjectMeta) error) error {
	namespaces := c.Clients.Typed.Core.Namespaces()
	return c.retry(ctx, func(ctx context.Context) error {
		namespace, err := namespaces.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return fault.Wrap(err, "read namespace "+name)
		}
		if err := change(&namespace.ObjectMeta); err != nil {
			return err
		}
		_, err = namespaces.Update(ctx, namespace, metav1.UpdateOptions{})
		return fault.Wrap(err, "change namespace "+name)
	})
}

// EnableNamespace enrols a namespace's workloads with these annotations. It returns the defaults that the workloads
// now have, and warnings.
func (c *Client) EnableNamespace(ctx context.Context, name string,
	annotations map[string]string) (defaults settings.Settings, warnings []string, err error) {
	err = c.editNamespace(ctx, name, func(namespace *metav1.ObjectMeta) error {
		metav1.SetMetaDataLabel(namespace, settings.EnabledKey, "true")
		namespace.Annotations = labels.Merge(namespace.Annotations, annotations)
		if metav1.HasAnnotation(*namespace, settings.EnabledKey) {
			namespace.Annotations[settings.EnabledKey] = "true"
		}
		defaults = settings.Read(metav1.ObjectMeta{}, *namespace)
		if defaults.Invalid != "" {
			return errors.New("namespace " + name + ": " + defaults.Invalid)
		}
		return nil
	})
	if err != nil {
		return defaults, nil, err
	}
	apps, err := c.Apps(ctx, name)
	warnings = defaults.Unknown
	if len(apps) > 0 {
		err := c.unserved(ctx, apps[0].Workload)
		if err != nil {
			return defaults, append(warnings, err.Error()), nil
		}
	}
	reasons := make([]string, len(apps))
	var asking sync.WaitGroup
	for i, a := range apps {
		asking.Go(func() { reasons[i] = c.firstRule(ctx, a) })
	}
	asking.Wait()
	for i, reason := range reasons {
		if reason != "" {
			warnings = append(warnings, apps[i].Workload.String()+" stays up: "+reason)
		}
	}
	return defaults, warnings, err
}

// DisableNamespace ends a namespace's enrolment, and returns once the apps that it had enrolled are restored.
func (c *Client) DisableNamespace(ctx context.Context, name string) error {
	apps, err := c.Apps(ctx, name)
	if err != nil {
		return err
	}
	selected := slices.ContainsFunc(apps, func(a *app.App) bool { return a.Record != nil && a.Record.Defaults[settings.EnabledKey] != "" })
	err = c.editNamespace(ctx, name, func(namespace *metav1.ObjectMeta) error {
		if !settings.Read(metav1.ObjectMeta{}, *namespace).Enabled && !selected {
			return fmt.Errorf("namespace %s is not enrolled, so there is nothing to disable: torpor status lists the apps", name)
		}
		delete(namespace.Labels, settings.EnabledKey)
		delete(namespace.Annotations, settings.EnabledKey)
		if selected {
			metav1.SetMetaDataLabel(namespace, settings.EnabledKey, "false") // The install's selector would go on enrolling it.
		}
		return nil
	})
	if err != nil {
		return err
	}
	apps, err = c.Apps(ctx, name)
	failures := make([]error, len(apps))
	var waiting sync.WaitGroup
	for i, a := range apps {
		if !a.Settings.Enabled {
			waiting.Go(func() { failures[i] = c.awaitRestored(ctx, a) })
		}
	}
	waiting.Wait()
	return cmp.Or(err, errors.Join(failures...))
}
