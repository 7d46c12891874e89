package lifecycle

import (
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/companion"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

func endingTurn() Observation {
	seen := at(stored.PhaseClosing)
	seen.Settings.Turn, seen.Settings.StayInPath, seen.Settings.HoldTimeout = time.Minute, true, 10*time.Minute
	seen.Record.Request.For, seen.Record.Request.EndsTurn = "deployment/qwen", true
	return seen
}

func TestTurnEndsOnceItsOpenWorkHas(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(*Observation)
		want   string
	}{
		"all have agreed":          {func(*Observation) {}, "Asleep at 0 Asleep"},
		"a request is open":        {func(o *Observation) { o.Replicas[0].Agreed = "" }, "wait 4m59s"},
		"its busy-probe says busy": {func(o *Observation) { o.Record.Request.AwaitsProbe = true }, "wait 4m59s"},
		"work that never ends":     {func(o *Observation) { o.Replicas[0].Agreed, o.Record.Since = "", ago(5*time.Minute) }, "Drowsy KeptUp"},
		"it is held awake":         {func(o *Observation) { o.Settings.AwakeUntil = ago(-time.Hour) }, "Awake KeptUp"},
		"callers pass the DLX by":  {func(o *Observation) { o.Record.state, o.Routes[0].KeepsPods = Drowsy{fullyRedirected()}, true }, "Drowsy KeptUp"},
	} {
		seen := endingTurn()
		c.change(&seen)
		if got := Next(seen, ago(0)).short(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAppThatGaveWayWaitsAtZeroUntilItIsLetInOrNobodySaysSo(t *testing.T) {
	t.Parallel()
	var memory Memory
	seen := at(stored.PhaseAsleep)
	next := func(now time.Time) Step {
		for {
			memory.Fill(&seen, now)
			step := Next(seen, now)
			if step.Action != Save || step.Size != nil {
				return step
			}
			seen.Record = &step.Record
		}
	}
	asleep := Next(endingTurn(), ago(0)).Record
	called := WakeByTraffic(asleep, 0, "a request", ago(0))
	if seen.Record = &called.Record; called.Size != nil || asleep.GaveWay.Describe() != "to deployment/qwen, at the end of its turn" {
		t.Fatalf("a caller of %v gives %s", asleep, called.short())
	}
	if got := next(ago(0)).short(); got != "wait 1m0s" {
		t.Error("behind others, the step is ", got)
	}
	behind := seen.Record
	soon, unattended := WakeByCommand(*behind, 0, 0, "a person", ago(-time.Second)), WakeByCommand(*behind, 0, 0, "a person", ago(-QueueLapse))
	if !soon.Record.QueuedWake().At.Equal(ago(0)) || unattended.short() != "Waking at 3" {
		t.Errorf("a command gives %v, and %s once the queue has lapsed", soon.Record, unattended.short())
	}
	seen.Record = new(NoteQueue(*behind, stored.Queue{Noted: ago(0)}).Record)
	if step := next(ago(-time.Second)); step.short() != "Waking at 3" || !step.Record.LastWake.At.Equal(ago(0)) {
		t.Errorf("once it is let in, the step is %s with %v", step.short(), step.Record)
	}
	seen.Record = behind
	next(ago(-time.Second))
	if got := next(ago(-time.Second - QueueLapse)).short(); got != "Waking at 3" {
		t.Error("with no autoscaler, the step is ", got)
	}
}

func TestWakingAppStepsBackOnlyWhereThatLosesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(*Observation)
		back   bool
	}{
		"its pod has no node":        {func(*Observation) {}, true},
		"it has one":                 {func(o *Observation) { o.Pods[0].Node = "a" }, false},
		"a DLX pod has not agreed":   {func(o *Observation) { o.Replicas[0].Agreed = "" }, false},
		"a person has scaled it up":  {func(o *Observation) { o.Record.ScaleConflict.By = "kubectl" }, false},
		"it has an autoscaler":       {func(o *Observation) { o.Companions = []*companion.Companion{{}} }, false},
		"someone awaits its release": {func(o *Observation) { o.Record.Release.Unproven = stored.InRollout }, false},
		"its redirect is new":        {func(o *Observation) { o.Routes[0].Since = ago(time.Second) }, false},
		"it is within its hours":     {func(o *Observation) { o.Settings.AwakeUntil = ago(-time.Hour) }, false},
	} {
		seen := at(stored.PhaseWaking)
		seen.Settings.Turn, seen.Routes[0].Position, seen.NextClosingID, seen.QueueSince = time.Minute, routing.ProxyOnly, "token", ago(0)
		seen.Record.LastWake, seen.Record.Queue = stored.WakeCause{At: ago(time.Hour), By: "a request", Announced: true}, stored.Queue{Behind: true, Noted: ago(0)}
		c.change(&seen)
		step := Next(seen, ago(0))
		if step.Action == Save {
			seen.Record = &step.Record
			step = Next(seen, ago(0))
		}
		if back := step.Size != nil; back != c.back || back && (step.Record.QueuedWake() != seen.Record.LastWake || !step.Record.Savings.From.IsZero()) {
			t.Errorf("%s: the step is %s with %v", name, step.short(), step.Record)
		}
	}
}

func TestCallersAreHeldWhileAFirstPodWaitsForRoom(t *testing.T) {
	t.Parallel()
	for keepWarm, want := range map[time.Duration]stored.Phase{0: "", time.Hour: stored.PhaseWaking} {
		seen := at(stored.PhaseAwake)
		seen.Settings.KeepWarm, seen.Pods[0].Ready, seen.Record.Queue = keepWarm, false, stored.Queue{For: "cpu", Noted: ago(0)}
		if step := Next(seen, ago(0)); step.Record.Phase() != want {
			t.Errorf("with a keep-warm of %s, the step is %s", keepWarm, step.short())
		}
	}
}
