package lifecycle

import (
	"testing"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/route"
)

func TestDeployIsLeftToFinishUnlessACallerWouldNotice(t *testing.T) {
	t.Parallel()
	type change = func(*Observation)
	replaceService := func(o *Observation) { o.Routes[0].Position = route.Direct }
	for name, c := range map[string]struct {
		phase       app.Phase
		change      change
		first, then string
	}{
		"a replaced Service":  {app.Drowsy, replaceService, "wait 500ms", "Drowsy"},
		"also during Closing": {app.Closing, replaceService, "wait 500ms", "Drowsy"},
		"a replaced workload": {app.Drowsy, func(o *Observation) { o.Record = nil }, "wait 500ms", "Awake"},
		"a new release":       {app.Drowsy, func(o *Observation) { o.Workload.Template = "new" }, "wait 500ms", "Awake"},
		"a merged selector":   {app.Drowsy, func(o *Observation) { o.Routes[0].Intact = false }, "Drowsy", "Drowsy"},
		"no ready pod":        {app.Drowsy, func(o *Observation) { o.Record, o.Pods = nil, nil }, "Waking", "Waking"},
		"no DLX":              {app.Drowsy, func(o *Observation) { o.Record, o.Replicas = nil, nil }, "Awake", "Awake"},
		"no replicas":         {app.Drowsy, func(o *Observation) { o.Record, o.Workload.Size = nil, 0 }, "Asleep", "Asleep"},
		"a sleeping app":      {app.Asleep, replaceService, "route joined", "route joined"},
		"no redirect":         {app.Awake, func(o *Observation) { o.Record = nil }, "Awake", "Awake"},
	} {
		var memory Memory
		seen := at(c.phase)
		c.change(&seen)
		memory.Date(&seen, ago(deployPause))
		first := Next(seen, ago(deployPause)).short()
		memory.Date(&seen, ago(0))
		if then := Next(seen, ago(0)).short(); first != c.first || then != c.then {
			t.Errorf("%s: got %q and then %q, want %q and then %q", name, first, then, c.first, c.then)
		}
	}
}

func TestRepairAfterAReplaceWaitsForNoBookkeeping(t *testing.T) {
	t.Parallel()
	seen := at(app.Drowsy)
	seen.Settings.StayInPath, seen.Lost, seen.Record = true, seen.Record, nil
	seen.Routes[0].Routing, seen.Routes[0].Position = app.Selector, route.Direct
	enrolled := Next(seen, ago(0))
	seen.Lost, seen.Record = nil, &enrolled.Record
	if first, then := enrolled.short(), Next(seen, ago(0)).short(); first != "Drowsy" || then != "route diverted" {
		t.Errorf("got %q and then %q, want one record and then the redirect", first, then)
	}
}
