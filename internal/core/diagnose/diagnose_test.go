package diagnose

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func podWith(status corev1.ContainerStatus) *corev1.Pod {
	status.Name = "web"
	return &corev1.Pod{
		Spec:   corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "example.com/denied:1"}}},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{status}},
	}
}

func TestOnlyAPullThatCannotSucceedIsFinal(t *testing.T) {
	t.Parallel()
	for message, final := range map[string]bool{
		`failed to resolve reference "example.com/denied:1": example.com/denied:1: not found`: true,
		"pull access denied, repository does not exist":                                       true,
		"unexpected status from HEAD request: 401 Unauthorized":                               true,
		`failed to resolve reference "example.com/denied:1": dial tcp: i/o timeout`:           false,
		"429 Too Many Requests":                         false,
		`Back-off pulling image "example.com/denied:1"`: false,
	} {
		waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: message}}
		if got := Pod(podWith(corev1.ContainerStatus{State: waiting})); got.Final != final || got.Class != Image {
			t.Errorf("%s: %+v", message, got)
		}
	}
}

func TestCrashIsFinalAfterTwoRestartsAndQuotesNoMessage(t *testing.T) {
	t.Parallel()
	for restarts, final := range []bool{false, false, true} {
		ended := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 7, Message: "password"}}
		got := Pod(podWith(corev1.ContainerStatus{State: ended, RestartCount: int32(restarts)}))
		if got.Final != final || !strings.Contains(got.Detail, "exit code 7") || strings.Contains(got.Detail, "password") {
			t.Errorf("after %d restarts: %+v", restarts, got)
		}
	}
}

func TestStartGoesOnWhileOnePodMaySucceed(t *testing.T) {
	t.Parallel()
	hopeless := Finding{Crash, true, "crashed"}
	if got := Worst([]Finding{{}, hopeless}); got.Final || got.Detail != "crashed" || !Worst([]Finding{hopeless, hopeless}).Final {
		t.Errorf("got %+v", got)
	}
}

func TestWarningsAreTheNewestTwentyAndSafeToShow(t *testing.T) {
	t.Parallel()
	var events []corev1.Event
	add := func(kind, reason, message string) {
		events = append(events, corev1.Event{Type: kind, Reason: reason, Message: message, LastTimestamp: metav1.NewTime(time.Unix(int64(len(events)+1), 0))})
	}
	for range 30 {
		add(corev1.EventTypeWarning, "Failed", "\x1b[2J"+strings.Repeat("é", 600))
	}
	add(corev1.EventTypeWarning, "Unhealthy", "Readiness probe failed: password")
	add(corev1.EventTypeNormal, "Pulled", "fine")
	got := Warnings(events)
	if len(got) != 20 || got[0].Message != "Readiness probe failed" || len([]rune(got[1].Message)) != 500 || strings.Contains(got[1].Message, "\x1b") {
		t.Errorf("got %d, starting with %+v", len(got), got[:2])
	}
}

func TestImageThatCannotBeRunIsFinal(t *testing.T) {
	t.Parallel()
	for state, final := range map[corev1.ContainerStateWaiting]bool{
		{Reason: "CreateContainerError", Message: "failed to generate spec: no command specified"}:               true,
		{Reason: "CreateContainerError", Message: "context deadline exceeded"}:                                   false,
		{Reason: "CreateContainerConfigError", Message: "container has runAsNonRoot and image will run as root"}: true,
	} {
		if got := Pod(podWith(corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &state}})); got.Final != final || got.Detail == "" {
			t.Errorf("%s: %+v", state.Message, got)
		}
	}
}
