package lifecycle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file fails the starts that are hopeless for a cause that neither a workload nor its pods show.

// nodePatience is how long an autoscaler of nodes may take to say that it adds one. The common ones look every 10 s.
const nodePatience = 25 * time.Second

// Hearsay is what Events say of a start. The zero value says nothing.
type Hearsay struct {
	// Refusal is why the workload's controller cannot make a pod. Only a Deployment has that in its status.
	Refusal diagnose.Finding
	// NoNodeComes means that no autoscaler of nodes has answered the app's pod.
	NoNodeComes bool
}

// NeedsHearsay returns the object whose Events could end the start, if there is one, and when to ask again, or 0.
func (seen *Observation) NeedsHearsay(now time.Time) (about types.UID, after time.Duration) {
	r, pods := seen.Record, seen.trusted()
	if r == nil || !r.Starting() || seen.Workload.Size == 0 {
		return "", 0
	}
	pending := slices.IndexFunc(pods, func(pod *model.Pod) bool { return pod.Node == "" })
	switch age := now.Sub(seen.StartSeen); {
	case r.Queue.Outgrown && pending >= 0 && now.Sub(seen.QueueSince) >= nodePatience:
		return pods[pending].UID, nodePatience
	case slices.ContainsFunc(seen.Pods, (*model.Pod).Exists) || !makesPodsItself(seen.Workload) || !seen.Workload.Observed:
		return "", 0
	case age < diagnosisDelay:
		return "", diagnosisDelay - age
	default:
		return seen.Workload.UID, max(diagnosisDelay, age/4)
	}
}

// makesPodsItself reports whether no ReplicaSet or operator stands between a workload's controller and its pods.
func makesPodsItself(w *model.Workload) bool {
	return w.Takeover != model.ByReplicaSets && w.Takeover != model.Recreate && !w.Kind.Operated()
}

// outgrown reports whether the app's own group has the only room that would suit it, and no more is coming.
func (d *decision) outgrown() bool {
	return d.record.Queue.Outgrown && !d.serving() && d.passed(d.QueueSince, nodePatience) && (d.Hearsay.NoNodeComes || len(d.trusted()) == 0)
}

// FailWake returns the write that tells the callers of a sleeping app that the API server refuses it a size, or a Wait
// if they know.
func FailWake(r Record, answer string, now time.Time) Step {
	if r.Phase() != stored.PhaseAsleep || r.wakeWasRefused() && !r.AwaitsStart() {
		return Step{}
	}
	r.state = Asleep{Sleep: r.Sleep(), AfterFailure: true}
	r.LastFailure = stored.Failure{At: now, Class: diagnose.Forbidden, Detail: "the API server refuses its wake: " + answer}
	return save(r).warning("StartFailed", r.LastFailure.Detail)
}

func (r Record) wakeWasRefused() bool {
	return r.Phase() == stored.PhaseAsleep && r.StartHasFailed() && r.LastFailure.Class == diagnose.Forbidden && r.LastFailure.At.After(r.Since)
}

// ReadHearsay reads the Events about a start that was first seen at some time.
func ReadHearsay(all []corev1.Event, start time.Time) Hearsay {
	// An Event's time is to the second, and by another clock.
	heard, newest := Hearsay{NoNodeComes: true}, start.Add(-2*time.Second)
	for _, event := range all {
		switch at := diagnose.LastSeen(event); {
		case event.Reason == "FailedCreate" && at.After(newest):
			heard.Refusal, newest = diagnose.Refused(event.Message), at
		case event.Reason == "TriggeredScaleUp" || event.Reason == "Nominated": // Those of Cluster Autoscaler, and of Karpenter.
			heard.NoNodeComes = false
		}
	}
	return heard
}
