package resourcescaler

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nuclio/errors"
	scalertypes "github.com/v3io/scaler-types"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster"
	"github.com/torpor/torpor/internal/idle"
	"github.com/torpor/torpor/internal/install"
	"github.com/torpor/torpor/internal/reconcile"
	"github.com/torpor/torpor/pkg/autoscaler"
)

const longestJoinPause = 5 * time.Minute

var _ autoscaler.TrafficScaler = (*scaler)(nil)

// stand joins the install that serves the scaler's namespace, and stands for its Lease. An account that may only write
// wishes never joins, and the scaler still works while another process reconciles.
func (s *scaler) stand(ctx context.Context) {
	tried := sync.OnceFunc(func() { close(s.tried) })
	for pause := time.Second; ; pause = min(2*pause, longestJoinPause) {
		var cache *cluster.Cache
		in, err := install.Find(ctx, s.remote.Clients, s.serves)
		if err == nil {
			cache, err = cluster.Open(ctx, s.remote.Clients, in)
		}
		s.mu.Lock()
		s.cache, s.failure = cache, err
		s.mu.Unlock()
		tried()
		if err == nil {
			defer cache.Close()
			reconcile.Stand(ctx, cache, s.Metrics, s.log)
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
			s.log.WarnWith("Cannot stand for the Lease, and will try again", "error", err.Error())
		}
	}
}

func (s *scaler) joined(ctx context.Context) (*cluster.Cache, error) {
	select {
	case <-s.tried:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cache, s.failure
}

// Attach makes the scaler the one that judges the install's apps. It ends a release, so that they are enrolled again.
// From then on, SetScale keeps an app up that has been woken or updated since its resource was described.
func (s *scaler) Attach(ctx context.Context, sources autoscaler.Sources) error {
	prometheus, err := idle.NewPrometheus(sources.PrometheusURL)
	if err != nil {
		return err
	}
	judge, err := idle.NewJudge(s.remote.Clients, sources.KubeletInsecureTLS, prometheus, s.log)
	if err != nil {
		return err
	}
	cache, err := s.joined(ctx)
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.judge, s.prometheus = judge, prometheus
	s.mu.Unlock()
	in := cache.Install()
	if sources.Settle > 0 {
		if _, err := install.Publish(ctx, s.remote.Clients, in.Namespace, in.Serves, func(spec *install.Spec) { spec.Settle.Duration = sources.Settle }); err != nil {
			return err
		}
	}
	return install.SetReleased(ctx, s.remote.Clients, in, false)
}

// Survey returns the apps that their traffic shows to be idle, and the others that no rule keeps up.
func (s *scaler) Survey(ctx context.Context) (idle, others []scalertypes.Resource, err error) {
	s.mu.Lock()
	cache, judge := s.cache, s.judge
	s.mu.Unlock()
	if judge == nil {
		return nil, nil, errors.New("the scaler has no idle sources: call Attach first")
	}
	apps := slices.DeleteFunc(cache.Apps(time.Now()), func(a *cluster.App) bool {
		return s.serves != install.AllNamespaces && a.Workload.Namespace != s.serves
	})
	idleApps, err := judge.Review(ctx, cache, apps)
	if err != nil {
		return nil, nil, err
	}
	isIdle := map[types.UID]bool{}
	for _, a := range idleApps {
		isIdle[a.Workload.UID] = true
	}
	for i, resource := range s.resources(apps) {
		if a := apps[i]; isIdle[a.Workload.UID] {
			idle = append(idle, resource)
		} else if r := a.Record; r != nil && r.Blocker == "" && r.Starting.IsZero() {
			others = append(others, resource)
		}
	}
	return idle, others, nil
}
