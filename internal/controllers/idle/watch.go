package idle

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/process/logs"
)

// This file measures how idle apps are, as a dry run does, and writes nothing.

// Idleness is what a watch has found of one app.
type Idleness struct {
	// Watched is for how long it had counters. It showed no use for Idle of that, and would have slept for Asleep.
	Watched, Idle, Asleep time.Duration
	// Problem says why it has no counters, if it has lacked them.
	Problem string
}

// A Watch reads the kubelets through the API server, since a person's machine seldom reaches them.
type Watch struct {
	// Found has each app that was watched. One that is idle from the start counts as asleep from the start.
	Found map[types.UID]Idleness

	counters counters
	memories map[types.UID]memory
	last     time.Time
}

// WatchEvery is the pause between the rounds of a watch.
const WatchEvery = readEvery / 2

// NewWatch returns one that has seen nothing.
func NewWatch(ctx context.Context, clients *kube.Clients) (*Watch, error) {
	kubelets, err := newProxiedKubelets(ctx, clients)
	if err != nil {
		return nil, err
	}
	return &Watch{Found: map[types.UID]Idleness{}, counters: newCounters(logs.Discard{}, kubelets.read)}, nil
}

// Round looks at some apps once.
func (w *Watch) Round(ctx context.Context, cluster *observe.Cluster, apps []*app.App) {
	w.counters.Gather(ctx, cluster, apps, time.Now())
	now := time.Now()
	circles, memories := newCircles(cluster, w.memories, now), map[types.UID]memory{}
	judged, used := map[types.UID]bool{}, []*app.App{}
	for _, a := range apps {
		uid, group, seen := a.Workload.UID, cluster.GroupOf(a), cluster.Snapshot(a, "", now).Observation
		trial := *a
		trial.Settings.DryRun, seen.Record = true, &lifecycle.Record{}
		evidence := w.counters.Evidence(circles.subject(&trial, group, cluster.GroupPods(group), &seen), now)
		if evidence.Uncounted != "" {
			found := w.Found[uid]
			found.Problem = evidence.Uncounted
			w.Found[uid] = found
		}
		// The first rates may be of one side of a conversation alone.
		judged[uid] = a.Workload.Size > 0 && (evidence.Counted || evidence.Busy) && !evidence.Pending
		memories[uid] = memory{anyUse: w.memories[uid].anyUse, busy: judged[uid] && evidence.ShowsUse()}
		if held, _ := a.Settings.HeldUntil(now); memories[uid].busy || !held.IsZero() {
			used = append(used, a)
		}
	}
	for _, a := range cluster.NeededBy(used) {
		memories[a.Workload.UID] = memory{anyUse: now, busy: memories[a.Workload.UID].busy}
	}
	for _, a := range apps {
		if uid := a.Workload.UID; judged[uid] && !w.last.IsZero() {
			w.Found[uid] = w.Found[uid].plus(now.Sub(w.last), now.Sub(memories[uid].anyUse), a.Settings)
		}
	}
	w.memories, w.last = memories, now
}

func (i Idleness) plus(span, idleFor time.Duration, s settings.Settings) Idleness {
	i.Watched += span
	if idleFor > 0 {
		i.Idle += span
	}
	if s.IdleAfter != settings.Never && idleFor-s.IdleAfter >= s.KeepWarm {
		i.Asleep += span
	}
	return i
}
