//go:build cluster

package e2e

import (
	"strings"
	"testing"

	"github.com/torpor/torpor/internal/core/stored"
)

// awaitRounds waits until the autoscaler has read a custom metric a few more times.
func awaitRounds(t *testing.T, m measure) {
	t.Helper()
	goal := beside.timesRead(m) + 5
	eventually(t, "the metric is read", func() bool { return beside.timesRead(m) >= goal })
}

func TestCustomMetricsDecideWhenAnAppSleeps(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newNamespace(t).deploy(fakeReady, setting("metrics", "requests<=500/5s, jobs<=0/10s"))
	requests, jobs := measure{s.namespace, s.Name, "requests_per_5s"}, measure{s.namespace, s.Name, "jobs_per_10s"}
	s.awaitHandedBack()
	sizes := s.history()
	for _, values := range [][2]string{{"0", ""}, {"501m", "0"}, {"0", "1m"}} {
		// Both are changed through a busy state, so that no round sees them idle together.
		beside.set(requests, "1")
		awaitRounds(t, requests)
		if values[1] != "" {
			beside.set(jobs, values[1])
		}
		beside.set(requests, values[0])
		awaitRounds(t, requests)
		if now := s.state(); now.Phase != stored.PhaseAwake {
			t.Fatalf("with the metrics at %q it is %s", values, now.Phase)
		}
	}
	beside.set(requests, "500m")
	beside.set(jobs, "0")
	s.awaitAsleep()

	// The metrics still say idle, and only the largest window keeps it up.
	s.torpor("wake", s.Name)
	started := s.await("has started", func(now state) bool { return !now.Started.IsZero() }).Started
	if slept := s.await("is asked to sleep", func(now state) bool { return now.Phase != stored.PhaseAwake }).Since.Sub(started); slept.Seconds() < 10 {
		t.Errorf("it was put to sleep %s after a wake", slept)
	}
	s.awaitAsleep()
	s.wantSizes(sizes, 1, 0, 1, 0)
}

func TestPrometheusQueryKeepsAnAppAwakeAndWakesIt(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newNamespace(t).deploy(fakeReady, noService, setting("stay-in-path", "true"), setting("idle-after", "1s"), setting("query", "no_such_series"))
	queue := measure{name: s.Name, metric: "test_queue"}
	beside.set(queue, "3")
	sizes := s.history()
	for _, c := range [][2]string{
		{"no_such_series", "gives no result"}, {"vector(0) / 0", "gives NaN"}, {"sum(", "Prometheus refuses"}, {`test_queue{name="` + s.Name + `"}`, "is above 0"},
	} {
		s.annotate("query", c[0])
		s.await("is kept up: "+c[1], func(now state) bool { return strings.Contains(now.KeptAwakeByEvidence, c[1]) })
	}
	wantText(t, s.torpor("why", s.Name), "torpor/query is above 0")
	s.wantSizes(sizes, 1)
	beside.set(queue, "0")
	s.awaitZero()

	s.annotate("query", "sum(")
	if now := s.await("has a query that fails", func(now state) bool { return now.QueryFault != "" }); now.Phase != stored.PhaseAsleep {
		t.Error("the error has woken it")
	}
	wantText(t, s.torpor("why", s.Name), "its query wakes nothing: Prometheus refuses")
	out, _ := execute(t.Context(), "", root+"bin/torpor", "doctor", "-n", s.namespace)
	wantText(t, out, "its query neither wakes it nor lets it sleep")
	beside.set(queue, "1")
	s.annotate("query", `test_queue{name="`+s.Name+`"}`)
	now := s.await("is woken", func(now state) bool { return now.workload.Size == 1 })
	if wantText(t, now.LastWake.By, "torpor/query"); now.QueryFault != "" {
		t.Error("the fault is still recorded")
	}
}

func TestMetricsAreAskedForByTheAppsOwnKindAndAMissingOneIsShown(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(fakeReady, kind("StatefulSet"), setting("metrics", "requests<=0/1s"))
	beside.set(measure{s.namespace, s.Name, "requests_per_1s"}, "0")
	s.awaitEvent("KeptUp", "no value of requests_per_1s for statefulset/"+s.Name)
	s.wantShown("no value of requests_per_1s", `torpor_app_problems{cause="no-metric"}`)
	beside.set(measure{s.namespace, "statefulsets.apps/" + s.Name, "requests_per_1s"}, "0")
	s.awaitZero()
}
