//go:build cluster

package e2e

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/test/native"
)

func TestNode_FailedStartsHaveTheStatusesThatTheFakeNodePlays(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		option   option
		recorded func(*corev1.Pod) corev1.ContainerStateWaiting
		phase    corev1.PodPhase
		exitCode int32
	}{
		"pull": {withImage(absentImage()), func(*corev1.Pod) corev1.ContainerStateWaiting { return native.ImageNotFound(absentImage()) }, corev1.PodPending, 0},
		"crash": {shell("exit 7"), func(pod *corev1.Pod) corev1.ContainerStateWaiting {
			// The first restart has no pause, and the second has ten seconds.
			return native.CrashLoop(pod, "sample", 5*time.Second<<pod.Status.ContainerStatuses[0].RestartCount)
		}, corev1.PodRunning, 7},
	} {
		t.Run(name, func(t *testing.T) {
			needsLocalCluster(t)
			t.Parallel()
			p := newNamespace(t)
			// The kubelet soon replaces a failed pull's status, so this looks at every version of the pod.
			versions, err := clients.Typed.Core.Pods(p.namespace).Watch(patient(t), metav1.ListOptions{})
			check(t, err)
			defer versions.Stop()
			p.deploy(notEnrolled, noService, c.option)
			for event := range versions.ResultChan() {
				pod, ok := event.Object.(*corev1.Pod)
				if !ok || len(pod.Status.ContainerStatuses) == 0 {
					continue
				}
				status, want := pod.Status.ContainerStatuses[0], c.recorded(pod)
				if status.State.Waiting == nil || status.State.Waiting.Reason != want.Reason {
					continue
				}
				last := status.LastTerminationState.Terminated
				if diff := cmp.Diff(want, *status.State.Waiting); diff != "" || pod.Status.Phase != c.phase || (last != nil) != (c.exitCode != 0) || last != nil && last.ExitCode != c.exitCode {
					t.Errorf("the pod is %s with the status %v: bring test/native/recorded.go up to date\n%s", pod.Status.Phase, status.String(), diff)
				}
				return
			}
			t.Error("gave up waiting until the pod has the recorded status")
		})
	}
}
