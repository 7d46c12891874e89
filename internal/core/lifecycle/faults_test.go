package lifecycle

import (
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

func TestWhatTorporCannotDoIsRecordedWithAnEvent(t *testing.T) {
	t.Parallel()
	noPort := func(o *Observation) {
		o.NoPort, o.Routes[0] = "no port is left", Route{Routing: routing.Slice, Wanted: true, LacksPort: true, Current: true}
	}
	byHand := func(change func(*Observation)) func(*Observation) {
		return func(o *Observation) {
			o.Record.state = Asleep{Sleep: Sleep{Manual: true}}
			change(o)
		}
	}
	for _, c := range []struct {
		name   string
		phase  stored.Phase
		change func(*Observation)
		want   string
		code   keepawake.Code
	}{
		{"a running app without a port", stored.PhaseAwake, noPort, "Awake KeptUp", keepawake.NoPort},
		{"one that came at zero", stored.PhaseAsleep, byHand(noPort), "Asleep CannotWake", keepawake.CannotWake},
		{"one that Torpor has put to sleep", stored.PhaseAsleep, noPort, "Waking at 3", ""},
		{"a port that a DLX has not bound for long", stored.PhaseAsleep, func(o *Observation) { o.UnboundSince = ago(time.Minute) }, "Asleep CannotWake", keepawake.CannotWake},
		{"a port that it has yet to bind", stored.PhaseAsleep, func(o *Observation) { o.UnboundSince = ago(time.Second) }, "wait 29s", ""},
		{"a routing that has a stand-in", stored.PhaseAsleep, func(o *Observation) { o.CannotRedirect = "it needs a local DLX" }, "Asleep", keepawake.CannotRedirect},
		{"a Service whose original is lost", stored.PhaseAsleep, func(o *Observation) { o.Stranded = "shop" }, "Asleep CannotWake", keepawake.OriginalLost},
		{"which keeps an opted-out app from counting as restored", stored.PhaseAwake, func(o *Observation) { o.Stranded, o.Enrolled = "shop", false }, "Awake KeptUp", keepawake.OriginalLost},
	} {
		seen := at(c.phase)
		c.change(&seen)
		step := Next(seen, ago(0))
		if step.short() != c.want || step.Record.Rule.Code != c.code {
			t.Errorf("%s: got %s with %+v, want %s with %s", c.name, step.short(), step.Record.Rule, c.want, c.code)
		}
		if seen.Record = &step.Record; c.code != "" && Next(seen, ago(0)).Action != Wait {
			t.Errorf("%s: it is said again", c.name)
		}
	}
}

func TestRoutingIsRepairedWhileAWakeWaitsForItsTurn(t *testing.T) {
	t.Parallel()
	seen := at(stored.PhaseAsleep)
	seen.Settings.AwakeUntil = ago(-time.Hour)
	if step := Next(seen, ago(0)); !step.Paced {
		t.Fatal("the wake is not paced: ", step.short())
	}
	if got := whileWaiting(seen, time.Minute, ago(0)).short(); got != "wait 1m0s" {
		t.Error("with sound routing: ", got)
	}
	seen.Routes[0].Current = false
	if got := whileWaiting(seen, time.Minute, ago(0)).short(); got != "route pods and proxy" {
		t.Error("with a DLX that has gone: ", got)
	}
}

func TestAddressesAreRepairedBesideAMove(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(*Route)
		want   Action
	}{
		"a DLX that is leaving":   {func(*Route) {}, Reroute},
		"sound routing":           {func(r *Route) { r.Current = true }, Wait},
		"more than its addresses": {func(r *Route) { r.Intact = false }, Wait},
		"another app's Service":   {func(r *Route) { r.Borrowed = true }, Wait},
	} {
		seen := at(stored.PhaseAsleep)
		seen.Routes[0].Current = false
		c.change(&seen.Routes[0])
		if got := readdress(seen); got.Action != c.want || c.want == Reroute && got.To != seen.Routes[0].Position {
			t.Errorf("%s: %s", name, got.short())
		}
	}
}

func TestOriginalIsCopiedOnceADeployHasHadItsTime(t *testing.T) {
	t.Parallel()
	seen := at(stored.PhaseAsleep)
	seen.Routes[0].Service, seen.Routes[0].Since = "shop", ago(100*time.Millisecond)
	seen.Originals = []stored.Original{{Service: "shop", Selector: map[string]string{"app": "shop"}}}
	if got := Next(seen, ago(0)).short(); got != "wait 400ms" {
		t.Error("right after the redirect: ", got)
	}
	step := Next(seen, ago(-time.Second))
	seen.Record, seen.Originals = &step.Record, nil
	if after := Next(seen, ago(-time.Second)); len(step.Record.Originals) != 1 || after.Action != Wait {
		t.Errorf("later it has %v, and after a hand-back comes %s", step.Record.Originals, after.short())
	}
}
