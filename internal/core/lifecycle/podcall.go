package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has the requests that pause and resume pods. The record says that one is due before it is sent, and that it has
// returned only afterwards. So whoever comes after a crash sends it again, which does no harm.

// A PodCall pauses or resumes some pods.
type PodCall struct {
	// Key tells it from every earlier one.
	Key    string
	Resume bool
	Pods   []*model.Pod
	// Patience is how long it may take.
	Patience time.Duration
}

// An Outcome is that of the controller's last PodCall for an app.
type Outcome struct {
	Key      string
	Returned bool
	Failure  string
}

// callPods returns the outcome of a call. Until that has returned, the step begins it, or waits for it or for the one before.
func (d *decision) callPods(resume bool) (Step, Outcome) {
	call := PodCall{
		Key: fmt.Sprint(resume, d.record.Since.UnixNano(), d.record.PausedPods), Resume: resume, Pods: d.pausedPods(),
		Patience: min(d.Settings.StartTimeout, d.halfOfAHold()),
	}
	switch last := d.LastCall; {
	case last.Key != "" && !last.Returned:
		return Step{}, Outcome{}
	case last.Key == call.Key:
		return Step{}, last
	}
	return Step{Action: CallPods, Call: call}, Outcome{}
}

func asPaused(pods []*model.Pod) (all []stored.PausedPod) {
	for _, pod := range pods {
		all = append(all, stored.PausedPod{UID: pod.UID, Restarts: pod.Restarts})
	}
	return all
}

func (r Record) mayBePaused(pod *model.Pod) bool {
	return slices.ContainsFunc(r.PausedPods, func(paused stored.PausedPod) bool { return paused.UID == pod.UID })
}

// accountsFor reports whether each of some pods still runs the process that was paused.
func (r Record) accountsFor(pods []*model.Pod) bool {
	return !slices.ContainsFunc(pods, func(pod *model.Pod) bool {
		same := slices.Contains(r.PausedPods, stored.PausedPod{UID: pod.UID, Restarts: pod.Restarts})
		return pod.Exists() && (!same || pod.Finding.Class == diagnose.Crash)
	})
}

// pausedPods returns those that stay, and are yet to be resumed.
func (d *decision) pausedPods() []*model.Pod {
	return slices.DeleteFunc(slices.Clone(d.Pods), func(pod *model.Pod) bool {
		return !pod.Live() || !d.record.mayBePaused(pod) || slices.Contains(d.record.OldPods, pod.UID)
	})
}

// resumeStrays resumes the pods of a running app that may be paused: they have survived a short sleep, or the record that
// knew of them was lost. In the second case they may as well have no way to pause, so a failure does not keep callers out.
func (d *decision) resumeStrays() Step {
	r, strays := d.record, d.pausedPods()
	if r.IsPaused() || !r.Runs() || len(strays) == 0 {
		return Step{}
	}
	step, outcome := d.callPods(true)
	switch {
	case !outcome.Returned:
		return step
	case outcome.Failure != "" && !r.LastSleep.At.IsZero() && d.Enrolled:
		return Step{} // The start fails in its time, and the next caller gets new pods.
	}
	r.PausedPods = slices.DeleteFunc(slices.Clone(r.PausedPods), func(paused stored.PausedPod) bool {
		return slices.ContainsFunc(strays, func(pod *model.Pod) bool { return pod.UID == paused.UID })
	})
	return save(r)
}

// doubtPods returns those that an app without a record may have left paused. None is if callers reach them directly.
func (d *decision) doubtPods() []stored.PausedPod {
	if !d.Settings.LightSleep.Exists() || d.hasRoutes() && !d.redirected() {
		return nil
	}
	return asPaused(slices.DeleteFunc(slices.Clone(d.Pods), func(pod *model.Pod) bool { return !pod.Serving() }))
}
