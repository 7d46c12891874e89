//go:build linux

package native

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// These statuses are recorded from Kubernetes 1.34 with containerd. A test on the real node checks that they still hold.

// ImageNotFound is the status of a container whose image the registry does not have.
func ImageNotFound(image string) corev1.ContainerStateWaiting {
	return corev1.ContainerStateWaiting{
		Reason:  "ErrImagePull",
		Message: fmt.Sprintf("rpc error: code = NotFound desc = failed to pull and unpack image %[1]q: failed to resolve reference %[1]q: %[1]s: not found", image),
	}
}

// CrashLoop is the status of a container that has ended again, while it waits for its restart.
func CrashLoop(pod *corev1.Pod, container string, pause time.Duration) corev1.ContainerStateWaiting {
	return corev1.ContainerStateWaiting{
		Reason:  "CrashLoopBackOff",
		Message: fmt.Sprintf("back-off %s restarting failed container=%s pod=%s_%s(%s)", pause, container, pod.Name, pod.Namespace, pod.UID),
	}
}
