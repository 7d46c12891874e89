package lifecycle

import (
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/companion"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

func TestCompanionsFollowTheState(t *testing.T) {
	t.Parallel()
	type change = func(*Observation, *companion.Companion)
	held := func(_ *Observation, c *companion.Companion) {
		c.Mark, c.Undo = &stored.Switched{Switch: c.Switch}, c.Switch.To("")
	}
	unconfirmed := func(_ *Observation, c *companion.Companion) { c.Unconfirmed = true }
	wants := func(_ *Observation, c *companion.Companion) { c.WantsPods = true }
	hpa := func(_ *Observation, c *companion.Companion) { c.OwnZeroOnly = true }
	stops := func(_ *Observation, c *companion.Companion) { c.Stops = true }
	manual := func(o *Observation, _ *companion.Companion) { o.Record.Request.Manual = true }
	zero := func(o *Observation, _ *companion.Companion) { o.Workload.Size = 0 }
	optedOut := func(o *Observation, _ *companion.Companion) { o.Enrolled = false }
	late := func(o *Observation, _ *companion.Companion) { o.Record.Since = ago(time.Hour) }
	woken := func(o *Observation, _ *companion.Companion) {
		o.Record.LastWake = stored.WakeCause{At: ago(time.Hour), Announced: true}
	}
	const raiser, zeroer, schedule = companion.Raiser, companion.Zeroer, companion.Schedule
	for _, c := range []struct {
		name    string
		role    companion.Role
		phase   stored.Phase
		changes []change
		want    string
	}{
		{"a running app is left to its autoscaler", raiser, stored.PhaseDrowsy, nil, "wait 0s"},
		{"the pause comes before the zero", raiser, stored.PhaseClosing, nil, "set switch"},
		{"which waits until the pause is seen", raiser, stored.PhaseClosing, []change{held, unconfirmed}, "wait 19s"},
		{"by the autoscaler's own word", raiser, stored.PhaseClosing, []change{held}, "Asleep at 0 Asleep"},
		{"without which the app stays up", raiser, stored.PhaseClosing, []change{held, unconfirmed, late}, "Drowsy KeptUp"},
		{"also under one that goes to zero", zeroer, stored.PhaseClosing, []change{held, unconfirmed, late}, "Drowsy KeptUp"},
		{"a schedule has no word to give", schedule, stored.PhaseClosing, []change{held}, "wait 9s"},
		{"so the clock decides", schedule, stored.PhaseClosing, []change{held, late}, "Asleep at 0 Asleep"},
		{"a pause that is taken away during sleep is set again", raiser, stored.PhaseAsleep, nil, "set switch"},
		{"a wake ends the pause", raiser, stored.PhaseWaking, []change{held}, "restore switch"},
		{"but no backup runs before a pod does", schedule, stored.PhaseWaking, []change{held}, "wait 1h0m0s"},
		{"a cancelled sleep ends it too", schedule, stored.PhaseDrowsy, []change{held}, "restore switch"},
		{"the record outlasts the pause", raiser, stored.PhaseAwake, []change{held, optedOut}, "restore switch"},
		{"a trigger ends a Closing", raiser, stored.PhaseClosing, []change{wants}, "Awake KeptUp"},
		{"unless a person asks", raiser, stored.PhaseClosing, []change{wants, manual}, "set switch"},
		{"whom a running backup still refuses", companion.Work, stored.PhaseClosing, []change{manual}, "Awake KeptUp"},
		{"as does a size that someone has pinned", companion.Pinner, stored.PhaseClosing, []change{manual}, "Awake KeptUp"},
		{"pinned at zero, a sleeping app is stopped", companion.Pinner, stored.PhaseAsleep, []change{stops}, "Stopped Stopped"},
		{"a zero under a minimum is a person's", raiser, stored.PhaseAwake, []change{zero}, "Stopped Stopped"},

		{"KEDA's own zero is sleep", zeroer, stored.PhaseAwake, []change{zero}, "Asleep Asleep"},
		{"even if it was once taken for a stop", zeroer, stored.PhaseStopped, []change{zero}, "Asleep Asleep"},
		{"but not for an app at risk", zeroer, stored.PhaseAwake, []change{zero, func(o *Observation, _ *companion.Companion) { o.Risks = []risk.Risk{{}} }}, "Stopped Stopped"},
		{"KEDA is kept from undoing the next wake", zeroer, stored.PhaseAsleep, nil, "set switch"},
		{"until the app is idle", zeroer, stored.PhaseAwake, []change{held, woken}, "wait 0s"},
		{"or KEDA has work for it", zeroer, stored.PhaseWaking, []change{held, wants}, "restore switch"},
		{"or it is clear that it never will be idle", zeroer, stored.PhaseAwake, []change{held, woken, func(o *Observation, _ *companion.Companion) {
			o.Settings.IdleAfter = settings.Never
		}}, "restore switch"},
		{"hours keep it from zero too", zeroer, stored.PhaseAwake, []change{func(o *Observation, _ *companion.Companion) {
			o.Settings.AwakeUntil = ago(-time.Hour)
		}}, "set switch"},

		{"an HPA is left to find its own zero", zeroer, stored.PhaseAwake, []change{hpa, wants}, "wait 0s"},
		{"but not after a Closing that a caller has ended", zeroer, stored.PhaseDrowsy, []change{hpa}, "set switch"},
		{"it is freed once all have agreed", zeroer, stored.PhaseClosing, []change{hpa, woken, held}, "restore switch"},
		{"and not before", zeroer, stored.PhaseClosing, []change{hpa, woken, held, func(o *Observation, _ *companion.Companion) { o.Replicas[0].Agreed = "" }}, "wait 1m59s"},
		{"it writes the zero itself", zeroer, stored.PhaseClosing, []change{hpa, woken}, "wait 1m59s"},
		{"or the app stays up", zeroer, stored.PhaseClosing, []change{hpa, late}, "Drowsy KeptUp"},
		{"a zero that it disowns is a person's", zeroer, stored.PhaseAsleep, []change{hpa, stops, func(o *Observation, _ *companion.Companion) {
			o.Record.state = Asleep{Sleep: Sleep{ByAutoscaler: true}}
		}}, "Stopped Stopped"},
		{"unless Torpor wrote it", zeroer, stored.PhaseAsleep, []change{hpa, held, stops}, "wait 0s"},
	} {
		seen, one := at(c.phase), &companion.Companion{Role: c.role}
		if c.role != companion.Work && c.role != companion.Pinner {
			one.Switch = model.Switch{Annotation: "paused", Value: `"True"`}
		}
		seen.Companions = []*companion.Companion{one}
		for _, change := range c.changes {
			change(&seen, one)
		}
		if notes := newDecision(seen, ago(0)).updateNotes(); notes.Action == Save {
			seen.Record = &notes.Record
		}
		if got := Next(seen, ago(0)).short(); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestRefusedPauseKeepsTheAppUpAndSaysSo(t *testing.T) {
	t.Parallel()
	seen := at(stored.PhaseClosing)
	seen.Companions, seen.CannotSwitch = []*companion.Companion{{Role: companion.Raiser, Switch: model.Switch{Path: ".spec.paused", Value: "true"}}}, "refused"
	if step := Next(seen, ago(0)); step.short() != "Awake KeptUp" || step.Record.Rule != keepawake.CannotPause.Because("refused") {
		t.Errorf("the step is %s, with the rule %v", step.short(), step.Record.Rule)
	}
}

func TestAutoscalersOwnSleepsAndWakesAreNoConflictAndLeaveItsGroupUp(t *testing.T) {
	t.Parallel()
	seen := at(stored.PhaseAwake)
	seen.Companions = []*companion.Companion{{Role: companion.Zeroer}}
	seen.Group.Peers = []Peer{{Name: "web", Size: 1, Record: *seen.Record}}
	for range 2 * undosOfAConflict {
		seen.Workload.Size, seen.Pods = 0, nil
		seen.Record = new(Next(seen, ago(0)).Record)
		if step := Next(seen, ago(0)); step.Size != nil || seen.Record.Phase() != stored.PhaseAsleep || seen.Record.WakeTo != 1 {
			t.Fatalf("after the zero it is %s, and the next step is %s", seen.Record, step.short())
		}
		seen.Workload.Size = 4
		if seen.Record = new(Next(seen, ago(0)).Record); seen.Record.Phase() != stored.PhaseWaking || seen.Record.ScaleConflict.Undone > 0 {
			t.Fatalf("after the scale-up it is %s", seen.Record)
		}
	}
}

func TestOperatorThatRestoresItsServiceKeepsNoAppAwake(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name string
		// restores says whether the operator puts the selector back after a step.
		restores     func(Step) bool
		wantPosition routing.Position
	}{
		{"at once", func(Step) bool { return true }, routing.PodsAndProxy},
		{"at each change of its object", func(step Step) bool { return step.Action == Save }, routing.ProxyOnly},
	} {
		var memory Memory
		seen, now, writes := at(stored.PhaseDrowsy), ago(0), 0
		seen.Routes[0].Operated, seen.Record.Request, seen.NextClosingID = true, SleepRequest{ID: "request"}, "token"
		for turn := 0; seen.Workload.Size > 0; turn++ {
			if turn > 100 {
				t.Fatalf("restored %s, it is still %s", c.name, seen.Record)
			}
			look := seen
			look.Routes = []Route{seen.Routes[0]}
			memory.Fill(&look, now)
			step := Next(look, now)
			switch {
			case step.Size != nil:
				seen.Workload.Size = *step.Size
				continue
			case step.Action == Save:
				seen.Record = &step.Record
			case step.Action == Reroute:
				memory.Rerouted(look.Routes[0], step.To)
				seen.Routes[0].Position = step.To
			default:
				now = now.Add(step.After)
				continue
			}
			if writes++; c.restores(step) {
				seen.Routes[0].Position = routing.PodsAndProxy
			}
		}
		if got := seen.Routes[0].Position; got != c.wantPosition || writes > 2+2*mostTakeOuts {
			t.Errorf("restored %s, it went to zero after %d writes, with its Service at %s", c.name, writes, got)
		}
	}
}

func TestServiceOfARoleIsHandedBackOnceItHasAPod(t *testing.T) {
	t.Parallel()
	var memory Memory
	seen := at(stored.PhaseAwake)
	seen.Record.state, seen.Routes[0].Position = Awake{HandingBack: true}, routing.PodsAndProxy
	for _, c := range []struct {
		at     time.Duration
		awaits bool
		want   string
	}{{2 * time.Minute, true, "wait 5m0s"}, {time.Minute, true, "wait 4m0s"}, {10 * time.Second, false, "wait 10s"}, {0, false, "route pods only"}} {
		seen.Routes[0].AwaitsPod = c.awaits
		memory.Fill(&seen, ago(c.at))
		if got := Next(seen, ago(c.at)).short(); got != c.want {
			t.Errorf("%s before the end the step is %q, want %q", c.at, got, c.want)
		}
	}
}
