package lifecycle

import (
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// withPlaceholder is at for an app whose placeholder is proven and taken up, by a door that lags 60 s.
func withPlaceholder(phase stored.Phase) Observation {
	seen := at(phase)
	seen.Routing, seen.Question = stored.Routing{Way: string(routing.Placeholder), Because: "a door"}, stored.Question{Of: "now"}
	seen.Record.Routing, seen.Record.Proof = seen.Routing, stored.Proof{Question: seen.Question, Answer: stored.Answer{Answered: "now"}}
	seen.Placeholders = Placeholders{Exist: true, Linger: true, Standing: true}
	seen.Routes[0].Routing, seen.Routes[0].Standing, seen.Routes[0].Lag = routing.Placeholder, true, 90*time.Second
	for _, pod := range seen.Pods {
		pod.IPs = []string{"192.0.2.1"}
	}
	return seen
}

func TestNoPodGoesBeforeItsSuccessorIsProvenAndTakenUp(t *testing.T) {
	t.Parallel()
	none := func(o *Observation) {
		o.Placeholders = Placeholders{Missing: true}
		o.Routes[0].Position, o.Routes[0].Standing, o.Routes[0].Bound = routing.PodsOnly, false, false
	}
	beside := func(o *Observation) { o.Record.state, o.Routes[0].Position = Drowsy{}, routing.PodsAndProxy }
	handingBack := func(o *Observation) {
		o.Record.state, o.Routes[0].Position = Awake{HandingBack: true}, routing.PodsAndProxy
	}
	bySlice := func(o *Observation) {
		o.Routing, o.Placeholders = stored.Routing{Way: string(routing.Slice)}, Placeholders{}
		o.Record.Routing, o.Routes[0].Routing, o.Routes[0].Lag = o.Routing, routing.Slice, 0
	}
	unanswered := func(o *Observation) { o.Record.Proof.Answered = "" }
	for _, c := range []struct {
		name    string
		phase   stored.Phase
		changes []func(*Observation)
		want    string
	}{
		{"it sleeps at no cost", stored.PhaseAsleep, nil, "wait 0s"},
		{"the placeholder comes first", stored.PhaseDrowsy, list(beside, none), "add placeholder"},
		{"the pods stay for as long as a door is awaited", stored.PhaseDrowsy, list(beside, func(o *Observation) {
			o.Routes[0].Bound, o.Placeholders.Awaits = false, "a door"
			o.Record.Awaits = newDecision(*o, ago(0)).awaited()
		}), "wait 0s"},
		{"and then leave the Service", stored.PhaseDrowsy, list(beside), "route proxy only"},
		{"they run until the door has dropped them", stored.PhaseDrowsy, list(func(o *Observation) {
			o.Record.state, o.Record.Request.ID, o.Routes[0].Since = Settling{Watch: fullyRedirected(), Accepted: ago(0)}, "request", ago(time.Minute)
			*o.Record = Next(*o, ago(0)).Record // That says what it waits for.
		}), "wait 40s"},
		{"they come back if the placeholder dies", stored.PhaseDrowsy, list(func(o *Observation) {
			o.Record.state, o.Routes[0].Standing, o.Routes[0].Bound = Drowsy{}, false, false
		}), "route pods and proxy"},
		{"it stays until the door has the new pods", stored.PhaseAwake, list(handingBack, func(o *Observation) { o.ServingSince = ago(time.Minute) }), "wait 40s"},
		{"or their gates are open", stored.PhaseAwake, list(handingBack, func(o *Observation) {
			o.Record.Since, o.Placeholders.PodsGated = ago(0), true
		}), "wait 16m30s"},
		{"and then goes", stored.PhaseAwake, list(handingBack), "drop placeholder"},
		{"an outdated one goes once it is spare", stored.PhaseAsleep, list(func(o *Observation) { o.Placeholders.Spare = true }), "drop spare"},
		{"a successor takes no room from a start", stored.PhaseWaking, list(func(o *Observation) { o.Placeholders.Missing = true }), "wait 1h0m0s"},
		{"an unproven app at zero gets none", stored.PhaseAsleep, list(none, unanswered, func(o *Observation) { o.RiskySince = ago(time.Second) }), "wait 9s"},
		{"but is started", stored.PhaseAsleep, list(none, unanswered), "Waking at 3"},
		{"so is one whose policies change", stored.PhaseAsleep, list(func(o *Observation) { o.Question.Of = "next" }), "Waking at 3"},
		{"or its way", stored.PhaseAsleep, list(func(o *Observation) { o.Routes[0].Misrouted = true }), "Waking at 3"},
		{"or that has lost its placeholder", stored.PhaseAsleep, list(func(o *Observation) { o.VacantSince = ago(time.Minute) }), "Waking at 3"},
		{"a failed proof ends a Closing", stored.PhaseClosing, list(func(o *Observation) { o.Record.Proof.Failure = "shut" }), "Awake KeptUp"},
		{"and leaves the placeholder to try again", stored.PhaseAwake, list(func(o *Observation) {
			o.Record.Proof.Failure, o.Record.Rule = "shut", keepawake.Unreachable.Because("shut")
		}), "wait 0s"},
		{"slices are not used before the proof either", stored.PhaseDrowsy, list(bySlice, unanswered, func(o *Observation) {
			o.Record.state, o.Routes[0].Position = Drowsy{}, routing.PodsOnly
		}), "wait 0s"},
		{"nor does their app close", stored.PhaseDrowsy, list(bySlice, unanswered, func(o *Observation) {
			o.Record.state, o.Record.Request.ID, o.Record.Since = Settling{Watch: fullyRedirected(), Accepted: ago(0)}, "request", ago(0)
		}), "wait 5m20s"},
		{"but one that sleeps already is left so", stored.PhaseAsleep, list(bySlice, unanswered), "wait 0s"},
	} {
		seen := withPlaceholder(c.phase)
		for _, change := range c.changes {
			change(&seen)
		}
		if got := Next(seen, ago(0)).short(); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func list(changes ...func(*Observation)) []func(*Observation) { return changes }
