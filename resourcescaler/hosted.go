package resourcescaler

import (
	"context"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/nuclio/errors"
	scalertypes "github.com/v3io/scaler-types"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/actions"
	"github.com/torpor/torpor/internal/controllers/idle"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/pkg/autoscaler"
)

// This file has what the scaler offers to Torpor's own host.

var _ autoscaler.MetricsScaler = (*scaler)(nil)

// Stalled returns an error if some of the scaler's work has hung.
func (s *scaler) Stalled() error {
	if env := s.member.Present(); env != nil {
		return env.Stalled()
	}
	return nil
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
		reason = keepawake.NoMetric.Because("the custom metrics API has no value of " + missing +
			": have its adapter serve that, or correct torpor/metrics")
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if step := lifecycle.RecordEvidence(*a.Record, reason); step.Action == lifecycle.Save {
		_ = s.member.Present().Write.Save(ctx, a.Workload, step) // If this fails, the next round tries again.
	}
}

// The rest of this file is for a host that has the scaler judge apps by their traffic.

var _ autoscaler.TrafficScaler = (*scaler)(nil)

// An attachment is what the scaler has once a host has called Attach.
type attachment struct {
	judge   *idle.Judge
	options idle.Options
	// running lasts as long as the cache.
	running *observe.Subset
	mu      sync.Mutex
	// verdicts says, by a resource's name, for how long a survey has found it idle, until the host acts on that.
	verdicts map[string]time.Duration
}

// Attach makes the scaler the one that judges the install's apps. After torpor release --all, it has them enrolled again.
// From then on, it wakes apps for their queries and has apps give way, and SetScale keeps an app up that has been woken or
// updated since its resource was described. A second call changes nothing.
func (s *scaler) Attach(ctx context.Context, sources autoscaler.Sources) error {
	prometheus, err := idle.NewPrometheus(sources.PrometheusURL)
	if err != nil || s.isAttached() {
		return err
	}
	options := idle.Options{
		Serves: s.serves, Interval: sources.Interval, KubeletInsecureTLS: sources.KubeletInsecureTLS, Prometheus: prometheus,
	}
	judge, err := s.member.StartJudging(ctx, options, sources.Settle)
	if err == nil {
		running := idle.Running(judge.Cluster, s.serves)
		s.attached.Store(&attachment{judge: judge, options: options, running: running, verdicts: map[string]time.Duration{}})
	}
	return err
}

func (s *scaler) isAttached() bool { return s.attached.Load() != nil }

// Survey returns the apps that are idle by their traffic or whose hours have ended, and the other running ones that no
// rule keeps up. A scaler that was given an Interval sees to the former itself.
func (s *scaler) Survey(ctx context.Context) (due, others []scalertypes.Resource, err error) {
	at := s.attached.Load()
	if at == nil {
		return nil, nil, errors.New("the scaler has no idle sources: call Attach first")
	}
	apps := at.running.Apps(time.Now())
	var sleepers []idle.Sleeper
	if at.options.Interval == 0 {
		sleepers, err = at.judge.Review(ctx, apps)
	} else if !at.judge.Live() {
		err = idle.ErrStale
	}
	if err != nil {
		return nil, nil, err
	}
	at.mu.Lock()
	defer at.mu.Unlock()
	isDue := map[types.UID]bool{}
	for _, sleeper := range sleepers {
		resource := s.resource(sleeper.App, at.judge.ShortName(sleeper.Workload))
		isDue[sleeper.Workload.UID], due = true, append(due, resource)
		at.verdicts[resource.Name] = sleeper.IdleFor
	}
	for _, a := range apps {
		if r := a.Record; r != nil && !r.Rule.Exists() && !r.Starting() && !isDue[a.Workload.UID] {
			others = append(others, s.resource(a, at.judge.ShortName(a.Workload)))
		}
	}
	return due, others, nil
}

func (s *scaler) sleepOptions(ctx context.Context, resource scalertypes.Resource) (options actions.SleepOptions) {
	var prometheus idle.Prometheus
	if at := s.attached.Load(); at != nil {
		at.mu.Lock()
		defer at.mu.Unlock()
		options.IdleFor = at.verdicts[resource.Name]
		delete(at.verdicts, resource.Name)
		// An attached host judges from a cache, which may lag. Any other may keep its resources for as long as it likes.
		options.Outdated = func(w *model.Workload, r *lifecycle.Record) bool { return outdated(resource, w, r) }
		prometheus = at.options.Prometheus
	}
	options.KeepAwake = func(a *app.App) keepawake.Reason {
		members := []*app.App{a}
		env, _ := s.member.Joined(ctx)
		if env != nil {
			members = env.Members(a)
		}
		reason, isNews := idle.LastWord(ctx, s.actions.Clients, prometheus, a, members)
		if isNews {
			_ = s.actions.RecordEvidence(ctx, a, reason) // The host hears the reason too.
		}
		return reason
	}
	return options
}
