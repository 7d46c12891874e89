//go:build cluster

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/test/sample"
)

// This file checks that a sleep never changes which release serves.

// wantRelease makes one request, which this release must answer.
func (s *subject) wantRelease(name string) {
	s.t.Helper()
	a := oneShot().do(s.t.Context(), http.MethodGet, s.address+"/note", nil)
	if got := a.header.Get(sample.ReleaseHeader); a.status != http.StatusOK || got != name {
		s.t.Fatalf("%s answers %d from the release %q, want %q: %v", s.Name, a.status, got, name, a.err)
	}
}

func (s *subject) awaitRolledOut() state {
	s.t.Helper()
	return s.await("has rolled out", func(now state) bool {
		return now.workload.RolledOut && now.serving() == now.workload.Size && now.Template == now.workload.Template && now.Unproven == ""
	})
}

// inPath lets torpor sleep begin with the Services redirected.
func inPath(m *manifest) { setting("stay-in-path", "true")(m) }

func (s *subject) rolloutStatusFails(cause string) {
	s.t.Helper()
	// If Kubernetes looks at a Deployment within the last second of its deadline, it queues the next look behind all of its
	// retries, which on a busy machine take a minute. A change to a ReplicaSet brings one at once, and starts no deadline.
	ctx, stop := context.WithCancel(s.t.Context())
	var nudging sync.WaitGroup
	nudging.Go(func() {
		for kube.Pause(ctx, 12*time.Second) {
			_, _ = execute(ctx, "", "kubectl", "-n", s.namespace, "annotate", "--overwrite", "replicasets", "-l", "app="+s.Name, "test/nudge="+unique("at"))
		}
	})
	out, err := execute(s.t.Context(), "", "kubectl", "-n", s.namespace, "rollout", "status", "deployment/"+s.Name)
	stop()
	nudging.Wait()
	if wantText(s.t, out, cause); err == nil {
		s.t.Error("kubectl rollout status has succeeded")
	}
}

func TestBrokenReleaseFailsItsWaitWhileTheLastOneServesOn(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, asleep := range map[string]bool{"to a running app": false, "to a sleeping app": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newNamespace(t).deploy(inPath, release("good", true), specPatch(`{"progressDeadlineSeconds": 8}`))
			if s.awaitRolledOut(); asleep {
				s.torpor("sleep", s.Name)
			}
			s.release("broken", false, "")
			s.rolloutStatusFails("exceeded its progress deadline")
			s.wantRelease("good")
			s.awaitRule(keepawake.Unfinished)
			wantText(t, s.torporFails(1, "sleep", s.Name), "finish the rollout, or undo it")
			s.wantRelease("good")

			s.kubectl("rollout", "undo", "deployment/"+s.Name)
			s.awaitRolledOut()
			s.torpor("sleep", s.Name)
			s.wantRelease("good")
		})
	}
}

func TestNative_EveryReleaseStartsItsDeadline(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	var apps []*subject
	for range 12 {
		apps = append(apps, p.deploy(noService, gated, neverIdle))
	}
	for _, s := range apps {
		s.markOneReady()
		s.awaitRolledOut()
	}
	for _, s := range apps {
		s.release("broken", false, "")
	}
	for _, s := range apps {
		now := s.await("has taken up the release", func(now state) bool { return now.Revision == "2" && len(now.pods) == 2 })
		if !now.workload.Deadline.Running {
			t.Errorf("the deadline of %s does not run", s.Name)
		}
	}
}

func TestBrokenReleaseToASleepingStatefulSetTakesOnlyItsHighestPod(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(kind("StatefulSet"), size(2), inPath, release("good", true), specPatch(`{"updateStrategy": {"type": "RollingUpdate"}}`))
	s.awaitRolledOut()
	s.torpor("sleep", s.Name)
	s.release("broken", false, `, "replicas": 2`)
	s.wantRelease("good")
	s.await("has its own strategy again", func(now state) bool {
		return now.workload.Partition == nil && len(now.pods) == 2 && now.pods[1].Finding.Final && now.RuleCode == keepawake.Unfinished
	})
	s.wantRelease("good")
	s.wantForbidden("statefulset", `{"spec":{"updateStrategy":{"type":"OnDelete"}}}`)

	// This is the status that its controller made at zero, if that lands late.
	late := fmt.Sprintf(`{"status": {"replicas": 0, "readyReplicas": 0, "availableReplicas": 0, "currentReplicas": 0, "updatedReplicas": 0, "currentRevision": %q}}`, s.current().Revision)
	_, err := s.resource("apps/v1", s.kind).Patch(t.Context(), s.Name, types.MergePatchType, []byte(late), metav1.PatchOptions{}, "status")
	if !strings.Contains(fmt.Sprint(err), "has not rolled out without a pod") {
		t.Errorf("a status from before the wake that ends the rollout gives %v", err)
	}
}

