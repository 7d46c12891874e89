package idle

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/logs"
	"github.com/torpor/torpor/internal/object"
)

// atOnce bounds the requests to Prometheus.
const atOnce = 8

// A Judge decides by traffic which apps are idle. It is for one goroutine.
type Judge struct {
	counters
	prometheus Prometheus
	lastUse    map[types.UID]time.Time
}

// NewJudge returns a judge that knows nothing yet.
func NewJudge(clients *kube.Clients, insecureTLS bool, prometheus Prometheus, log logs.Logger) (*Judge, error) {
	kubelets, err := newKubelets(clients, insecureTLS)
	return &Judge{counters: newCounters(log, kubelets.read), prometheus: prometheus}, err
}

// Review moves apps between Awake and Drowsy, and returns those that have been idle for their idle-after. Of a group
// whose apps all have, it returns the one that stops last.
func (j *Judge) Review(ctx context.Context, cache *cluster.Cache, apps []*cluster.App) ([]*cluster.App, error) {
	if !cache.Live() {
		return nil, errors.New("the API server is out of reach, so no app is judged idle")
	}
	running := slices.DeleteFunc(slices.Clone(apps), func(a *cluster.App) bool { return a.Record == nil || a.Workload.Size == 0 })
	var pods []*object.Pod
	for _, a := range running {
		// Counting starts before judging can, so that a rate is there by then.
		if s := a.Settings; !s.StayInPath && len(s.Metrics) == 0 || s.DryRun || s.Group != "" {
			pods = append(pods, slices.DeleteFunc(cache.Pods(a.Workload), func(pod *object.Pod) bool { return !metered(pod) })...)
		}
	}
	j.count(ctx, pods, time.Now())
	round := round{Judge: j, cache: cache, objections: j.query(ctx, cache, running), used: map[types.UID]time.Time{}}

	var idle []*cluster.App
	for _, stale := range running {
		a := cache.App(stale.Workload.UID)
		if _, done := round.used[stale.Workload.UID]; a == nil || done {
			continue
		}
		group := cache.GroupOf(a)
		if len(group.Apps) == 0 {
			group.Apps = []*cluster.App{a}
		}
		if last := round.review(ctx, group); last != nil {
			idle = append(idle, last)
		}
	}
	j.lastUse = round.used
	return idle, nil
}

// A round is one call of Review.
type round struct {
	*Judge
	cache      *cluster.Cache
	objections map[types.UID]string
	// used has the last use of each app that has been reviewed.
	used map[types.UID]time.Time
}

// review judges apps that sleep as one. If they are all idle, it returns the one that stops last.
func (r round) review(ctx context.Context, group cluster.Group) (last *cluster.App) {
	now := time.Now()
	var groupPods []*object.Pod
	if len(group.Apps)+len(group.Jobs) > 1 {
		groupPods = r.cache.GroupPods(group)
	}
	members := make([]lifecycle.Member, len(group.Apps))
	for i, a := range group.Apps {
		m, uid := &members[i], a.Workload.UID
		m.Seen = r.cache.Survey(a, "").Observation
		m.Evidence = r.evidence(m.Seen.Pods, groupPods, a.Settings.BusyBytes, now)
		m.Evidence.Objection, m.Evidence.LastUse = r.objections[uid], r.lastUse[uid]
	}
	steps, idle := lifecycle.JudgeTogether(members, now)
	for i, a := range group.Apps {
		r.used[a.Workload.UID] = members[i].Evidence.LastUse
		if steps[i].Action == lifecycle.Save {
			if err := r.cache.Save(ctx, a.Workload, steps[i]); err != nil && !apierrors.IsConflict(err) {
				r.log.WarnWith("Cannot record an app's traffic", "app", a.Workload.Title(), "error", err.Error())
			}
		}
		if idle && a.Workload.Size > 0 && a.Settings.Order <= cmp.Or(last, a).Settings.Order {
			last = a
		}
	}
	return last
}

func (j *Judge) query(ctx context.Context, cache *cluster.Cache, apps []*cluster.App) map[types.UID]string {
	apps = slices.DeleteFunc(slices.Clone(apps), func(a *cluster.App) bool { return a.Settings.Query == "" })
	answers := make([]string, len(apps))
	var asking errgroup.Group
	asking.SetLimit(atOnce)
	for i, a := range apps {
		asking.Go(func() error {
			if answers[i] = "its torpor/query has not been asked yet"; cache.Survey(a, "").Judged() || a.Settings.DryRun {
				answers[i] = j.prometheus.Objection(ctx, a.Settings.Query)
			}
			return nil
		})
	}
	_ = asking.Wait() // A failure is an objection.
	objections := make(map[types.UID]string, len(apps))
	for i, a := range apps {
		objections[a.Workload.UID] = answers[i]
	}
	return objections
}
