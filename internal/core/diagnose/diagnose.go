// Package diagnose says why pods do not start. It never quotes a container's termination message or a probe's output,
// which may hold secrets.
package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/core/fault"
)

// Class is all that a caller of the app may learn about a failed start.
type Class string

// The classes of a failed start.
const (
	Image      Class = "image"
	Crash      Class = "crash"
	NoCapacity Class = "no capacity"
	// Forbidden means that the API server refuses the app's wake, or its pods.
	Forbidden Class = "forbidden"
	Timeout   Class = "timeout"
)

const (
	maxMessage = 500
	// restartsOfALoop is the number of restarts from which a crash is taken to repeat.
	restartsOfALoop = 2
)

// A Finding is one reason why a pod is not ready. The zero value means that none is known.
type Finding struct {
	Class Class
	// Final means that waiting will not help, for all that the pod shows. What a crash lacks may yet come from outside.
	Final  bool
	Detail string
}

// Pod returns the most telling reason why pod is not ready.
func Pod(pod *corev1.Pod) Finding {
	var first Finding
	for _, finding := range findings(pod) {
		if finding.Detail == "" {
			continue
		}
		finding.Detail = "pod " + pod.Name + ": " + finding.Detail
		if finding.Final {
			return finding
		}
		if first.Detail == "" {
			first = finding
		}
	}
	return first
}

func findings(pod *corev1.Pod) []Finding {
	var all []Finding
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			all = append(all, Finding{Class: NoCapacity, Detail: "waiting for a node: " + fault.Cut(condition.Message, maxMessage)})
		}
	}
	specs := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		i := slices.IndexFunc(specs, func(spec corev1.Container) bool { return spec.Name == status.Name })
		if i >= 0 && !status.Ready {
			// An init container with a restart policy is a sidecar, which is restarted like any other container.
			all = append(all, container(specs[i], status, i < len(pod.Spec.InitContainers) && specs[i].RestartPolicy == nil))
		}
	}
	return all
}

func container(spec corev1.Container, status corev1.ContainerStatus, runsOnce bool) Finding {
	switch state := status.State; {
	case state.Terminated != nil:
		return exit(spec, state.Terminated, status.RestartCount, runsOnce)
	case state.Waiting != nil && state.Waiting.Reason == "CrashLoopBackOff" && status.LastTerminationState.Terminated != nil:
		return exit(spec, status.LastTerminationState.Terminated, status.RestartCount, runsOnce)
	case state.Waiting != nil:
		return waiting(spec, state.Waiting)
	case runsOnce:
		return Finding{Class: Timeout, Detail: "init container " + spec.Name + " is still running"}
	case spec.StartupProbe != nil && (status.Started == nil || !*status.Started):
		return Finding{Class: Timeout, Detail: "container " + spec.Name + " does not pass its startup probe"}
	case spec.ReadinessProbe != nil:
		return Finding{Class: Timeout, Detail: "container " + spec.Name + " does not pass its readiness probe"}
	}
	return Finding{}
}

func exit(spec corev1.Container, end *corev1.ContainerStateTerminated, restarts int32, runsOnce bool) Finding {
	switch {
	case end.Reason == "OOMKilled":
		limit := "it has no memory limit, so the node ran out"
		if memory, ok := spec.Resources.Limits[corev1.ResourceMemory]; ok {
			limit = "raise its memory limit of " + memory.String()
		}
		return Finding{Crash, true, fmt.Sprintf("container %s was OOM-killed: %s", spec.Name, limit)}
	case runsOnce && end.ExitCode == 0:
		return Finding{}
	case runsOnce:
		return Finding{Crash, restarts >= restartsOfALoop,
			fmt.Sprintf("init container %s failed with exit code %d: read its log", spec.Name, end.ExitCode)}
	case restarts >= restartsOfALoop:
		return Finding{Crash, true, fmt.Sprintf("container %s is in a crash loop, with exit code %d after %d restarts: read its log",
			spec.Name, end.ExitCode, restarts)}
	}
	return Finding{Class: Crash, Detail: fmt.Sprintf("container %s ended with exit code %d", spec.Name, end.ExitCode)}
}

