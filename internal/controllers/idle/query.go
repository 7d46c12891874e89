package idle

import (
	"context"
	"time"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/observe"
)

// queries are the Source that asks Prometheus each app's torpor/query.
type queries struct {
	prometheus Prometheus
	batcher    batcher
	answers    map[string]answer
}

func (q *queries) Gather(ctx context.Context, cluster *observe.Cluster, apps []*app.App, _ time.Time) {
	var wanted []string
	for _, a := range apps {
		if a.Settings.Query != "" && answerMatters(cluster, a) {
			wanted = append(wanted, a.Settings.Query)
		}
	}
	// Slow queries must not hold up the other apps. One that is not answered in time keeps its own app up.
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	q.answers = map[string]answer{}
	q.batcher.ask(ctx, q.prometheus, wanted, func(query string, a answer) { q.answers[query] = a })
}

// answerMatters reports whether a verdict can depend on an app's query.
func answerMatters(cluster *observe.Cluster, a *app.App) bool {
	seen := cluster.Snapshot(a, "", time.Now())
	return a.Settings.DryRun || seen.PastHours || seen.Judged()
}

func (q *queries) Evidence(subject Subject, _ time.Time) lifecycle.Evidence {
	given, asked := q.answers[subject.Settings.Query]
	if !asked && subject.Settings.Query != "" && subject.Record != nil && subject.Workload.Size > 0 {
		return lifecycle.Evidence{KeepAwake: keepawake.Query.Because("its torpor/query has not been asked yet")}
	}
	return lifecycle.Evidence{KeepAwake: given.keepAwake()}
}
