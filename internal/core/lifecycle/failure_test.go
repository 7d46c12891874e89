package lifecycle

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

func crash(pod *model.Pod, restarts int32) {
	pod.Ready, pod.Restarts, pod.Finding = false, restarts, diagnose.Finding{Class: diagnose.Crash, Final: restarts >= 2, Detail: "it crashes"}
}

func TestCrashFailsAStartOnlyOnceTheKubeletsTriesCannotCureIt(t *testing.T) {
	t.Parallel()
	crashing := &model.Pod{}
	crash(crashing, 1)
	stale := &model.Pod{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(time.Time{}.Add(-time.Hour))}}
	for name, c := range map[string]struct {
		proven bool
		// neighbours are there until the app's third restart has crashed.
		neighbours []*model.Pod
		peers      []Peer
		failsAt    int32
	}{
		"a release that has never run":          {failsAt: 2},
		"one that has":                          {proven: true, failsAt: 4},
		"beside a database that starts":         {neighbours: []*model.Pod{{}}, failsAt: 5},
		"and an API that waits for it too":      {neighbours: []*model.Pod{{}, crashing}, failsAt: 6},
		"beside a migration":                    {neighbours: []*model.Pod{{Workload: "job/migrate", Ready: true}}, failsAt: 5},
		"beside a member that has no pod yet":   {peers: []Peer{{Size: 1, Record: Record{state: Waking{}}}}, failsAt: 5},
		"beside one that must start after it":   {peers: []Peer{{Order: 1, Record: Record{state: Asleep{}}}}, failsAt: 2},
		"beside a pod that is ready":            {neighbours: []*model.Pod{{Ready: true}}, failsAt: 2},
		"beside one that only crashes too":      {neighbours: []*model.Pod{crashing}, failsAt: 2},
		"beside one that has long been unready": {neighbours: []*model.Pod{stale}, failsAt: 2},
	} {
		var memory Memory
		seen := at(stored.PhaseWaking)
		if !c.proven {
			seen.Record.Release.Unproven = stored.NeverStarted
		}
		var restarts int32
		for ; restarts < 10; restarts++ {
			now := ago(-time.Duration(restarts) * time.Minute)
			if seen.Neighbours, seen.Group.Peers = c.neighbours, c.peers; restarts > 3 {
				seen.Neighbours, seen.Group.Peers = nil, nil
			}
			crash(seen.Pods[0], restarts)
			if memory.Fill(&seen, now); Next(seen, now).Record.StartHasFailed() {
				break
			}
		}
		if restarts != c.failsAt {
			t.Errorf("%s: it fails after %d restarts, want %d", name, restarts, c.failsAt)
		}
	}
}

func TestOneCrashOfAPodThatHadLongBeenReadyFailsNobody(t *testing.T) {
	t.Parallel()
	var memory Memory
	seen := at(stored.PhaseDrowsy)
	seen.Pods[0].Restarts = 7
	memory.Fill(&seen, ago(time.Hour))
	for _, restarts := range []int32{7, 10, 11} {
		crash(seen.Pods[0], restarts)
		if memory.Fill(&seen, ago(0)); Next(seen, ago(0)).Record.StartHasFailed() != (restarts == 11) {
			t.Errorf("after %d restarts, the step is %s", restarts, Next(seen, ago(0)).short())
		}
	}
}

func failedSince(span time.Duration) Observation {
	seen := at(stored.PhaseWaking)
	crash(seen.Pods[0], 2)
	seen.Record.state, seen.Record.LastFailure, seen.Record.Release.Seen = StartFailed{}, stored.Failure{At: ago(span)}, ago(span)
	seen.Routes[0].Position, seen.Workload.RolledOut = routing.ProxyOnly, false
	return seen
}

func TestFailedPodsAreReplacedAfterAPauseThatGrows(t *testing.T) {
	t.Parallel()
	for repeats, want := range map[int]string{0: "Closing", 1: "wait 10s", 2: "wait 20s", 5: "wait 2m40s", 99: "wait 5m0s"} {
		seen := failedSince(0)
		seen.Record.LastFailure.Repeats = repeats
		called := WakeByTraffic(*seen.Record, 3, "a request", ago(0)).Record
		ordered := WakeByCommand(*seen.Record, 3, 0, "a person", ago(0)).Record
		if seen.Record = &called; Next(seen, ago(0)).short() != want {
			t.Errorf("after %d repeats, a caller gives %q, want %q", repeats, Next(seen, ago(0)).short(), want)
		}
		if seen.Record = &ordered; Next(seen, ago(0)).short() != "Closing" {
			t.Errorf("after %d repeats, a person gives %q", repeats, Next(seen, ago(0)).short())
		}
	}
	seen := failedSince(time.Minute)
	seen.Record.state = Waking{ago(time.Minute)}
	if failure := Next(seen, ago(0)).Record.LastFailure; failure.Repeats != 1 {
		t.Errorf("the second failure is %+v", failure)
	}
	seen.Record.state, seen.Pods[0].Finding, seen.Pods[0].Checks = StartFailed{RetryWanted: true}, diagnose.Finding{}, []model.Check{{Running: true}}
	if got := Next(seen, ago(0)).Record.state; got != (Waking{ago(0)}) {
		t.Errorf("a pod that the kubelet is trying again leads to %#v", got)
	}
}

func TestBrokenReleaseGoesToZeroOnlyAfterItsDeadline(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		age      time.Duration
		deadline model.Deadline
		stays    bool
	}{
		"while its Deployment counts":           {time.Hour, model.Deadline{Span: time.Minute, Running: true}, true},
		"once that has given up":                {time.Second, model.Deadline{Span: time.Minute, Passed: true}, false},
		"that came at zero, before its span":    {59 * time.Second, model.Deadline{Span: time.Minute}, true},
		"and after":                             {time.Minute, model.Deadline{Span: time.Minute}, false},
		"of a kind without one, for 10 minutes": {9 * time.Minute, model.Deadline{}, true},
	} {
		for _, retry := range []bool{false, true} {
			seen := failedSince(c.age)
			seen.Record.state, seen.Record.Release.Unproven, seen.Workload.Deadline = StartFailed{RetryWanted: retry}, stored.InRollout, c.deadline
			if got := Next(seen, ago(0)); (got.Record.Phase() != stored.PhaseClosing) != c.stays {
				t.Errorf("a release %s, with a caller %t, gives %s", name, retry, got.short())
			}
		}
		// Its old pods still serve.
		seen := at(stored.PhaseAwake)
		seen.Record.Release, seen.Workload.RolledOut, seen.Workload.Deadline = Release{Seen: ago(c.age), Unproven: stored.InRollout}, false, c.deadline
		if got := Next(seen, ago(0)).Record.Rule; (got.Code == keepawake.Starting) != c.stays {
			t.Errorf("a stalled release %s is kept up by %v", name, got)
		}
	}
}

func TestRefusalOfTheStartBeforeDoesNotFailTheNext(t *testing.T) {
	t.Parallel()
	second := ago(0).Truncate(time.Second)
	for after, fails := range map[time.Duration]bool{-time.Second: false, 0: false, time.Second: true} {
		refusal := corev1.Event{Reason: "FailedCreate", Message: "the pod is forbidden", LastTimestamp: metav1.NewTime(second.Add(after))}
		if heard := ReadHearsay([]corev1.Event{refusal}, second.Add(time.Second/2)); heard.Refusal.Final != fails {
			t.Errorf("a refusal from %s after the start's second gives %+v", after, heard.Refusal)
		}
	}
}
