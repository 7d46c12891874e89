//go:build cluster

package e2e

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/pkg/workload"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

type meddler func(send func() (*http.Response, error)) (*http.Response, error)

// meddling returns a config whose writes pass through meddle, unless that is nil.
func meddling(meddle meddler) *rest.Config {
	config := rest.CopyConfig(clients.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if meddle == nil || r.Method != http.MethodPatch {
				return next.RoundTrip(r)
			}
			return meddle(func() (*http.Response, error) { return next.RoundTrip(r) })
		})
	})
	return config
}

func newWorkloads(t *testing.T, meddle meddler) *workload.Client {
	t.Helper()
	client, err := workload.NewClient(meddling(meddle))
	check(t, err)
	return client
}

func (s *subject) ref() workload.Ref { return workload.Ref{Namespace: s.namespace, Name: s.Name} }

func TestEveryKindIsScaledUnderItsPreconditions(t *testing.T) {
	t.Parallel()
	p, client := newNamespace(t), newWorkloads(t, nil)
	p.applyCRD("example.com/v1alpha1", "Pool", "scale: {specReplicasPath: .spec.workers, statusReplicasPath: .status.workers}")
	p.create(`{apiVersion: example.com/v1alpha1, kind: Pool, metadata: {name: pool, labels: {app: pool}}, spec: {workers: 1}}`)
	for kindName, field := range map[string]string{"Deployment": "replicas", "StatefulSet": "replicas", "Job": "parallelism", "pools.example.com": "workers"} {
		name, called := "pool", "replicas"
		if field != "workers" {
			name, called = p.deploy(notEnrolled, gated, kind(kindName)).Name, field
		}
		ref, err := client.Select(t.Context(), kindName, p.namespace, "app="+name)
		check(t, err)
		stored := func() string { return p.kubectl("get", ref.String(), "-o", "jsonpath={.spec."+field+"}") }

		for want, options := range map[string]workload.Options{
			"Expected " + called + " to be 3, was 1":  {CurrentSize: new(int32(3))},
			"Expected resource version to be 1, was ": {ResourceVersion: "1"},
		} {
			_, err := client.Scale(t.Context(), ref, workload.Set(5), options)
			if !errors.As(err, new(*workload.PreconditionError)) || !strings.HasPrefix(err.Error(), want) {
				t.Errorf("%s: got %v, want %s", ref, err, want)
			}
		}
		if _, err := client.Scale(t.Context(), ref, workload.Remove(2), workload.Options{}); err == nil || stored() != "1" {
			t.Errorf("%s: after three refusals the error is %v, and the size %s", ref, err, stored())
		}

		var adding sync.WaitGroup
		for range 8 {
			adding.Go(func() {
				if _, err := client.Scale(t.Context(), ref, workload.Add(1), workload.Options{Retry: workload.Retry{Timeout: patience}}); err != nil {
					t.Error(err)
				}
			})
		}
		adding.Wait()
		wantText(t, p.torpor("scale", ref.String(), "--remove", "7", "--current-replicas", "9"), "from 9 to 2")
		if managers := p.kubectl("get", ref.String(), "--show-managed-fields", "-o", "jsonpath={.metadata.managedFields[*].manager}"); stored() != "2" || strings.Contains(managers, "torpor") {
			t.Errorf("%s has size %s, and the field managers %s", ref, stored(), managers)
		}
	}
	wantText(t, p.torporFails(1, "scale", "-l", "app", "--replicas", "1"), "matches 3 workloads")
}

func TestScaleRetriesWhatWaitingCuresAndNeverAddsTwice(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(notEnrolled, gated)
	status := func(code int) (*http.Response, error) {
		return &http.Response{StatusCode: code, Header: http.Header{}, Body: http.NoBody}, nil
	}
	type send = func() (*http.Response, error)
	lose := func(write send) (*http.Response, error) {
		if response, err := write(); err == nil {
			_ = response.Body.Close()
		}
		return nil, io.ErrUnexpectedEOF
	}
	otherAdds := func() { s.torpor("scale", s.Name, "--add", "1") }
	for name, c := range map[string]struct {
		first func(send) (*http.Response, error)
		added int32
	}{
		"throttled":                     {func(send) (*http.Response, error) { return status(http.StatusTooManyRequests) }, 1},
		"unreachable":                   {func(send) (*http.Response, error) { return nil, io.ErrUnexpectedEOF }, 1},
		"made, with its answer lost":    {lose, 1},
		"a conflict":                    {func(write send) (*http.Response, error) { otherAdds(); return write() }, 2},
		"lost, then another adds":       {func(write send) (*http.Response, error) { defer otherAdds(); return lose(write) }, 2},
		"not made, while another added": {func(send) (*http.Response, error) { otherAdds(); return nil, io.ErrUnexpectedEOF }, 2},
	} {
		var writes atomic.Int32
		client := newWorkloads(t, func(write send) (*http.Response, error) {
			if writes.Add(1) == 1 {
				return c.first(write)
			}
			return write()
		})
		before := s.current().Size
		if _, err := client.Scale(t.Context(), s.ref(), workload.Add(1), workload.Options{}); err != nil || s.current().Size != before+c.added {
			t.Errorf("%s: the size went from %d to %d, want %d more: %v", name, before, s.current().Size, c.added, err)
		}
	}

	for code, retried := range map[int]bool{http.StatusConflict: true, http.StatusForbidden: false} {
		var writes atomic.Int32
		client := newWorkloads(t, func(send) (*http.Response, error) { writes.Add(1); return status(code) })
		_, err := client.Scale(t.Context(), s.ref(), workload.Add(1), workload.Options{Retry: workload.Retry{Interval: 500 * time.Millisecond, Timeout: 10 * time.Second}})
		if apierrors.IsConflict(err) != retried || apierrors.IsForbidden(err) == retried || (writes.Load() > 1) != retried {
			t.Errorf("status %d: %d writes, and then %v", code, writes.Load(), err)
		}
	}
}

