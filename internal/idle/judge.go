package idle

import (
	"context"
	"sync"
	"time"

	"github.com/nuclio/errors"
	"github.com/nuclio/logger"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/object"
)

const (
	// atOnce bounds the requests to kubelets, and those to Prometheus.
	atOnce = 8
	// A kubelet has no news more often than readEvery. While one of its pods has no rate yet, it is asked twice as often.
	readEvery = 10 * time.Second
)

// A Judge decides by traffic which apps are idle. It is for one goroutine.
type Judge struct {
	log        logger.Logger
	kubelets   *kubelets
	prometheus Prometheus
	meter      meter
	readAt     map[string]time.Time
	lastUse    map[types.UID]time.Time
}

// NewJudge returns a judge that knows nothing yet.
func NewJudge(clients *kube.Clients, insecureTLS bool, prometheus Prometheus, log logger.Logger) (*Judge, error) {
	kubelets, err := newKubelets(clients, insecureTLS)
	return &Judge{log: log, kubelets: kubelets, prometheus: prometheus}, err
}

// Review moves apps between Awake and Drowsy, and returns those that have been idle for their idle-after.
func (j *Judge) Review(ctx context.Context, cache *cluster.Cache, apps []*cluster.App) ([]*cluster.App, error) {
	if !cache.Live() {
		return nil, errors.New("the API server is out of reach, so no app is judged idle")
	}
	var judged []*cluster.App
	var pods []*object.Pod
	for _, a := range apps {
		if a.Record == nil || a.Workload.Size == 0 {
			continue
		}
		if cache.Survey(a, "").Judged() {
			judged = append(judged, a)
		}
		// Counting starts before judging can, so that a rate is there by then.
		for _, pod := range cache.Pods(a.Workload) {
			if metered(pod) && !a.Settings.StayInPath && len(a.Settings.Metrics) == 0 {
				pods = append(pods, pod)
			}
		}
	}
	j.count(ctx, pods)
	objections := j.query(ctx, judged)

	var idle []*cluster.App
	lastUse := map[types.UID]time.Time{}
	for i, stale := range judged {
		a, now := cache.App(stale.Workload.UID), time.Now()
		if a == nil || a.Record == nil {
			continue
		}
		seen, uid := cache.Survey(a, "").Observation, a.Workload.UID
		evidence := j.meter.evidence(seen.Pods, a.Settings.BusyBytes, now)
		if lastUse[uid] = seen.IdleSince(now); evidence.Busy || objections[i] != "" {
			lastUse[uid] = now
		} else if j.lastUse[uid].After(lastUse[uid]) {
			lastUse[uid] = j.lastUse[uid]
		}
		evidence.Objection, evidence.LastUse = objections[i], lastUse[uid]
		step, isIdle := lifecycle.Judge(seen, evidence, now)
		if isIdle {
			idle = append(idle, a)
		}
		if step.Action == lifecycle.Save {
			if err := cache.Save(ctx, a.Workload, step); err != nil && !apierrors.IsConflict(err) {
				j.log.WarnWith("Cannot record an app's traffic", "app", a.Workload.Title(), "error", err.Error())
			}
		}
	}
	j.lastUse = lastUse
	return idle, nil
}

// count asks each node that runs one of pods, once.
func (j *Judge) count(ctx context.Context, pods []*object.Pod) {
	now := time.Now()
	j.meter.follow(pods, now)
	due := map[string][]*object.Pod{}
	readAt, problems := map[string]time.Time{}, map[string]string{}
	for _, pod := range pods {
		due[pod.Node], readAt[pod.Node] = append(due[pod.Node], pod), j.readAt[pod.Node]
	}
	for node, onNode := range due {
		if age := now.Sub(readAt[node]); age < readEvery/2 || age < readEvery && j.meter.evidence(onNode, 0, now).Counted {
			problems[node] = j.meter.problems[node]
			delete(due, node)
		}
	}
	var mu sync.Mutex
	var reading errgroup.Group
	reading.SetLimit(atOnce)
	for node, onNode := range due {
		reading.Go(func() error {
			all, err := j.kubelets.read(ctx, node)
			mu.Lock()
			defer mu.Unlock()
			if readAt[node] = now; err != nil {
				problems[node] = err.Error()
				j.log.WarnWith("Cannot read traffic counters", "error", err.Error(), "cause", errors.RootCause(err).Error())
			}
			for _, pod := range onNode {
				if next, ok := all[pod.UID]; ok {
					j.meter.note(pod.UID, next, now)
				}
			}
			return nil
		})
	}
	_ = reading.Wait() // Failures are in problems.
	j.readAt, j.meter.problems = readAt, problems
}

func (j *Judge) query(ctx context.Context, apps []*cluster.App) []string {
	objections := make([]string, len(apps))
	var asking errgroup.Group
	asking.SetLimit(atOnce)
	for i, a := range apps {
		asking.Go(func() error {
			objections[i] = j.prometheus.Objection(ctx, a.Settings.Query)
			return nil
		})
	}
	_ = asking.Wait() // A failure is an objection.
	return objections
}
