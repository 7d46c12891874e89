package lifecycle

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// pausable is at for an app with one pod and light sleep.
func pausable(phase stored.Phase) Observation {
	seen := at(phase)
	seen.Workload.UID, seen.Workload.Size, seen.Record.Size = "own", 1, 1
	seen.Settings.LightSleep.Server, seen.Settings.KeepWarm, seen.Settings.StayInPath = settings.VLLM, 2*time.Hour, true
	return seen
}

// paused has been so for an hour.
func paused() Observation { return pausable(stored.PhasePaused) }

func TestClosingEndsInAPauseOnlyIfThatWillDo(t *testing.T) {
	t.Parallel()
	const stops = "Asleep at 0 Asleep"
	for name, c := range map[string]struct {
		change func(*Observation)
		want   string
	}{
		"an idle app":                  {func(*Observation) {}, "Paused Paused"},
		"its controller need not know": {func(o *Observation) { o.Workload.Observed = false }, "Paused Paused"},
		"but every DLX pod must":       {func(o *Observation) { o.Replicas[1].Agreed = "" }, "wait 1m59s"},
		"for a place":                  {func(o *Observation) { o.Record.Request.For, o.Record.Request.ForPlace = "b", true }, "Paused Paused"},
		"for room":                     {func(o *Observation) { o.Record.Request.For = "b" }, stops},
		"torpor sleep":                 {func(o *Observation) { o.Record.Request.Manual = true }, stops},
		"no keep-warm":                 {func(o *Observation) { o.Settings.KeepWarm = 0 }, stops},
		"a pod that is not ready":      {func(o *Observation) { o.Pods = append(o.Pods, &model.Pod{}) }, stops},
	} {
		seen := pausable(stored.PhaseClosing)
		c.change(&seen)
		if got := Next(seen, ago(0)).short(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestNoPauseBeginsWithoutAHoldOnReleases(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		observed bool
		unproven stored.Unproven
		pauses   bool
	}{{true, "", true}, {false, "", true}, {true, stored.InRollout, true}, {false, stored.InRollout, false}} {
		seen := pausable(stored.PhaseClosing)
		seen.Workload.Observed, seen.Workload.Revision, seen.Record.Release.Unproven = c.observed, "7", c.unproven
		seen.Record.Release.Revision = "7"
		if r := Next(seen, ago(0)).Record; r.IsPaused() != c.pauses || c.pauses && r.Resume.Revision != "7" {
			t.Errorf("%+v: paused is %t, with the hold %+v", c, r.IsPaused(), r.Resume)
		}
	}
}

func TestPausedAppGoesToZeroOnAnySurprise(t *testing.T) {
	t.Parallel()
	if got := Next(paused(), ago(0)).short(); got != "wait 1h0m0s" {
		t.Errorf("with none, the next step is %q", got)
	}
	for because, change := range map[string]func(*Observation){
		"paused for 30m":       func(o *Observation) { o.Settings.KeepWarm = 30 * time.Minute },
		"someone asked":        func(o *Observation) { o.Record.Request = SleepRequest{ID: "r", Manual: true} },
		"gave way to b":        func(o *Observation) { o.Record.Request = SleepRequest{ID: "r", For: "b"} },
		"scaled while":         func(o *Observation) { o.Workload.Size = 2 },
		"a pod of it started":  func(o *Observation) { o.Pods[0].Restarts++ },
		"while it was paused,": func(o *Observation) { o.Pods[0].UID = "new" },
		"cannot stay paused":   func(o *Observation) { o.Settings.LightSleep = settings.LightSleep{} },
	} {
		seen := paused()
		change(&seen)
		if step := Next(seen, ago(0)); step.Size == nil || *step.Size != 0 || !strings.Contains(step.Event.Message, because) {
			t.Errorf("%s: got %q: %s", because, step.short(), step.Event.Message)
		}
	}
}

func TestCallToPodsIsRecordedOnlyOnceItHasReturned(t *testing.T) {
	t.Parallel()
	pausing, resuming := paused(), paused()
	pausing.Record.Seat.Tenure, resuming.Record.state = "", Paused{stored.WakeCause{At: ago(0), By: "a caller", ByCaller: true, Announced: true}}
	for _, c := range []struct {
		seen       Observation
		call, done string
	}{{pausing, "pause pods", "Paused"}, {resuming, "resume pods", "Drowsy Resumed"}} {
		first := Next(c.seen, ago(0))
		for outcome, want := range map[Outcome]string{
			{}:                                    c.call,
			{Key: "earlier", Returned: true}:      c.call,
			{Key: "earlier"}:                      "wait",
			{Key: first.Call.Key}:                 "wait",
			{Key: first.Call.Key, Returned: true}: c.done,
			{Key: first.Call.Key, Returned: true, Failure: "no"}: "Asleep at 0 PauseFailed",
		} {
			c.seen.LastCall = outcome
			step := Next(c.seen, ago(0))
			if !strings.HasPrefix(step.short(), want) || outcome.Failure != "" && step.Record.AwaitsStart() != first.Call.Resume {
				t.Errorf("%s with %+v: got %q, want %q", c.call, outcome, step.short(), want)
			}
		}
	}
}

// share makes a pool of some apps.
func share(places int32, all ...*Observation) {
	var pool Pool
	for i, seen := range all {
		name := string(rune('a' + i))
		seen.Workload.ObjectMeta, seen.Record.Seat.Shared = metav1.ObjectMeta{UID: types.UID(name)}, true
		seen.Settings.Places.Count, seen.Settings.PlaceTurn = places, 10*time.Second
		pool = append(pool, Rival{
			UID: seen.Workload.UID, Name: name, Record: *seen.Record, Size: seen.Workload.Size, Pods: seen.Pods, Settings: &seen.Settings,
			Busy: seen.Replicas[0].Open > 0, LastUse: seen.Replicas[0].LastUse,
		})
	}
	for _, seen := range all {
		seen.Pool = pool
	}
}

func TestPlaceGoesToTheLongestWaitFromTheAppThatMissesItLeast(t *testing.T) {
	t.Parallel()
	waits := func(since time.Duration) *Observation {
		seen := paused()
		seen.Record.state = Paused{stored.WakeCause{At: ago(since), Announced: true}}
		return &seen
	}
	holds := func(since, unused time.Duration) *Observation {
		seen := pausable(stored.PhaseDrowsy)
		if seen.Record.LastStarted, seen.Replicas[0].LastUse = ago(since), ago(unused); unused == 0 {
			seen.Replicas[0].Open = 1
		}
		return &seen
	}
	const second = time.Second
	for name, c := range map[string]struct {
		places int32
		apps   []*Observation
		// want has a letter for each: it claims, yields, ends its turn, or does nothing.
		want string
	}{
		"a free place":          {2, []*Observation{holds(second, second), waits(second), waits(2 * second)}, "y-c"},
		"nobody waits":          {1, []*Observation{holds(time.Hour, 0), new(paused())}, "--"},
		"the longest unused":    {2, []*Observation{holds(5*second, second), holds(5*second, 2*second), waits(0)}, "-y-"},
		"idle before busy":      {2, []*Observation{holds(time.Hour, 0), holds(second, second), waits(0)}, "-y-"},
		"a turn is not cut":     {1, []*Observation{holds(9*second, 0), waits(time.Minute)}, "--"},
		"the longest turn ends": {2, []*Observation{holds(10*second, 0), holds(11*second, 0), waits(0)}, "-e-"},
	} {
		share(c.places, c.apps...)
		got := ""
		for _, seen := range c.apps {
			switch r := Next(*seen, ago(0)).Record; {
			case r.Seat.Tenure == stored.Claimed:
				got += "c"
			case r.Request.EndsTurn:
				got += "e"
			case r.Request.ForPlace:
				got += "y"
			default:
				got += "-"
			}
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestManagedFieldsWaitUntilASwitchIsOver(t *testing.T) {
	t.Parallel()
	seen := paused()
	seen.Record.Since = ago(switchLasts / 4)
	if step := new(Memory).Plan(seen, NewPace(), ago(0))[0]; step.Action != Wait || step.After != switchLasts*3/4 {
		t.Errorf("during it, the step is %q", step.short())
	}
	if step := new(Memory).Plan(seen, NewPace(), ago(-switchLasts))[0]; step.Action != Disown {
		t.Errorf("after it, the step is %q", step.short())
	}
}
