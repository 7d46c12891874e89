package resourcescaler

import (
	"context"
	"os"
	"strings"

	scalertypes "github.com/v3io/scaler-types"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/pkg/autoscaler"
)

// This file has what the scaler offers to Torpor's own host, beside its surveys.

var (
	_ autoscaler.Stopper       = (*scaler)(nil)
	_ autoscaler.MetricsScaler = (*scaler)(nil)
)

// Stalled returns an error if some of the scaler's work has hung.
func (s *scaler) Stalled() error {
	if env := s.member.Present(); env != nil {
		return env.Stalled()
	}
	return nil
}

// Stop returns once the app's size is zero, or with a *KeptUpError.
func (s *scaler) Stop(ctx context.Context, resource scalertypes.Resource) error {
	a, err := s.find(ctx, resource)
	if err != nil {
		return err
	}
	options := s.sleepOptions(ctx, resource)
	options.UntilZero = true
	_, err = s.actions.Sleep(ctx, lookup.Ref(a.Workload), options)
	if env := s.member.Present(); env != nil {
		env.Write.NoteOutcome(a.Workload, err)
	}
	return err
}

// surveyed returns the app of a resource from the cache, or nil.
func (s *scaler) surveyed(resource scalertypes.Resource) *app.App {
	namespace, name := s.serves, resource.Name
	if s.serves == install.AllNamespaces {
		namespace, name, _ = strings.Cut(name, "/")
	}
	if env := s.member.Present(); env != nil {
		for _, a := range env.Named(namespace, name) {
			return a
		}
	}
	return nil
}

// MetricsKind returns the app's own kind, unless the environment names one for all.
func (s *scaler) MetricsKind(resource scalertypes.Resource) schema.GroupKind {
	a := s.surveyed(resource)
	if a == nil || strings.TrimSpace(os.Getenv(metricsKindKey)) != "" {
		return schema.GroupKind{}
	}
	return schema.GroupKind{Group: a.Workload.Kind.Resource.Group, Kind: a.Workload.Kind.Name}
}

// NoteMetrics records for torpor why that a metric is missing, or that it no longer is.
func (s *scaler) NoteMetrics(ctx context.Context, resource scalertypes.Resource, missing string) {
	a := s.surveyed(resource)
	if a == nil || a.Record == nil || missing == "" && a.Record.Evidence.Code != keepawake.NoMetric {
		return
	}
	var reason keepawake.Reason
	if missing != "" {
		reason = keepawake.NoMetric.Because("the custom metrics API has no value of " + missing + ": have its adapter serve that, or correct torpor/metrics")
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if step := lifecycle.RecordEvidence(*a.Record, reason); step.Action == lifecycle.Save {
		_ = s.member.Present().Write.Save(ctx, a.Workload, step) // If this fails, the next round tries again.
	}
}