func TestWaitsFollowPodsAndNeverCountZeroAsReady(t *testing.T) {
	t.Parallel()
	s, client := newNamespace(t).deploy(notEnrolled, asleep, kind("StatefulSet")), newWorkloads(t, nil)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	if err := client.WaitReady(ctx, s.ref(), 0); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("waiting for no pods to be ready gave %v", err)
	}
	s.torpor("scale", s.Name, "--replicas", "1", "--wait")
	first := s.state()
	s.kubectl("set", "env", "statefulset/"+s.Name, "RELEASE=2")
	check(t, client.WaitRollout(patient(t), s.ref()))
	if second := s.state(); first.serving() != 1 || second.serving() != 1 || second.pods[0].UID == first.pods[0].UID {
		t.Errorf("the waits ended with %d and %d ready pods, or with the old one", first.serving(), second.serving())
	}
	check(t, client.WaitReady(patient(t), s.ref(), 1))
	s.torpor("scale", s.Name, "--replicas", "0", "--wait")
	if left := s.state().pods; len(left) != 0 {
		t.Errorf("the wait ended with %d pods left", len(left))
	}
}

func TestJobsAreScaledByTheirParallelism(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	job := func(script, spec string, options ...option) *subject {
		m := newManifest(append(options, notEnrolled, asleep, kind("Job"), shell(script))...)
		m.template.Spec.Containers[0].ReadinessProbe = nil
		p.create(strings.Replace(m.String(), `"parallelism":0`, `"parallelism":0,`+spec, 1))
		return p.adopt(m)
	}

	short := job("true", `"completions":2,"activeDeadlineSeconds":3600`, gated)
	wantText(t, p.torpor("scale", short.Name, "--replicas", "5", "--wait"), "from 0 to 5")
	if active := short.current().Job.Active; active != 2 {
		t.Errorf("the wait ended with %d active pods, want as many as it has completions", active)
	}
	wantText(t, p.torpor("scale", short.Name, "--replicas", "0", "--wait"), "Warning: activeDeadlineSeconds keeps running")

	queue := job("true", `"backoffLimit":0`, gated)
	p.torpor("scale", queue.Name, "--replicas", "2", "--wait")
	pods := queue.state().pods
	p.kubectl("patch", "pod", pods[0].Name, "-p", `{"spec":{"schedulingGates":null}}`)
	queue.await("has a pod that succeeded", func(now state) bool { return now.workload.Job.Succeeded == 1 })
	wantText(t, p.torpor("scale", queue.Name, "--remove", "1"), "will not shrink")
	p.kubectl("patch", "pod", pods[1].Name, "-p", `{"spec":{"schedulingGates":null}}`)
	check(t, newWorkloads(t, nil).WaitReady(patient(t), queue.ref(), 5))
	wantText(t, p.torporFails(1, "scale", queue.Name, "--add", "1"), "has finished (Complete)")

	failing := job("exit 1", `"backoffLimit":0`)
	p.torpor("scale", failing.Name, "--replicas", "1")
	if err := newWorkloads(t, nil).WaitReady(patient(t), failing.ref(), 2); err == nil || !strings.Contains(err.Error(), "the Job has failed") {
		t.Errorf("waiting for a Job that fails gave %v", err)
	}
}

func TestJobsAndStatefulSetsSleepAndWake(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"Job", "StatefulSet"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newNamespace(t).deploy(gated, kind(name), setting("accept", "job"), setting("stay-in-path", "true"), setting("idle-after", "2s"))
			s.markOneReady()
			s.awaitAsleep()
			s.annotate("idle-after", "1h")
			s.annotate("stay-in-path", "false")
			answered := callLater(t, s.address+"/echo", 1)
			s.ungate()
			answered()
			if now := s.awaitDirect(); now.Phase != stored.PhaseAwake {
				t.Errorf("it is %s", now.Phase)
			}
			s.wantRestored()
		})
	}
}

func TestKubelet_ForcedSleepEndsAPodThatWillNotStop(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(args("-stop", "1h"), pod(func(spec *corev1.PodSpec) { spec.TerminationGracePeriodSeconds = new(int64(3600)) }))
	s.awaitDirect()
	t.Log(s.torpor("sleep", s.Name, "--force"))
	if left := s.state().pods; len(left) != 0 {
		t.Errorf("%d pods are left", len(left))
	}
	wantText(t, s.torpor("sleep", s.Name, "--force"), "is asleep")

	// This time the kubelet has begun to stop the pod before the command comes.
	s.torpor("wake", s.Name)
	plain := background(t.Context(), root+"bin/torpor", "-n", s.namespace, "sleep", s.Name)
	check(t, plain.Start())
	name := s.await("is at zero", func(now state) bool { return now.workload.Size == 0 }).pods[0].Name
	eventually(t, "the kubelet stops the pod", func() bool { return strings.Contains(s.kubectl("events", "--for", "pod/"+name), "Killing") })
	wantText(t, s.torpor("sleep", s.Name, "--force"), "is asleep")
	check(t, plain.Wait())
}
