package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file decides when a start has failed, and how soon another may follow.

const (
	// diagnosisDelay lets a start's own pods appear, so that those of the release before are not taken for them.
	diagnosisDelay = 2 * time.Second
	// provenRestarts are granted to a release that has run before, and so more likely lacks something than is broken.
	// The kubelet spreads them over 70 s.
	provenRestarts = 4
	// steadyRun is how long a pod must have been ready for its earlier crashes to be forgotten.
	steadyRun = 30 * time.Second
	// A neighbour belongs to the same start if its pod was made this long before or after the app's.
	neighbourBefore, neighbourAfter = 10 * time.Minute, 2 * time.Minute
	// The pause before a new start doubles between these, as the kubelet's does.
	firstRetryPause, longestRetryPause = 10 * time.Second, 5 * time.Minute
)

// failure returns how the start that is under way has failed, if it has.
func (d *decision) failure() stored.Failure {
	began, finding := cmp.Or(d.StartSeen, d.record.StartBegan()), d.finding()
	switch {
	case d.hopeless(finding) && d.Workload.Observed && !d.lastReleaseMayServe() && d.passed(began, diagnosisDelay):
		return stored.Failure{At: d.now, Class: finding.Class, Detail: finding.Detail}
	case d.outgrown():
		return stored.Failure{At: d.now, Class: diagnose.NoCapacity, Detail: "it cannot get " + d.record.Queue.For}
	case !began.IsZero() && d.passed(began, d.Settings.StartTimeout):
		detail := fmt.Sprintf("it did not start within its torpor/start-timeout of %s", d.Settings.StartTimeout)
		if finding.Detail != "" {
			detail += ": " + finding.Detail
		}
		return stored.Failure{At: d.now, Class: cmp.Or(finding.Class, diagnose.Timeout), Detail: detail, TimedOut: true}
	}
	return stored.Failure{}
}

// hopeless reports whether the kubelet's next tries cannot be expected to cure what was found.
func (d *decision) hopeless(finding diagnose.Finding) bool {
	if !finding.Final || finding.Class != diagnose.Crash {
		return finding.Final
	}
	granted := d.ExcusedRestarts
	if d.record.Release.Unproven == "" && !d.record.LastFailure.Exists() {
		granted = max(granted, provenRestarts)
	}
	return d.restarts() >= granted
}

// Final reports whether a command may take a finding for final. r may be nil. While a start is under way, only the
// controller can tell whether the kubelet's next try may cure a crash.
func Final(r *Record, finding diagnose.Finding) bool {
	return finding.Final && (finding.Class != diagnose.Crash || r == nil || !r.Starting())
}

// restarts returns the fewest that one of the app's pods has had.
func (seen *Observation) restarts() int32 {
	pods := seen.trusted()
	if len(pods) == 0 {
		return 0
	}
	return slices.MinFunc(pods, func(a, b *model.Pod) int { return cmp.Compare(a.Restarts, b.Restarts) }).Restarts
}

// triesForNeighbours returns how many more restarts a crashing app is granted because something that it may need is
// still starting. The first of them may begin just too early. A neighbour that crashes too may have to go first.
func (seen *Observation) triesForNeighbours() (tries int32) {
	own := seen.trusted()
	if len(own) == 0 {
		return 0
	}
	starting := slices.ContainsFunc(seen.Group.Peers,
		func(peer Peer) bool { return peer.Order <= seen.Settings.Order && !peer.HasPods && peer.yetToStart() })
	tries = 2
	for _, pod := range seen.Neighbours {
		later := pod.CreationTimestamp.Sub(own[0].CreationTimestamp.Time)
		switch job := strings.HasPrefix(pod.Workload, "job/"); {
		case !pod.Live() || pod.Ready && !job || later < -neighbourBefore || later > neighbourAfter:
		case pod.HasCrashed():
			tries = 3
		case !pod.Finding.Final:
			starting = true
		}
	}
	if !starting {
		return 0
	}
	return tries
}

// kubeletRetries reports whether a container that had crashed is running again. Its pod is left to finish that try.
func (d *decision) kubeletRetries() bool {
	return !d.record.LastFailure.TimedOut && slices.ContainsFunc(d.trusted(), func(pod *model.Pod) bool {
		return pod.HasCrashed() && pod.Finding.Class != diagnose.Crash && slices.ContainsFunc(pod.Checks,
			func(check model.Check) bool { return check.Running })
	})
}

func (d *decision) fail(failure stored.Failure) Step {
	r := d.record
	if r.Phase() != stored.PhaseWaking {
		r = r.enter(StartFailed{}, d.now)
	}
	if r.LastFailure.Exists() {
		failure.Repeats = r.LastFailure.Repeats + 1
	}
	r.state, r.LastFailure, r.IdleSince = StartFailed{}, failure, d.now
	r.Savings = r.Savings.Mark(failure.Condition(), d.now)
	return save(r).warning("StartFailed", failure.Detail)
}

// RetryPause returns how long after its last failed start the app is left alone, whoever calls it.
func (r Record) RetryPause() time.Duration {
	const doublings = 5
	if r.LastFailure.Repeats <= 0 {
		return 0
	}
	return min(firstRetryPause<<min(r.LastFailure.Repeats-1, doublings), longestRetryPause)
}

// The rest of this file fails the starts that are hopeless for a cause that neither a workload nor its pods show.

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
	return d.record.Queue.Outgrown && !d.serving() && d.passed(d.QueueSince, nodePatience) &&
		(d.Hearsay.NoNodeComes || len(d.trusted()) == 0)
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
	return r.Phase() == stored.PhaseAsleep && r.StartHasFailed() && r.LastFailure.Class == diagnose.Forbidden &&
		r.LastFailure.At.After(r.Since)
}

// ReadHearsay reads the Events about a start that was first seen at some time.
func ReadHearsay(all []corev1.Event, start time.Time) Hearsay {
	// An Event's time is cut to the second, so a refusal from the start's own second may be of the start before. One that
	// still holds is repeated, as the controller tries again.
	heard, newest := Hearsay{NoNodeComes: true}, start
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
