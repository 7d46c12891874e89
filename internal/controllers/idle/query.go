package idle

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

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

const (
	// queuePoll is apart from the host's interval, which may be too long for work that waits.
	queuePoll   = 5 * time.Second
	wakesAtOnce = 16
)

// WakeForQueries wakes the apps whose torpor/query is above 0, and records the fault of each query that cannot tell. It
// returns when ctx ends.
func (j *Judge) WakeForQueries(ctx context.Context) {
	askers := j.NewSubset(func(a *app.App) bool {
		return a.In(j.options.Serves) && (a.Settings.Query != "" || a.Record != nil && a.Record.QueryFault != "")
	})
	defer askers.Close()
	var asker batcher
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) { j.poll(ctx, &asker, askers.Apps(time.Now())) }, queuePoll)
}

func (j *Judge) poll(ctx context.Context, asker *batcher, apps []*app.App) {
	askers := map[string][]types.UID{}
	for _, a := range apps {
		askers[a.Settings.Query] = append(askers[a.Settings.Query], a.Workload.UID)
	}
	answers := map[string]answer{"": {}}
	var writing errgroup.Group
	writing.SetLimit(wakesAtOnce)
	follow := func(ctx context.Context, query string, a answer) {
		for _, uid := range askers[query] {
			writing.Go(func() error { j.followQuery(ctx, uid, query, a); return nil })
		}
	}
	wanted := slices.DeleteFunc(slices.Collect(maps.Keys(askers)), func(query string) bool { return query == "" })
	asker.ask(ctx, j.options.Prometheus, wanted, func(query string, a answer) {
		if a.work {
			follow(ctx, query, a)
		} else {
			answers[query] = a
		}
	})
	// An outage gives every app a fault to record, which must not hold up the next poll.
	noting, cancel := context.WithTimeout(ctx, queuePoll/2)
	defer cancel()
	for query, a := range answers {
		follow(noting, query, a)
	}
	_ = writing.Wait() // The next poll makes up for what has failed.
}

func (j *Judge) followQuery(ctx context.Context, uid types.UID, query string, given answer) {
	ctx, cancel := context.WithTimeout(ctx, queuePoll)
	defer cancel()
	// After a conflict, the cache shows what was in the way.
	for ctx.Err() == nil {
		a := j.App(uid)
		if a == nil || a.Record == nil || a.Settings.Query != query {
			return
		}
		step := lifecycle.FollowQuery(*a.Record, a.Workload.Size, given.work, given.fault, time.Now())
		if step.Action != lifecycle.Save {
			return
		}
		err := j.Write.Save(ctx, a.Workload, step)
		if !apierrors.IsConflict(err) {
			if err != nil && given.work {
				j.Log.WarnWith("Cannot wake an app for its query, and will try again", "app", a.Workload.Title(), "error", err.Error())
			}
			return
		}
	}
}
