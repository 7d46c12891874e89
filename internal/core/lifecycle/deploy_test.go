package lifecycle

import (
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

func TestRunningAppIsEnrolledInOneWrite(t *testing.T) {
	t.Parallel()
	seen := at(stored.PhaseAwake)
	seen.Record, seen.Workload.Revision, seen.Workload.RolledOut, seen.Settings.Invalid = nil, "7", true, "a bad setting"
	first := Next(seen, ago(0)).Record
	seen.Record = &first
	if then := Next(seen, ago(0)); then.Action != Wait || first.Release.Revision != "7" || first.Rule.Message != "a bad setting" {
		t.Errorf("it gets the record %s, and then the step %s", first, then.short())
	}
}

func TestAppAtZeroIsEnrolledInOneWriteUnlessItsPodsMayRemain(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		change     func(*Observation)
		podsRemain bool
	}{
		"at rest":                    {func(*Observation) {}, false},
		"whose controller is behind": {func(o *Observation) { o.Workload.Observed = false }, true},
		"whose pod has yet to go":    {func(o *Observation) { o.Pods = at(stored.PhaseAwake).Pods }, true},
	} {
		seen := at(stored.PhaseAsleep)
		seen.Record, seen.Workload.Revision = nil, "7"
		test.change(&seen)
		first := Next(seen, ago(0)).Record
		seen.Record = &first
		if then := Next(seen, ago(0)); then.Action == Save || first.Sleep().PodsRemain != test.podsRemain {
			t.Errorf("one %s gets the record %s, and then the step %s", name, first, then.short())
		}
	}
}

func TestDeployIsLeftToFinishUnlessACallerWouldNotice(t *testing.T) {
	t.Parallel()
	type change = func(*Observation)
	replaceService := func(o *Observation) { o.Routes[0].Position = routing.PodsOnly }
	for name, c := range map[string]struct {
		phase       stored.Phase
		change      change
		first, then string
	}{
		"a replaced Service":  {stored.PhaseDrowsy, replaceService, "wait 500ms", "Drowsy"},
		"also during Closing": {stored.PhaseClosing, replaceService, "wait 500ms", "Drowsy"},
		"a replaced workload": {stored.PhaseDrowsy, func(o *Observation) { o.Record = nil }, "wait 500ms", "Awake"},
		"a new release":       {stored.PhaseDrowsy, func(o *Observation) { o.Workload.Template = "new" }, "wait 500ms", "Awake"},
		"a merged selector":   {stored.PhaseDrowsy, func(o *Observation) { o.Routes[0].Intact = false }, "Drowsy", "Drowsy"},
		"no ready pod":        {stored.PhaseDrowsy, func(o *Observation) { o.Record, o.Pods = nil, nil }, "Waking", "Waking"},
		"no DLX":              {stored.PhaseDrowsy, func(o *Observation) { o.Record, o.Replicas = nil, nil }, "Awake", "Awake"},
		"no replicas":         {stored.PhaseDrowsy, func(o *Observation) { o.Record, o.Workload.Size = nil, 0 }, "Asleep", "Asleep"},
		"a sleeping app":      {stored.PhaseAsleep, replaceService, "route pods and proxy", "route pods and proxy"},
		"no redirect":         {stored.PhaseAwake, func(o *Observation) { o.Record = nil }, "Awake", "Awake"},
	} {
		var memory Memory
		seen := at(c.phase)
		c.change(&seen)
		memory.Fill(&seen, ago(deployPause))
		first := Next(seen, ago(deployPause)).short()
		memory.Fill(&seen, ago(0))
		if then := Next(seen, ago(0)).short(); first != c.first || then != c.then {
			t.Errorf("%s: got %q and then %q, want %q and then %q", name, first, then, c.first, c.then)
		}
	}
}

func TestRepairAfterAReplaceWaitsForNoBookkeeping(t *testing.T) {
	t.Parallel()
	seen := at(stored.PhaseDrowsy)
	seen.Settings.StayInPath, seen.Lost, seen.Record = true, seen.Record, nil
	seen.Routes[0].Routing, seen.Routes[0].Position = routing.Selector, routing.PodsOnly
	enrolled := Next(seen, ago(0))
	seen.Lost, seen.Record = nil, &enrolled.Record
	if first, then := enrolled.short(), Next(seen, ago(0)).short(); first != "Drowsy" || then != "route proxy only" {
		t.Errorf("got %q and then %q, want one record and then the redirect", first, then)
	}
}

func TestIdleTimeOutlastsOnlyABriefGapInTheRedirect(t *testing.T) {
	t.Parallel()
	for gap, idle := range map[time.Duration]bool{time.Second: true, time.Minute: false} {
		seen, repaired := at(stored.PhaseDrowsy), ago(time.Minute)
		seen.Routes[0].Position = routing.PodsAndProxy
		seen.Record = new(Next(seen, repaired.Add(-gap)).Record)
		seen.Routes[0].Position = routing.ProxyOnly
		seen.Record = new(Next(seen, repaired).Record)
		_, atOnce := Judge(seen, Evidence{Counted: true}, repaired.Add(time.Second))
		if _, later := Judge(seen, Evidence{Counted: true}, ago(0)); atOnce || later != idle {
			t.Errorf("after a gap of %s, it is idle at once: %t, and a minute later: %t", gap, atOnce, later)
		}
	}
}

func TestOnlyAPromptScaleUpThatBringsNothingNewUndoesASleep(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		after      time.Duration
		redeployed bool
		want       string
	}{
		"self-healing": {5 * time.Second, false, "Waking BackingOff"}, "a commit": {5 * time.Second, true, "Waking"}, "a later sync": {3 * time.Minute, false, "Waking"},
	} {
		seen := at(stored.PhaseAsleep)
		seen.Workload.Size, seen.Record.Since, seen.Record.ScaleConflict.Undone, seen.Redeployed = 3, ago(c.after), 2, c.redeployed
		if got := Next(seen, ago(0)).short(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
