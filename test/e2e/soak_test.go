//go:build cluster

package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/scaling"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/test/native"
)

var soakCycles = flag.Int64("cycles", 10000, "how often the soak's apps sleep and wake, all together")

const (
	soakApps, soakBurst = 120, 100
	// soakPatience outlasts an outage, and the work that has piled up by its end.
	soakPatience                    = 5 * time.Minute
	soakOutage, betweenOutages      = 20 * time.Second, 6 * time.Minute
	betweenRestarts, firstOutageDue = 2 * time.Minute, time.Minute
)

// A soak is one run, with what it has counted.
type soak struct {
	place
	// workloads has a mirror for each kind, by its name.
	workloads                             map[string]*kube.Mirror[*model.Workload]
	sent, lost, cycles, restarts, outages atomic.Int64
}

// TestSoak is for make soak. Each app goes to zero by itself, and a burst of requests comes at some moment after that.
func TestSoak(t *testing.T) {
	t.Parallel()
	// The other install would only take CPU.
	_, err := execute(t.Context(), "", "helm", "uninstall", "torpor", "-n", clusterHome, "--no-hooks")
	check(t, err)
	run := &soak{place: selectorPlace(t), workloads: map[string]*kube.Mirror[*model.Workload]{}}
	for _, of := range scaling.BuiltInKinds() {
		run.workloads[of.Name] = kube.NewMirror(clients.Workloads(of, run.namespace), kube.Source[runtime.Object, *model.Workload]{
			What: "the soak's apps", Keep: func(raw runtime.Object) *model.Workload { return scaling.ReadObject(of, raw) },
		})
		check(t, run.workloads[of.Name].Start(t.Context(), new(sync.WaitGroup)))
	}

	var cycling, harming sync.WaitGroup
	for i := range soakApps {
		// A third of the apps are handed back in each cycle. The others stay behind the DLX, and so need no counters to sleep again.
		s := run.deploy(setting("routing", []string{"selector", "slice"}[i%2]), setting("idle-after", "2s"), setting("stay-in-path", strconv.FormatBool(i%3 != 0)),
			kind([]string{"Deployment", "StatefulSet", "StatefulSet", "Deployment", "StatefulSet"}[i%5]),
			func(m *manifest) {
				m.services[0].Annotations = map[string]string{native.LagKey: fmt.Sprint(i%4*500, "ms")}
			})
		cycling.Go(func() { run.cycle(s) })
	}
	harm, stop := context.WithCancel(t.Context())
	harming.Go(func() { run.restartParts(harm) })
	harming.Go(func() { run.cutAPIServer(harm) })
	harming.Go(func() { wait.UntilWithContext(harm, func(context.Context) { t.Log(run) }, time.Minute) })
	// Each wait below has a bound of its own, which is longer than the watchdog's.
	harming.Go(func() { wait.UntilWithContext(harm, func(context.Context) { dog.Progress(t.Name()) }, time.Second) })
	cycling.Wait()
	stop()
	harming.Wait()
	if t.Log(run); !t.Failed() && (run.sent.Load() < *soakCycles*soakBurst || run.restarts.Load() < 2 || run.outages.Load() < 1) {
		t.Error("the soak has done too little")
	}
}

func (run *soak) String() string {
	return fmt.Sprintf("%d lost of %d requests, over %d cycles, %d restarts of Torpor's parts and %d outages of the API server",
		run.lost.Load(), run.sent.Load(), run.cycles.Load(), run.restarts.Load(), run.outages.Load())
}

// pause reports whether the span has passed before ctx has ended.
func pause(ctx context.Context, span time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(span):
		return true
	}
}

func (run *soak) restartParts(ctx context.Context) {
	for i := 0; pause(ctx, betweenRestarts); i++ {
		part := "deployment/torpor-" + []string{"dlx", "autoscaler"}[i%2]
		// An outage may fail either command.
		if _, err := execute(ctx, "", "kubectl", "-n", run.home, "rollout", "restart", part); err == nil {
			run.restarts.Add(1)
			_, _ = execute(ctx, "", "kubectl", "-n", run.home, "rollout", "status", part)
		}
	}
}

func (run *soak) cutAPIServer(ctx context.Context) {
	for due := firstOutageDue; pause(ctx, due); due = betweenOutages {
		if err := outage(run.t.Context(), soakOutage); err != nil {
			run.t.Error(err)
		}
		run.outages.Add(1)
	}
}

// cycle has one app sleep and wake, until all together have done enough.
func (run *soak) cycle(s *subject) {
	t, kept := run.t, keepAlive()
	// keptDirect tells a close by the DLX from one by a pod that is going.
	var keptDirect atomic.Bool
	for run.cycles.Load() < *soakCycles {
		if wait.PollUntilContextTimeout(t.Context(), 200*time.Millisecond, soakPatience, true, func(context.Context) (bool, error) {
			w := run.workloads[s.kind].Get(s.namespace, s.Name)
			if w == nil {
				return false, nil
			}
			record, err := stored.ReadRecord(w.ObjectMeta)
			return record != nil && record.Phase == stored.PhaseAsleep, err
		}) != nil {
			t.Errorf("%s has not gone to zero: %s", s.Name, run.workloads[s.kind].Get(s.namespace, s.Name).Annotations[stored.RecordKey])
			return
		}
		time.Sleep(rand.N(4 * time.Second)) //nolint:gosec // The old pod is Ready, terminating or gone by then.
		var calling sync.WaitGroup
		for n := range soakBurst {
			calling.Go(func() {
				time.Sleep(rand.N(10 * time.Second)) //nolint:gosec // Spread over the wake and the hand-back.
				c, keeps := oneShot(), n%10 == 0
				if keeps {
					c = kept
				}
				c.timeout = soakPatience
				run.sent.Add(1)
				if a := c.echo(t.Context(), s.address+"/echo", 256); a.err != nil {
					run.lost.Add(1)
					t.Errorf("%s lost a request at %s (keep-alive: %t, last led straight to a pod: %t): %v",
						s.Name, time.Now().UTC().Format(time.StampMilli), keeps, keeps && keptDirect.Load(), a.err)
				} else if keeps {
					keptDirect.Store(a.direct())
				}
			})
		}
		calling.Wait()
		run.cycles.Add(1)
	}
}
