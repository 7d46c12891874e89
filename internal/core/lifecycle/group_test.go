package lifecycle

import (
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/stored"
)

func judgeGroup(members []Member, now time.Time) (steps []Step, due bool) {
	verdict := JudgeGroup(members, now)
	return verdict.Steps, verdict.Sleeper != nil
}

func TestGroupIsIdleOnlyWhenAllOfItIs(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		other      stored.Phase
		change     func(*Member)
		idle, back bool
	}{
		"all quiet":           {stored.PhaseDrowsy, func(*Member) {}, true, false},
		"one was used":        {stored.PhaseDrowsy, func(m *Member) { m.Seen.Replicas[0].LastUse = ago(time.Minute) }, false, false},
		"one is at risk":      {stored.PhaseAwake, func(m *Member) { m.Seen.Risks = []risk.Risk{{Name: "headless"}} }, false, false},
		"one is busy":         {stored.PhaseDrowsy, func(m *Member) { m.Evidence.Busy = true }, false, true},
		"busy beside a Job":   {stored.PhaseDrowsy, func(m *Member) { m.Evidence.Busy, m.Seen.Group.Job = true, "job/backup" }, false, false},
		"a Job runs":          {stored.PhaseDrowsy, func(m *Member) { m.Seen.Group.Job = "job/backup" }, false, false},
		"one starts":          {stored.PhaseWaking, func(*Member) {}, false, false},
		"one has long failed": {stored.PhaseWaking, func(m *Member) { m.Seen.Record.state = StartFailed{} }, true, false},
		"one was stopped":     {stored.PhaseStopped, func(*Member) {}, true, false},
		"one is detached":     {stored.PhaseAsleep, func(m *Member) { m.Seen.Record.state = Asleep{Sleep: Sleep{DetachedFromGroup: true}} }, true, false},
	} {
		members := []Member{{at(stored.PhaseDrowsy), Evidence{Counted: true}}, {at(c.other), Evidence{Counted: true}}}
		c.change(&members[1])
		if steps, idle := judgeGroup(members, ago(0)); idle != c.idle || (steps[0].Record.Phase() == stored.PhaseAwake) != c.back {
			t.Errorf("%s: idle is %t, and the first member's step is %s", name, idle, steps[0].short())
		}
	}
}

func TestAppThatIsEnrolledAtZeroDoesNotJoinARunningGroup(t *testing.T) {
	t.Parallel()
	seen := at(stored.PhaseAsleep)
	seen.Record, seen.Group.Peers = nil, []Peer{{Name: "web", Size: 1, Record: Record{state: Awake{}}}}
	for range 3 {
		step := Next(seen, ago(0))
		if step.Size != nil {
			t.Fatal("it is scaled to ", *step.Size)
		} else if step.Action == Save {
			seen.Record = &step.Record
		}
	}
	if got := WakeByTraffic(*seen.Record, 0, "a request", ago(0)); got.short() != "Waking at 1" || got.Record.Sleep().DetachedFromGroup {
		t.Error("a caller of its own gives ", got.short())
	}
}

func TestCronJobThatItsOwnerSuspendedStaysSo(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		now   Pause
		phase stored.Phase
		want  Pause
	}{
		{Pause{}, stored.PhaseAsleep, Pause{Suspended: true, Marked: true}},
		{Pause{Marked: true}, stored.PhaseAsleep, Pause{Suspended: true, Marked: true}},
		{Pause{Suspended: true, Marked: true}, stored.PhaseWaking, Pause{Suspended: true, Marked: true}},
		{Pause{Suspended: true, Marked: true}, stored.PhaseAwake, Pause{}},
		{Pause{Suspended: true}, stored.PhaseAsleep, Pause{Suspended: true}},
		{Pause{Suspended: true}, stored.PhaseAwake, Pause{Suspended: true}},
		{Pause{Suspended: true, Marked: true, Claimed: true}, stored.PhaseAwake, Pause{Suspended: true}},
	} {
		if got := NextPause(c.now, []Peer{{Record: *at(c.phase).Record}}); got != c.want {
			t.Errorf("%+v in a group that is %s gives %+v", c.now, c.phase, got)
		}
	}
}
