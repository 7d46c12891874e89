package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has the rules that follow from what has become of the controller's earlier writes.

const (
	// refusalLasts is how long a write that the server has refused is not tried again, unless someone asks anew.
	refusalLasts = 10 * time.Minute
	// mostMutations is how many writes in a row may change the pod template, before the next has to wait as long.
	mostMutations = 3
	// switchLasts is how long an app with light sleep is left alone after it has changed its state.
	switchLasts = time.Second
)

// A refusal says why the server will not have an app redirected, or a companion's switch set.
type refusal struct {
	redirect, companion string
	at                  time.Time
	// request was under way at the time.
	request string
}

// Plan returns the steps that the controller makes in one look at an app. Each is made even if the one before has failed.
func (m *Memory) Plan(seen Observation, pace *rate.Limiter, now time.Time) []Step {
	if m.refusal != nil {
		seen.CannotSwitch = m.refusal.companion
	}
	step := Next(seen, now)
	if wait := m.place.wait(pace, step.Paced, now); wait > 0 {
		step = whileWaiting(seen, wait, now)
	}
	switch {
	case step.Action == Wait && seen.LacksHelper && seen.Enrolled && !seen.Settings.DryRun && m.CannotRedirect(seen.Record, now) == "":
		step.Action = SaveHelper
	case step.Action == Wait && seen.switchLeft(now) > 0:
		step.After = min(cmp.Or(step.After, switchLasts), seen.switchLeft(now))
	case step.Action == Wait && !step.Quiet:
		step.Action = Disown // It comes last, so that it delays no wake.
	case step.Action == Save && seen.Workload.Size > 0 && m.mutations >= mostMutations && now.Sub(m.mutatedAt) < refusalLasts:
		return []Step{readdress(seen)}
	case step.Action == Save:
		// A busy app has something to save at each look, and so has one whose writes fail. Neither may keep a Service at a
		// DLX that is leaving.
		return []Step{step, readdress(seen)}
	}
	return []Step{step}
}

// switchLeft returns for how long a write to the app could still be in the way of a pause, a resume or a first answer.
func (seen *Observation) switchLeft(now time.Time) time.Duration {
	if r := seen.Record; r != nil && seen.Settings.LightSleep.Exists() && !r.Since.After(now) {
		return switchLasts - now.Sub(r.Since)
	}
	return 0
}

func requestID(r *Record) string {
	if r == nil {
		return ""
	}
	return r.Request.ID
}

// CannotRedirect says why the server has refused to redirect the app, for as long as that holds. It comes before the
// app is observed.
func (m *Memory) CannotRedirect(r *Record, now time.Time) string {
	if last := m.refusal; last == nil || now.Sub(last.at) > refusalLasts || requestID(r) != "" && requestID(r) != last.request {
		m.refusal = nil
		return ""
	}
	return m.refusal.redirect
}

// Refused notes that the server has turned down a step, with an answer.
func (m *Memory) Refused(seen *Observation, step Step, answer string, now time.Time) {
	next := *cmp.Or(m.refusal, &refusal{})
	switch answer = fault.Cut(answer, 500); {
	case step.Action == SetSwitch:
		next.companion = "the change of " + seen.Companions[step.Companion].String() +
			" was refused: see the chart's pauseAutoscalers and kinds: " + answer
	case step.Action == AddPlaceholder:
		next.redirect = "the API server does not let Torpor make its placeholder: " + answer
	case next.redirect == "" && (step.Action == SaveHelper || step.Action == Reroute && step.To != routing.PodsOnly):
		next.redirect = "the API server does not let Torpor change its Service or Ingress: " + answer
	default:
		return
	}
	next.at, next.request = now, requestID(seen.Record)
	m.refusal = &next
}

// Saved notes a write of the record, and returns an Event if there is one. A webhook that changes the pod template each
// time would make every write a release, and each release another write.
func (m *Memory) Saved(before, after *model.Workload, now time.Time) Event {
	m.last = cmp.Or(after.Annotations[stored.RecordKey], m.last)
	m.mutations, m.mutatedAt = m.mutations+1, now
	if after.Template == before.Template {
		m.mutations = 0
	} else if m.mutations >= mostMutations {
		return Event{Reason: "TemplateMutated", Warning: true, Message: "It stays up: a mutating webhook changes its pod " +
			"template at each of Torpor's writes: have that leave Torpor's accounts alone"}
	}
	return Event{}
}

// PausedFor returns how long it is until a write that is held back may be tried again, or 0.
func (m *Memory) PausedFor(now time.Time) time.Duration {
	var since time.Time
	if m.refusal != nil {
		since = m.refusal.at
	} else if m.mutations >= mostMutations {
		since = m.mutatedAt
	}
	return max(refusalLasts+time.Second-now.Sub(Latest(since, now.Add(-2*refusalLasts))), 0)
}

// TrustSurvivors returns the write that trusts the old pods which are live, or a Wait if none is. Every controller of the
// workload must have observed the wake, so that no deletion is still on its way.
func TrustSurvivors(r Record, pods []*model.Pod) Step {
	before := len(r.OldPods)
	r.OldPods = slices.DeleteFunc(slices.Clone(r.OldPods), func(uid types.UID) bool {
		return slices.ContainsFunc(pods, func(pod *model.Pod) bool { return pod.UID == uid && pod.Live() })
	})
	if len(r.OldPods) == before {
		return Step{}
	}
	return save(r)
}

// pacedWakes is how many wakes a second may start that no caller waits for.
const pacedWakes = 5

// NewPace returns the pace that all apps of an install share.
func NewPace() *rate.Limiter { return rate.NewLimiter(pacedWakes, pacedWakes) }

// A place is an app's among the paced wakes. It keeps the place, so a thousand that wait cost no polling.
type place struct{ at time.Time }

// wait returns how long a step has still to wait. One that is not paced waits for nothing, and gives the place up.
func (t *place) wait(pace *rate.Limiter, paced bool, now time.Time) time.Duration {
	if !paced {
		t.at = time.Time{}
		return 0
	}
	if t.at.IsZero() {
		t.at = now.Add(pace.ReserveN(now, 1).DelayFrom(now))
	}
	return max(t.at.Sub(now), 0)
}
