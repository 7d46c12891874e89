//go:build cluster

package e2e

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has when a starting app gets its callers, and when it is given up.

func TestKubelet_CallerWaitsForAPostStartHook(t *testing.T) {
	t.Parallel()
	// With an init container, the pod's address is known while the hook runs.
	s := newNamespace(t).deploy(asleep, busyboxServer(""), pod(func(spec *corev1.PodSpec) {
		spec.InitContainers = []corev1.Container{{Name: "prepare", Image: image("busybox"), Args: []string{"-c", "sleep 2"}}}
		spec.Containers[0].Lifecycle = &corev1.Lifecycle{PostStart: &corev1.LifecycleHandler{
			Exec: &corev1.ExecAction{Command: []string{"sh", "-c", "sleep 10; hostname >/www/index.html"}},
		}}
	}))
	if a := oneShot().do(t.Context(), http.MethodGet, s.address, nil); a.status != http.StatusOK || !strings.HasPrefix(string(a.body), s.Name) {
		t.Errorf("the caller got %d with %q: %v", a.status, a.body, a.err)
	}
}

func TestFirstPsqlIsAnsweredBeforeTheKubeletsNextProbe(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(postgres, notEnrolled, asleep, probedEvery(3600))
	s.torpor("enable", s.Name)
	s.await("is asleep", func(now state) bool { return now.Phase == stored.PhaseAsleep })
	eventually(t, "the DLX answers", func() bool { return peek(t.Context(), s.address+":5432").phase == stored.PhaseAsleep })
	out, err := execute(t.Context(), "select 6 * 7;", root+"hack/tools.sh", psql(s.address)...)
	if check(t, err); out != "42\n" || s.state().serving() != 0 {
		t.Errorf("psql got %q, or got it only once the pod was Ready", out)
	}
}

// podsSeen records the app's pods, until the returned function counts them.
func (s *subject) podsSeen() func() int {
	seen, done := map[types.UID]bool{}, make(chan struct{})
	ctx, stop := context.WithCancel(s.t.Context())
	w := s.current()
	go func() {
		defer close(done)
		_ = s.watch(ctx, w, func(now state) bool {
			for _, pod := range now.pods {
				seen[pod.UID] = true
			}
			return false
		})
	}()
	return func() int {
		stop()
		<-done
		return len(seen)
	}
}

func TestAppThatExitsUntilItsDatabaseIsUpFailsNoCaller(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	store := p.deploy(asleep, setting("group", "shop"), gated)
	shop := p.deploy(asleep, setting("group", "shop"), busyboxServer("timeout 1 wget -qO index.html http://"+store.address+" || exit 1"))
	pods := shop.podsSeen()
	answers := make(chan answer, 1)
	held := oneShot()
	held.timeout = holdTimeout
	go func() { answers <- held.do(t.Context(), http.MethodGet, shop.address, nil) }()
	shop.await("is in a crash loop", func(now state) bool { return model.Diagnose(now.workload, now.pods).Final })
	store.ungate()
	var a answer
	awaitReturn(t, "the caller is answered", func() { a = <-answers })
	if n := pods(); !strings.HasPrefix(string(a.body), "Hello from "+store.Name) || n != 1 {
		t.Errorf("after %d pods, the caller got %d with %q: %v", n, a.status, a.body, a.err)
	}
}

func TestSteadyCallerOfABrokenAppIsToldAndDoesNotCycleItsPods(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newNamespace(t).deploy(asleep, withImage(absentImage()))
	pods := s.podsSeen()
	for s.state().LastFailure.Repeats < 2 {
		wantRefusal(t, oneShot().do(t.Context(), http.MethodGet, s.address, nil), http.StatusServiceUnavailable, "image")
	}
	// The pause is now 20 s. For the first 5, callers are told at once.
	third := s.state().LastFailure
	wantRefusal(t, oneShot().do(t.Context(), http.MethodGet, s.address, nil), http.StatusServiceUnavailable, "image")
	if now, n := s.state(), pods(); n > 4 || now.LastFailure != third && now.LastFailure.At.Sub(third.At) < 20*time.Second {
		t.Errorf("it has had %d pods, and has failed at %s and again at %s", n, third.At, now.LastFailure.At)
	}
}

func writeChart(t *testing.T, objects string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	check(t, os.Mkdir(filepath.Join(dir, "templates"), 0o700))
	check(t, os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte("{apiVersion: v2, name: shop, version: 1.0.0}"), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "templates", "all.yaml"), []byte(objects), 0o600))
	return dir
}

func TestReleaseToASleepingAppDoesNotRollOutAtZero(t *testing.T) {
	t.Parallel()
	// The app's wake waits for its database, so the test decides how long it stays at zero.
	p, m := newNamespace(t), newManifest(asleep, fakeReady, setting("group", "shop"))
	db := p.deploy(asleep, gated, setting("group", "shop"), setting("order", "-1"))
	p.run("", "helm", "install", "shop", writeChart(t, m.String()), "--wait")
	s := p.adopt(m)
	s.await("knows its revision and its order", func(now state) bool { return now.Revision != "" && now.HasDependencies })

	args("-start", "1s")(m)
	if out, err := execute(t.Context(), "", "helm", "upgrade", "shop", writeChart(t, m.String()), "-n", p.namespace, "--wait", "--timeout=3s"); err == nil {
		t.Error("helm has taken a release for good that has never run:\n", out)
	}
	s.awaitEvent("ReplicaSetCreateError", "once Torpor has woken it")
	db.markOneReady()
	s.await("has rolled out", func(now state) bool { return now.workload.Size == 1 && now.workload.RolledOut && now.Revision == "2" })
}

func TestBrokenReleaseFailsHelmsWaitAndSleepsAfterItsDeadline(t *testing.T) {
	slow(t)
	t.Parallel()
	p, m := newNamespace(t), newManifest(shell("exit 1"), setting("idle-after", "2s"))
	deployment := m.workload().(*appsv1.Deployment)
	deployment.Spec.ProgressDeadlineSeconds = new(int32(35))
	chart := writeChart(t, yaml(m.services[0], deployment))
	waits := make(chan error, 2)
	wait := func(program string, args ...string) {
		_, err := execute(t.Context(), "", program, append(args, "-n", p.namespace, "--timeout=30s")...)
		waits <- err
	}
	go wait("helm", "install", "faulty", chart, "--wait")
	eventually(t, "the release is there", func() bool { return len(listPods(t, p.namespace, "")) > 0 })
	go wait("kubectl", "rollout", "status", "deployment/"+m.Name)
	s := p.adopt(m)

	s.await("has failed", func(now state) bool {
		return now.StartFailed && now.RuleCode == keepawake.Starting || now.workload.Size == 0
	})
	eventually(t, "the DLX answers", func() bool { return peek(t.Context(), s.address).phase != "" })
	// A caller's new start would pass through zero too.
	wantRefusal(t, oneShot().do(t.Context(), http.MethodGet, s.address, nil), http.StatusServiceUnavailable, "crash")
	for range 2 {
		awaitReturn(t, "a wait ends", func() {
			if <-waits == nil {
				t.Error("a wait has taken the release for good")
			}
		})
	}
	s.await("is asleep", func(now state) bool { return now.Phase == stored.PhaseAsleep })
}
