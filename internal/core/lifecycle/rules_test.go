package lifecycle

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/stored"
)

func TestEachRuleRefusesSleepWithItsCode(t *testing.T) {
	t.Parallel()
	for code, c := range map[keepawake.Code]struct {
		change func(*Observation)
		// overruled means that a person's request is accepted all the same.
		overruled bool
	}{
		keepawake.Restoring:       {change: func(o *Observation) { o.Enrolled = false }},
		keepawake.BadSetting:      {change: func(o *Observation) { o.Settings.Invalid = "bad" }},
		keepawake.Unsupported:     {change: func(o *Observation) { o.Workload.Unsupported = "no size" }},
		keepawake.DryRun:          {change: func(o *Observation) { o.Settings.DryRun = true }},
		keepawake.CannotRedirect:  {change: func(o *Observation) { o.CannotRedirect = "refused" }},
		keepawake.NoDLX:           {change: func(o *Observation) { o.Replicas = nil }},
		keepawake.ForeignDLX:      {change: func(o *Observation) { o.Replicas[0].Foreign = true }},
		keepawake.DLXNotListening: {change: func(o *Observation) { o.UnboundSince = ago(time.Minute) }},
		keepawake.Group:           {change: func(o *Observation) { o.Group.Job = "job/backup" }},
		keepawake.NewRelease:      {change: func(o *Observation) { o.Workload.Template = "new" }},
		keepawake.ScaledByHand:    {change: func(o *Observation) { o.Workload.Size = 0 }},
		keepawake.Ended:           {change: func(o *Observation) { o.Workload.DeletionTimestamp = &metav1.Time{} }},
		keepawake.Risk:            {func(o *Observation) { o.Risks = []risk.Risk{{Name: "udp", Acceptable: true}} }, true},
		keepawake.HeldAwake:       {func(o *Observation) { o.Settings.AwakeUntil = ago(-time.Hour) }, true},
		keepawake.ScaleConflict:   {func(o *Observation) { o.Record.ScaleConflict.Until = ago(-time.Hour) }, true},
	} {
		for _, manual := range []bool{false, true} {
			seen, want := at(stored.PhaseAwake), code
			if c.change(&seen); manual && c.overruled {
				want = ""
			}
			seen.Record.Request = SleepRequest{ID: "request", Manual: manual}
			if r := Next(seen, ago(0)).Record; r.Refusal.Reason.Code != want || r.RequestAccepted() != (want == "") {
				t.Errorf("%s, manual %t: %s", code, manual, r)
			}
		}
	}
}
