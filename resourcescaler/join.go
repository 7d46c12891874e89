package resourcescaler

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/nuclio/errors"
	scalertypes "github.com/v3io/scaler-types"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/bookkeeper"
	"github.com/torpor/torpor/internal/cache"
	"github.com/torpor/torpor/internal/controller"
	"github.com/torpor/torpor/internal/idle"
	"github.com/torpor/torpor/internal/install"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/roommaker"
	"github.com/torpor/torpor/pkg/autoscaler"
)

const longestJoinPause = 5 * time.Minute

var _ autoscaler.TrafficScaler = (*scaler)(nil)

// join joins the install that serves the scaler's namespace, and takes part in its leader election. An account that may
// only write on workloads never joins, and the scaler still works while another process is the leader.
func (s *scaler) join(ctx context.Context) {
	tried := sync.OnceFunc(func() { close(s.tried) })
	for pause := time.Second; ; pause = min(2*pause, longestJoinPause) {
		var cached *cache.Cache
		in, err := install.Find(ctx, s.actions.Clients, s.serves)
		if err == nil {
			cached, err = cache.Open(ctx, s.actions.Clients, in)
		}
		s.mu.Lock()
		s.cache, s.failure = cached, err
		s.mu.Unlock()
		tried()
		if err == nil {
			defer cached.Close()
			var watching sync.WaitGroup
			defer watching.Wait()
			watching.Go(func() { s.serveHost(ctx, cached) })
			controller.RunLeaderElection(ctx, cached, s.Metrics, s.log)
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
			s.log.WarnWith("Cannot join the install, and will try again", "error", err.Error())
		}
	}
}

// serveHost wakes apps for their queries and makes room, from the time that a host has attached the scaler.
func (s *scaler) serveHost(ctx context.Context, cached *cache.Cache) {
	select {
	case prometheus := <-s.attached:
		var making sync.WaitGroup
		defer making.Wait()
		making.Go(func() { s.lead(ctx, cached) })
		askers := cached.NewSubset(func(a *app.App) bool { return s.covers(a) && idle.HasQuery(a) })
		defer askers.Close()
		watcher := idle.QueueWatcher{Cache: cached, Events: s.events, Prometheus: prometheus, Apps: askers.Apps, Log: s.log}
		watcher.Run(ctx)
	case <-ctx.Done():
	}
}

// lead makes room and books the savings while no other scaler of the install does. Two would undo each other's queue, since each goes by its
// own memory and verdicts. One that judges only a part of the install would take the other apps for busy, and so stays out.
func (s *scaler) lead(ctx context.Context, cached *cache.Cache) {
	if !cached.Install().Within(s.serves) {
		return
	}
	install.Election{Clients: cached.Clients, Install: cached.Install, Lease: install.RoomLeaseName, Log: s.log}.Run(ctx, func(term context.Context) {
		var keeping sync.WaitGroup
		defer keeping.Wait()
		keeping.Go(func() { bookkeeper.Keep(term, cached, s.log) })
		maker := roommaker.Maker{Cache: cached, Events: s.events, Log: s.log, Warm: s.warm, LastWord: s.lastWord, AskProbes: s.askBusyProbes}
		maker.Run(term)
	})
}

func (s *scaler) warm() idle.WarmApps {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.judge.Warm()
}

func (s *scaler) joined(ctx context.Context) (*cache.Cache, error) {
	select {
	case <-s.tried:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cache, s.failure
}

// Attach makes the scaler the one that judges the install's apps. After torpor release --all, it has them enrolled again.
// From then on, it wakes apps for their queries and has apps give way, and SetScale keeps an app up that has been woken or
// updated since its resource was described.
func (s *scaler) Attach(ctx context.Context, sources autoscaler.Sources) error {
	prometheus, err := idle.NewPrometheus(sources.PrometheusURL)
	if err != nil {
		return err
	}
	judge, err := idle.NewJudge(idle.Options{Clients: s.actions.Clients, KubeletInsecureTLS: sources.KubeletInsecureTLS, Prometheus: prometheus, Events: s.events, Log: s.log})
	if err != nil {
		return err
	}
	cache, err := s.joined(ctx)
	if err != nil {
		return err
	}
	s.mu.Lock()
	if s.judge, s.prometheus = judge, prometheus; s.awake == nil {
		// It lasts as long as the cache.
		s.awake = cache.NewSubset(func(a *app.App) bool { return s.covers(a) && a.Workload.Size > 0 })
	}
	s.mu.Unlock()
	select {
	case s.attached <- prometheus:
	default: // It has been attached before.
	}
	in := cache.Install()
	if sources.Settle > 0 {
		if _, err := install.Publish(ctx, s.actions.Clients, in.Namespace, in.Serves, func(spec *install.Spec) { spec.Settle.Duration = sources.Settle }); err != nil {
			return err
		}
	}
	return install.SetRestoring(ctx, s.actions.Clients, in, false)
}

func (s *scaler) isAttached() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.judge != nil
}

// Survey returns the apps that are idle by their traffic or whose hours have ended, and the other running ones that no rule keeps up.
func (s *scaler) Survey(ctx context.Context) (idle, others []scalertypes.Resource, err error) {
	s.mu.Lock()
	cache, judge, awake := s.cache, s.judge, s.awake
	s.mu.Unlock()
	if judge == nil {
		return nil, nil, errors.New("the scaler has no idle sources: call Attach first")
	}
	apps := awake.Apps(time.Now())
	sleepers, err := judge.Review(ctx, cache, apps)
	if err != nil {
		return nil, nil, err
	}
	idleFor := map[types.UID]time.Duration{}
	for _, sleeper := range sleepers {
		idleFor[sleeper.Workload.UID] = sleeper.IdleFor
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	verdicts := map[string]time.Duration{}
	defer func() { s.verdicts = verdicts }()
	for _, a := range apps {
		resource := s.resource(a, cache.ShortName(a.Workload))
		span, isIdle := idleFor[a.Workload.UID]
		// The host may act on a verdict after the next round has taken it back.
		if span = cmp.Or(span, s.verdicts[resource.Name]); span > 0 {
			verdicts[resource.Name] = span
		}
		if isIdle {
			idle = append(idle, resource)
		} else if r := a.Record; r != nil && !r.Rule.Exists() && !r.Starting() {
			others = append(others, resource)
		}
	}
	return idle, others, nil
}

// sleepAfterHours asks for the sleep of the apps whose hours have ended, for a host that calls GetResources each round
// and has no Survey. Such a host has no Prometheus to ask, so an app with a query stays up.
func (s *scaler) sleepAfterHours(ctx context.Context, cached *cache.Cache) {
	if s.isAttached() || !cached.Live() {
		return
	}
	now, hasQuery := time.Now(), func(a *app.App) bool { return a.Settings.Query != "" }
	for a := range cached.Apps(now) {
		if !s.covers(a) || !a.Settings.SleepsAfterHours() || !cached.Snapshot(a, "").HoursEnded(now) || hasQuery(a) || slices.ContainsFunc(cached.GroupOf(a).Apps, hasQuery) ||
			s.askBusyProbes(ctx, a).Exists() {
			continue
		}
		// If this fails, the next round tries again.
		_ = cached.Save(ctx, a.Workload, lifecycle.RequestSleep(*a.Record, lifecycle.SleepRequest{ID: rand.Text()[:12]}))
	}
}

// covers reports whether an app is in the scaler's namespace.
func (s *scaler) covers(a *app.App) bool {
	return s.serves == install.AllNamespaces || a.Workload.Namespace == s.serves
}