func waiting(spec corev1.Container, state *corev1.ContainerStateWaiting) Finding {
	image := "image " + fault.Text(spec.Image)
	switch state.Reason {
	case "InvalidImageName":
		return Finding{Image, true, image + " is badly named: correct it"}
	case "ErrImageNeverPull":
		return Finding{Image, true, image + " is not on the node, and its pull policy is Never: load it, or change the policy"}
	case "ErrImagePull", "ImagePullBackOff", "RegistryUnavailable":
		return pull(image, strings.ToLower(strings.ReplaceAll(state.Message, spec.Image, "")))
	case "CreateContainerError":
		if strings.Contains(strings.ToLower(state.Message), "no command specified") {
			return Finding{Image, true, image + " has no command: give container " + spec.Name + " one"}
		}
	case "CreateContainerConfigError":
		if strings.Contains(state.Message, "has runAsNonRoot and image") {
			return Finding{Image, true,
				image + " does not run as a user that runAsNonRoot allows: give container " + spec.Name + " a runAsUser"}
		}
		return Finding{Class: Timeout,
			Detail: "container " + spec.Name + " lacks its configuration: " + fault.Cut(state.Message, maxMessage)}
	case "PodInitializing":
		return Finding{}
	}
	return Finding{Class: Timeout, Detail: "container " + spec.Name + " is waiting: " + fault.Text(state.Reason)}
}

// pull reads a container runtime's message, since the reason is the same for every failed pull.
func pull(image, message string) Finding {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
	}
	switch {
	case says("401 unauthorized", "403 forbidden", "unauthorized:", "denied:", "access denied", "authorization failed",
		"authentication required", "no basic auth credentials"):
		return Finding{Image, true, image + " is not authorised: check its name and the pod's imagePullSecrets"}
	case says(": not found", "404 not found", "manifest unknown", "name unknown", "code = notfound"):
		return Finding{Image, true, image + " was not found: push it, or correct its name"}
	}
	return Finding{Class: Image, Detail: image + " is not pulled yet: its registry is slow or down"}
}

// Refused explains a controller's message about pods that it cannot create.
func Refused(message string) Finding {
	message = fault.Cut(message, maxMessage)
	says := func(phrase string) bool { return strings.Contains(message, phrase) }
	if says("quota") && !says("must specify") {
		return Finding{Class: NoCapacity, Detail: "a quota stops its pods: " + message}
	}
	// A ServiceAccount or a PriorityClass may be on its way, and a webhook may come back.
	final := (says("is forbidden") || says("is invalid") || says("denied the request")) && !says("not found") && !says("was found")
	return Finding{Class: Forbidden, Final: final, Detail: "its pods cannot be created: " + message}
}

// Worst sums up the findings of an app's pods, one for each. A start has failed only when all of them are final.
func Worst(all []Finding) Finding {
	var worst Finding
	final := true
	for _, finding := range all {
		final = final && finding.Final
		if worst.Detail == "" || finding.Final && !worst.Final {
			worst = finding
		}
	}
	worst.Final = worst.Final && final
	return worst
}

const maxWarnings = 20

const (
	// WriteRefused is the reason of the Event that has the API server's answer to a write of a record.
	WriteRefused = "WriteRefused"
	// RefusalLasts is how long such an Event holds unless it is repeated.
	RefusalLasts = 2 * time.Minute
)

// A Warning is a Warning Event, made safe to show.
type Warning struct {
	Time    time.Time `json:"time"`
	Object  string    `json:"object"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
}

// Warnings returns the newest Warning Events among events, newest first.
func Warnings(events []corev1.Event) []Warning {
	warnings := []Warning{}
	for _, event := range events {
		if event.Type == corev1.EventTypeWarning {
			warnings = append(warnings, Warning{
				Time:    LastSeen(event),
				Object:  fault.Text(strings.ToLower(event.InvolvedObject.Kind) + "/" + event.InvolvedObject.Name),
				Reason:  fault.Text(event.Reason),
				Message: fault.Cut(withoutOutput(event), maxMessage),
			})
		}
	}
	slices.SortStableFunc(warnings, func(a, b Warning) int { return b.Time.Compare(a.Time) })
	return warnings[:min(len(warnings), maxWarnings)]
}

// LastSeen returns when an Event last happened.
func LastSeen(event corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case !event.LastTimestamp.IsZero():
		return event.LastTimestamp.Time
	case !event.EventTime.IsZero():
		return event.EventTime.Time
	}
	return event.CreationTimestamp.Time
}

// withoutOutput leaves out what a probe or a hook printed.
func withoutOutput(event corev1.Event) string {
	switch event.Reason {
	case "Unhealthy", "ProbeWarning":
		for _, probe := range []string{"Readiness", "Liveness", "Startup"} {
			if strings.HasPrefix(event.Message, probe) {
				return probe + " probe failed"
			}
		}
		return "A probe failed"
	case "FailedPostStartHook", "FailedPreStopHook":
		return "A lifecycle hook failed"
	}
	return event.Message
}
