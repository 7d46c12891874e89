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

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/cache"
	"github.com/torpor/torpor/internal/events"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/logs"
)

const (
	// queuePoll is apart from the host's interval, which may be too long for work that waits.
	queuePoll   = 5 * time.Second
	wakesAtOnce = 16
)

// A QueueWatcher wakes the apps whose torpor/query is above 0, and records the fault of each query that cannot tell.
type QueueWatcher struct {
	Cache      *cache.Cache
	Events     *events.Publisher
	Prometheus Prometheus
	// Apps returns those to look after, for which HasQuery holds.
	Apps func(now time.Time) []*app.App
	Log  logs.Logger

	batcher batcher
}

// HasQuery reports whether an app has a torpor/query, or still has the fault of one in its record.
func HasQuery(a *app.App) bool {
	return a.Settings.Query != "" || a.Record != nil && a.Record.QueryFault != ""
}

// Run returns when ctx ends.
func (q *QueueWatcher) Run(ctx context.Context) {
	wait.NonSlidingUntilWithContext(ctx, q.poll, queuePoll)
}

func (q *QueueWatcher) poll(ctx context.Context) {
	askers := map[string][]types.UID{}
	for _, a := range q.Apps(time.Now()) {
		askers[a.Settings.Query] = append(askers[a.Settings.Query], a.Workload.UID)
	}
	answers := map[string]answer{"": {}}
	var writing errgroup.Group
	writing.SetLimit(wakesAtOnce)
	follow := func(ctx context.Context, query string, a answer) {
		for _, uid := range askers[query] {
			writing.Go(func() error { q.follow(ctx, uid, query, a); return nil })
		}
	}
	wanted := slices.DeleteFunc(slices.Collect(maps.Keys(askers)), func(query string) bool { return query == "" })
	q.batcher.ask(ctx, q.Prometheus, wanted, func(query string, a answer) {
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

func (q *QueueWatcher) follow(ctx context.Context, uid types.UID, query string, given answer) {
	ctx, cancel := context.WithTimeout(ctx, queuePoll)
	defer cancel()
	// After a conflict, the cache shows what was in the way.
	for ctx.Err() == nil {
		a := q.Cache.App(uid)
		if a == nil || a.Record == nil || a.Settings.Query != query {
			return
		}
		step := lifecycle.FollowQuery(*a.Record, a.Workload.Size, given.work, given.fault, time.Now())
		if step.Action != lifecycle.Save {
			return
		}
		if err := q.Cache.Save(ctx, a.Workload, step); !apierrors.IsConflict(err) {
			if err == nil {
				q.Events.Publish(a.Workload, step.Event)
			} else if given.work {
				q.Log.WarnWith("Cannot wake an app for its query, and will try again", "app", a.Workload.Title(), "error", err.Error())
			}
			return
		}
	}
}
