package resourcescaler

import (
	"context"
	"strings"
	"time"

	"github.com/nuclio/errors"
	scalertypes "github.com/v3io/scaler-types"

	"github.com/torpor/torpor/internal/controllers/idle"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/pkg/workload"
)

func (s *scaler) find(ctx context.Context, resource scalertypes.Resource) (*app.App, error) {
	namespace, name := s.serves, resource.Name
	if s.usesBareNames() && !strings.Contains(name, "/") {
		var err error
		namespace, err = s.namespaceOf(ctx, name)
		if err != nil {
			return nil, err
		}
	} else if s.serves == install.AllNamespaces {
		var found bool
		if namespace, name, found = strings.Cut(name, "/"); !found || namespace == "" {
			return nil, errors.Errorf("the resource %q has no namespace, and this scaler serves all: give NAMESPACE/NAME", resource.Name)
		}
	}
	return s.actions.Enrolled(ctx, workload.ParseRef(namespace, name))
}

// GetResources returns the enrolled apps that have torpor/metrics, each with those and its last scale event. v3io's host
// would take any other app for idle, however busy. Only a host that has called Attach gets those too.
func (s *scaler) GetResources() ([]scalertypes.Resource, error) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	apps, err := s.actions.Apps(ctx, install.DefaultSpec(s.serves).Scope())
	if err != nil {
		return nil, err
	}
	env, _ := s.member.Joined(ctx)
	resources, attached := []scalertypes.Resource{}, s.isAttached()
	var counts map[string]int
	if s.usesBareNames() && env != nil {
		counts = namesakes(env)
	}
	for i, resource := range s.resources(apps) {
		if name := apps[i].Workload.Name; counts[name] == 1 {
			resource.Name = name
		}
		if a := apps[i]; a.Settings.Enabled && (attached || len(resource.ScaleResources) > 0) &&
			(env == nil || env.Manages(a, time.Now())) {
			resources = append(resources, resource)
		}
	}
	if env != nil && !attached {
		idle.SleepAfterHours(ctx, env, s.serves)
	}
	return resources, nil
}

// resources describes apps, in the same order.
func (s *scaler) resources(apps []*app.App) []scalertypes.Resource {
	sharing := map[[2]string]int{}
	for _, a := range apps {
		sharing[[2]string{a.Workload.Namespace, a.Workload.Name}]++
	}
	resources := make([]scalertypes.Resource, len(apps))
	for i, a := range apps {
		w, name := a.Workload, a.Workload.Name
		if sharing[[2]string{w.Namespace, w.Name}] > 1 {
			name = w.String()
		}
		resources[i] = s.resource(a, name)
	}
	return resources
}

// resource describes an app, given its name within its namespace.
func (s *scaler) resource(a *app.App, name string) scalertypes.Resource {
	if s.serves == install.AllNamespaces {
		name = a.Workload.Namespace + "/" + name
	}
	event, at := lastEvent(a.Workload, a.Record, time.Now())
	return scalertypes.Resource{Name: name, ScaleResources: scaleResources(a.Settings.Metrics), LastScaleEvent: &event,
		LastScaleEventTime: &at}
}

func scaleResources(metrics []settings.Metric) []scalertypes.ScaleResource {
	var limits []scalertypes.ScaleResource
	for _, metric := range metrics {
		limits = append(limits, scalertypes.ScaleResource{
			MetricName: metric.Name, Threshold: metric.Threshold, WindowSize: scalertypes.Duration{Duration: metric.Window},
		})
	}
	return limits
}

func lastEvent(w *model.Workload, r *lifecycle.Record, now time.Time) (scalertypes.ScaleEvent, time.Time) {
	switch {
	case r == nil && w.Size == 0:
		return scalertypes.ScaleToZeroCompletedScaleEvent, now
	case r == nil || r.Release.Template != w.Template:
		return scalertypes.ResourceUpdatedScaleEvent, now
	case r.Phase() == stored.PhaseClosing || r.Phase() == stored.PhaseAsleep && r.Sleep().PodsRemain:
		return scalertypes.ScaleToZeroStartedScaleEvent, r.Since
	case r.Phase() == stored.PhaseAsleep || r.Phase() == stored.PhaseStopped:
		return scalertypes.ScaleToZeroCompletedScaleEvent, r.Since
	case r.Phase() == stored.PhaseWaking:
		return scalertypes.ScaleFromZeroStartedScaleEvent, r.Since
	case r.LastStarted.After(r.Release.Seen):
		return scalertypes.ScaleFromZeroCompletedScaleEvent, r.LastStarted
	default:
		return scalertypes.ResourceUpdatedScaleEvent, r.Release.Seen
	}
}

// outdated reports whether the app has started or changed since resource described it. The times come from several
// clocks, so they are compared only for equality.
func outdated(resource scalertypes.Resource, w *model.Workload, r *lifecycle.Record) bool {
	if resource.LastScaleEventTime == nil {
		return false
	}
	event, at := lastEvent(w, r, time.Now())
	return event != scalertypes.ScaleToZeroStartedScaleEvent && !at.Equal(*resource.LastScaleEventTime)
}

// ResolveServiceName returns the host name of the app's Service: NAME, or NAME.NAMESPACE in a scaler of all namespaces.
func (s *scaler) ResolveServiceName(resource scalertypes.Resource) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	a, err := s.find(ctx, resource)
	if err != nil {
		return "", err
	}
	name, err := s.actions.Service(ctx, a.Workload)
	if err == nil && s.serves == install.AllNamespaces {
		name += "." + a.Workload.Namespace
	}
	return name, err
}
