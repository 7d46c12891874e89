package lifecycle

import (
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/stored"
)

// wokenCaller returns one that a request has woken a second ago.
func wokenCaller() Caller {
	r := WakeByTraffic(*at(stored.PhaseAsleep).Record, 0, "a request", ago(time.Second)).Record
	return Caller{UID: "web", Name: "deployment/web", Record: r, Needs: true}
}

func TestWakeStartsWhatTheAppCalls(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(*Observation, *Caller)
		wakes  bool
	}{
		"its caller starts":            {func(*Observation, *Caller) {}, true},
		"that seldom calls it":         {func(_ *Observation, c *Caller) { c.Needs = false }, false},
		"that has failed to start":     {func(_ *Observation, c *Caller) { c.Record.state = StartFailed{} }, false},
		"that has long been up":        {func(_ *Observation, c *Caller) { c.Record.state, c.Record.LastStarted = Awake{}, ago(time.Hour) }, false},
		"it was put to sleep since":    {func(o *Observation, _ *Caller) { o.Record.Since = ago(0) }, false},
		"its autoscaler keeps it down": {func(o *Observation, _ *Caller) { o.Record.state = Asleep{Sleep: Sleep{DetachedFromGroup: true}} }, false},
	} {
		seen := at(stored.PhaseAsleep)
		seen.Callers = []Caller{wokenCaller()}
		c.change(&seen, &seen.Callers[0])
		if step := Next(seen, ago(0)); (step.short() == "Waking at 3") != c.wakes || c.wakes && step.Record.LastWake.For != "web" {
			t.Errorf("%s: the step is %s", name, step.short())
		}
	}
}

func TestStoreStaysUpWhileItsCallerHasPods(t *testing.T) {
	t.Parallel()
	for _, caller := range []Caller{{Holds: true, HasPods: true}, {Holds: true}, {HasPods: true}} {
		seen := at(stored.PhaseDrowsy)
		seen.Callers = []Caller{caller}
		step, idle := Judge(seen, Evidence{Counted: true}, ago(0))
		if held := caller.Holds && caller.HasPods; idle == held || (step.Record.Evidence.Code == keepawake.Called) != held {
			t.Errorf("with %+v, idle is %t for %q", caller, idle, step.Record.Evidence.Message)
		}
	}
}

func TestOnlyACallerThatSleepsLosesItsCalls(t *testing.T) {
	t.Parallel()
	running, asleep := *at(stored.PhaseDrowsy).Record, *at(stored.PhaseAsleep).Record
	asleep.LastSleep.At = ago(0)
	for _, c := range []struct {
		caller       Record
		called, want time.Duration
	}{{running, time.Second, time.Second}, {asleep, time.Second, 15 * time.Minute}, {asleep, time.Hour, time.Hour}} {
		if got := CountsUntil(c.caller, 15*time.Minute, ago(c.called)); !got.Equal(ago(c.want)) {
			t.Errorf("a call %s ago of one that is %s counts until %s", c.called, c.caller.Phase(), got)
		}
	}
}

func TestCalleeThatWasStartedInVainEarnsItsStartBack(t *testing.T) {
	t.Parallel()
	callers, caller := stored.Callers{{UID: "web", At: ago(time.Hour), Debt: debtOfAMiss, Unseen: true}}, wokenCaller().Record
	for start := 1; start <= debtOfAMiss; start++ {
		caller.LastWake.At = ago(time.Duration(10-start) * time.Minute)
		for _, delay := range []time.Duration{time.Second, 2 * time.Second} {
			callers = NoteCall(callers, "web", caller, caller.LastWake.At.Add(delay), caller.LastWake.At.Add(delay))
		}
		if callers[0].Debt != debtOfAMiss-start || callers[0].Unseen {
			t.Errorf("after start %d, the caller is %+v", start, callers[0])
		}
	}
}

func TestCallerIsForgottenWhenItIsGoneOrLongSilent(t *testing.T) {
	t.Parallel()
	seen := at(stored.PhaseAwake)
	seen.Record.Callers = stored.Callers{{UID: "gone", At: ago(0)}, {UID: "kept", At: ago(time.Hour)}, {UID: "silent", At: ago(callerLasts + 1)}}
	seen.GoneCallers = append(seen.GoneCallers, "gone")
	if got := Next(seen, ago(0)).Record.Callers; len(got) != 1 || got[0].UID != "kept" {
		t.Errorf("the callers are %+v", got)
	}
}
