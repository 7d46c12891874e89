package idle

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/controllers/loop"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/observe"
)

// This file asks for the sleep of the apps that are found idle.

const (
	// mostRequests paces the sleeps. One that has lasted for requestCounts no longer counts, so slow ones hold up no other.
	mostRequests, requestCounts = 100, 20 * time.Second
	// pausedRounds is how many rounds pass before an app that has stayed up is asked again.
	pausedRounds = 3
)

// Running follows the apps that have a size, within a namespace or install.AllNamespaces.
func Running(cluster *observe.Cluster, serves string) *observe.Subset {
	return cluster.NewSubset(func(a *app.App) bool { return a.In(serves) && a.Workload.Size > 0 })
}

// Run judges the running apps once every Interval, and asks for the sleep of those that are due, until ctx ends.
func (j *Judge) Run(ctx context.Context) {
	if j.options.Interval == 0 {
		return
	}
	running, asked := Running(j.Cluster, j.options.Serves), map[types.UID]time.Time{}
	defer running.Close()
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		now := time.Now()
		apps, free := running.Apps(now), mostRequests
		// The host reports a stale cache.
		due, _ := j.Review(ctx, apps)
		for _, a := range apps {
			if a.Record != nil && a.Record.Request.Exists() && now.Sub(asked[a.Workload.UID]) < requestCounts {
				free--
			}
		}
		pause := pausedRounds * j.options.Interval
		maps.DeleteFunc(asked, func(_ types.UID, at time.Time) bool { return now.Sub(at) > max(pause, requestCounts) })
		var asking sync.WaitGroup
		for _, sleeper := range due {
			if uid := sleeper.Workload.UID; free > 0 && (now.Sub(asked[uid]) > pause || sleeper.Record.LastStarted.After(asked[uid])) {
				free, asked[uid] = free-1, now
				asking.Go(func() { j.requestSleep(ctx, sleeper) })
			}
		}
		asking.Wait()
	}, j.options.Interval)
}

// requestSleep leaves an app alone that has been woken or updated since it was judged. The next round sees to it.
func (j *Judge) requestSleep(ctx context.Context, judged Sleeper) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	if j.LastWord(ctx, judged.App).Exists() {
		return
	}
	a := j.App(judged.Workload.UID)
	if a == nil || a.Record == nil || a.Workload.Size == 0 || a.Record.IsPaused() || a.Workload.Template != judged.Workload.Template ||
		!a.Record.LastStarted.Equal(judged.Record.LastStarted) || !a.Record.LastWake.At.Equal(judged.Record.LastWake.At) {
		return
	}
	request := lifecycle.SleepRequest{ID: rand.Text()[:12], IdleFor: judged.IdleFor}
	err := j.Write.Save(ctx, a.Workload, lifecycle.RequestSleep(*a.Record, request))
	if err == nil {
		j.Log.InfoWith("Idle", "resource", a.Workload.Title())
	} else if !loop.IsRace(err) && ctx.Err() == nil {
		j.Log.WarnWith("Cannot ask for an app's sleep, and will try again", "app", a.Workload.Title(), "error", err.Error())
	}
}

// SleepAfterHours asks for the sleep of the apps whose hours have ended. It is for an install without a judge. That has no
// Prometheus to ask, so an app with a query stays up.
func SleepAfterHours(ctx context.Context, env *loop.Env, serves string) {
	now, hasQuery := time.Now(), func(a *app.App) bool { return a.Settings.Query != "" }
	for a := range env.Apps(now) {
		if !env.Live() || !a.In(serves) || !a.Settings.SleepsAfterHours() || !env.Snapshot(a, "", now).HoursEnded(now) {
			continue
		}
		if mayHaveJudge(ctx, env) {
			return
		}
		members := env.Members(a)
		if !slices.ContainsFunc(members, hasQuery) && !askProbes(ctx, env.Clients, members).Exists() {
			// If this fails, the next round tries again.
			_ = env.Write.Save(ctx, a.Workload, lifecycle.RequestSleep(*a.Record, lifecycle.SleepRequest{ID: rand.Text()[:12]}))
		}
	}
}

// mayHaveJudge reports whether the install has Torpor's own autoscaler, which alone sees the callers that pass the DLX by.
func mayHaveJudge(ctx context.Context, env *loop.Env) bool {
	pods, err := env.Clients.Typed.Core.Pods(env.Install().Namespace).List(ctx,
		metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=torpor,component=autoscaler"})
	return err != nil || len(pods.Items) > 0
}

// The rest of this file has what is asked just before a request for sleep, whoever has found the app idle, and however.

// LastWord asks an app's query, and the busy-probes of the members of its group. It reports whether the outcome
// is news to the record.
func LastWord(
	ctx context.Context, clients *kube.Clients, prometheus Prometheus, a *app.App, members []*app.App,
) (reason keepawake.Reason, isNews bool) {
	if a.Settings.Query != "" {
		reason = prometheus.KeepAwake(ctx, a.Settings.Query)
	}
	if !reason.Exists() {
		reason = askProbes(ctx, clients, members)
	}
	last := a.Record.Evidence
	return reason, reason != last && (reason.Exists() || last.Code == keepawake.Query || last.Code == keepawake.BusyProbe)
}

// LastWord asks as the function does, and records the outcome for torpor why.
func (j *Judge) LastWord(ctx context.Context, a *app.App) keepawake.Reason {
	reason, isNews := LastWord(ctx, j.Clients, j.options.Prometheus, a, j.Members(a))
	if a = j.App(a.Workload.UID); isNews && a != nil && a.Record != nil {
		if step := lifecycle.RecordEvidence(*a.Record, reason); step.Action == lifecycle.Save {
			_ = j.Write.Save(ctx, a.Workload, step) // If this fails, it is asked again.
		}
	}
	return reason
}

// AskProbes asks the busy-probes of an app's group.
func (j *Judge) AskProbes(ctx context.Context, a *app.App) keepawake.Reason {
	return askProbes(ctx, j.Clients, j.Members(a))
}

func askProbes(ctx context.Context, clients *kube.Clients, members []*app.App) keepawake.Reason {
	for _, member := range members {
		if !member.Settings.BusyProbe.Exists() {
			continue
		}
		pods, err := kube.ListPods(ctx, clients, member.Workload)
		if err != nil {
			return keepawake.BusyProbe.Because("the pods of " + member.Workload.String() +
				" cannot be listed, to ask their torpor/busy-probe")
		}
		reason := AskBusyProbe(ctx, member.Settings.BusyProbe, pods)
		if reason.Exists() {
			return reason
		}
	}
	return keepawake.Reason{}
}
