package idle

import (
	"context"
	"errors"
	"math"
	"net/url"
	"slices"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/cache"
	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/keepawake"
	"github.com/torpor/torpor/internal/lifecycle"
)

const (
	queryTimeout  = 10 * time.Second
	queriesAtOnce = 8
)

// queries are the Source that asks Prometheus each app's torpor/query.
type queries struct {
	prometheus Prometheus
	answers    map[types.UID]keepawake.Reason
}

func (q *queries) Gather(ctx context.Context, cached *cache.Cache, apps []*app.App, _ time.Time) {
	apps = slices.DeleteFunc(slices.Clone(apps), func(a *app.App) bool { return a.Settings.Query == "" })
	answers := make([]keepawake.Reason, len(apps))
	var asking errgroup.Group
	asking.SetLimit(queriesAtOnce)
	for i, a := range apps {
		asking.Go(func() error {
			if answers[i] = keepawake.Query.Because("its torpor/query has not been asked yet"); answerMatters(cached, a) {
				answers[i] = q.prometheus.KeepAwake(ctx, a.Settings.Query)
			}
			return nil
		})
	}
	_ = asking.Wait() // A failure is a reason to stay up.
	q.answers = make(map[types.UID]keepawake.Reason, len(apps))
	for i, a := range apps {
		q.answers[a.Workload.UID] = answers[i]
	}
}

// answerMatters reports whether a verdict can depend on an app's query.
func answerMatters(cached *cache.Cache, a *app.App) bool {
	seen := cached.Snapshot(a, "")
	return a.Settings.DryRun || seen.PastHours || seen.Judged()
}

func (q *queries) Evidence(subject Subject, _ time.Time) lifecycle.Evidence {
	return lifecycle.Evidence{KeepAwake: q.answers[subject.Workload.UID]}
}

// Prometheus answers torpor/query. The zero value has no server, and so keeps every app with a query up.
type Prometheus struct{ api promv1.API }

// NewPrometheus returns a client for the server at address, which may be empty.
func NewPrometheus(address string) (Prometheus, error) {
	if address == "" {
		return Prometheus{}, nil
	}
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return Prometheus{}, errors.New("--prometheus-url is not a URL: give one such as http://prometheus.monitoring:9090")
	}
	client, err := api.NewClient(api.Config{Address: address})
	return Prometheus{promv1.NewAPI(client)}, fault.Wrap(err, "make the Prometheus client")
}

// KeepAwake returns why a query keeps its app up. There is no reason if no result is above 0.
func (p Prometheus) KeepAwake(ctx context.Context, query string) keepawake.Reason {
	return keepawake.Query.Because(p.ask(ctx, query))
}

func (p Prometheus) ask(ctx context.Context, query string) string {
	if p.api == nil {
		return "torpor/query is set, and the autoscaler has no --prometheus-url"
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	result, _, err := p.api.Query(ctx, query, time.Time{})
	var refused *promv1.Error
	if errors.As(err, &refused) {
		return "Prometheus refuses torpor/query: " + fault.Cut(refused.Msg, 200)
	} else if err != nil {
		return "Prometheus does not answer torpor/query: check --prometheus-url"
	}
	var values []model.SampleValue
	switch result := result.(type) {
	case *model.Scalar:
		values = append(values, result.Value)
	case model.Vector:
		for _, sample := range result {
			if sample.Histogram != nil {
				return "torpor/query gives a histogram: make it give a number"
			}
			values = append(values, sample.Value)
		}
	default:
		return "torpor/query gives a range or text: make it give a number"
	}
	if len(values) == 0 {
		return "torpor/query gives no result: add 'or vector(0)' if that means idle"
	}
	for _, value := range values {
		if math.IsNaN(float64(value)) {
			return "torpor/query gives NaN"
		} else if value > 0 {
			return "torpor/query is above 0"
		}
	}
	return ""
}