func TestRolloutKeepsItsStableReleaseThroughASleep(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, spec := range map[string]string{
		"blue-green":           "template: TEMPLATE, " + blueGreen,
		"canary":               "template: TEMPLATE, " + canary,
		"canary with no steps": "template: TEMPLATE, strategy: {canary: {}}",
		"workloadRef":          "workloadRef: {apiVersion: apps/v1, kind: Deployment, name: NAME}, " + blueGreen,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, lends := newNamespace(t), name == "workloadRef"
			s := p.operate(argoRollouts(spec), inPath, release("good", true))
			releaseTo := func(name string, works bool) {
				release(name, works)(s.manifest)
				apiVersion, kind := argoAPI, s.kind
				if lends {
					apiVersion, kind = "apps/v1", "Deployment"
				}
				check(t, p.patch(t.Context(), apiVersion, kind, s.Name, fmt.Sprintf(`{"spec": {"template": %s}}`, stored.Encode(s.template))))
			}
			if lends {
				// It is enrolled too, as it would be by its Namespace.
				lender := *s.manifest
				lender.kind, lender.size = "Deployment", 0
				p.create(yaml(lender.workload()))
			}
			s.awaitRolledOut()
			stable := func() string { return s.field(argoAPI, s.kind, s.Name, model.Switch{Path: ".status.stableRS"}) }
			good, sizes := stable(), s.history()
			s.torpor("sleep", "rollout/"+s.Name)

			releaseTo("broken", false)
			s.awaitRule(keepawake.Unfinished)
			s.wantRelease("good")
			// A borrowed template shows in the Rollout after its status does, and that refuses a sleep too.
			eventually(t, "a sleep is refused for the rollout", func() bool {
				return strings.Contains(s.torporFails(1, "sleep", "rollout/"+s.Name), "its rollout is unfinished")
			})
			if stable() != good {
				t.Error("the broken release has become stable")
			}
			releaseTo("better", true)
			s.await("has the new release alone", func(now state) bool {
				return now.workload.RolledOut && len(now.pods) == 2 && now.pods[0].Labels.Get(releaseLabel)+now.pods[1].Labels.Get(releaseLabel) == "betterbetter"
			})
			s.torpor("sleep", "rollout/"+s.Name)
			s.wantRelease("better")
			s.wantSizes(sizes, 2, 0, 2, 0, 2)
		})
	}
}

func TestOlderCopyOfTheRecordChangesNeitherTheSizeNorAStop(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(fakeReady, neverIdle)
	text := func(now state) string { return now.workload.Annotations[stored.RecordKey] }
	writeBack := func(old string, phase stored.Phase) {
		t.Helper()
		before := s.state().PutBack
		s.kubectl("annotate", "--overwrite", "deployment", s.Name, stored.RecordKey+"="+old)
		if now := s.await("has its record again", func(now state) bool { return now.PutBack.After(before) }); now.Phase != phase {
			t.Fatalf("it is %s, and not %s", now.Phase, phase)
		}
	}
	awake := text(s.awaitRolledOut())
	s.release("second", true, `, "replicas": 3`)
	s.await("has three new pods", func(now state) bool { return now.Revision == "2" && now.workload.RolledOut })
	sizes := s.history()
	s.torpor("sleep", s.Name)
	asleep := text(s.state())
	writeBack(awake, stored.PhaseAsleep)
	s.kubectl("rollout", "undo", "deployment/"+s.Name)
	s.await("is woken for the rollback", func(now state) bool { return now.Revision == "3" && now.workload.RolledOut && now.serving() > 0 })

	s.change(`{"spec": {"replicas": 0}}`)
	s.await("is stopped", func(now state) bool { return now.Phase == stored.PhaseStopped })
	writeBack(asleep, stored.PhaseStopped)
	s.kubectl("rollout", "undo", "deployment/"+s.Name)
	s.await("is still stopped", func(now state) bool { return now.Revision == "4" && now.Phase == stored.PhaseStopped })
	s.wantSizes(sizes, 3, 0, 3, 0)

	// A copy would hold back the releases of an app that is not enrolled for ever.
	s.torpor("disable", s.Name)
	s.kubectl("annotate", "deployment", s.Name, stored.RecordKey+"="+asleep)
	s.await("has no record", func(now state) bool { return text(now) == "" })
}
