package lifecycle

import (
	"testing"
	"time"

	"github.com/torpor/torpor/internal/app"
)

func TestGroupIsIdleOnlyWhenAllOfItIs(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		other      app.Phase
		change     func(*Member)
		idle, back bool
	}{
		"all quiet":           {app.Drowsy, func(*Member) {}, true, false},
		"one was used":        {app.Drowsy, func(m *Member) { m.Seen.Replicas[0].LastUse = ago(time.Minute) }, false, false},
		"one is at risk":      {app.Awake, func(m *Member) { m.Seen.Risks = []app.Risk{{Name: app.Headless}} }, false, false},
		"one is busy":         {app.Drowsy, func(m *Member) { m.Evidence.Busy = true }, false, true},
		"busy beside a Job":   {app.Drowsy, func(m *Member) { m.Evidence.Busy, m.Seen.Group.Job = true, "job/backup" }, false, false},
		"a Job runs":          {app.Drowsy, func(m *Member) { m.Seen.Group.Job = "job/backup" }, false, false},
		"one starts":          {app.Waking, func(*Member) {}, false, false},
		"one has long failed": {app.Waking, func(m *Member) { m.Seen.Record.Failed = true }, true, false},
		"one was stopped":     {app.Stopped, func(*Member) {}, true, false},
		"one is aside":        {app.Asleep, func(m *Member) { m.Seen.Record.Aside = true }, true, false},
	} {
		members := []Member{{at(app.Drowsy), Evidence{Counted: true}}, {at(c.other), Evidence{Counted: true}}}
		c.change(&members[1])
		if steps, idle := JudgeTogether(members, ago(0)); idle != c.idle || (steps[0].Record.Phase == app.Awake) != c.back {
			t.Errorf("%s: idle is %t, and the first member's step is %s", name, idle, steps[0].short())
		}
	}
}

func TestAppThatIsEnrolledAtZeroDoesNotJoinARunningGroup(t *testing.T) {
	t.Parallel()
	seen := at(app.Asleep)
	seen.Record, seen.Group.Peers = nil, []Peer{{Name: "web", Size: 1, Record: app.Record{Phase: app.Awake}}}
	for range 3 {
		step := Next(seen, ago(0))
		if step.Size != nil {
			t.Fatal("it is scaled to ", *step.Size)
		} else if step.Action == Save {
			seen.Record = &step.Record
		}
	}
	if got := Wake(*seen.Record, 0, "a request", ago(0)); got.short() != "Waking at 1" || got.Record.Aside {
		t.Error("a caller of its own gives ", got.short())
	}
}

func TestCronJobThatItsOwnerSuspendedStaysSo(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		now   Pause
		phase app.Phase
		want  Pause
	}{
		{Pause{}, app.Asleep, Pause{Suspended: true, Marked: true}},
		{Pause{Marked: true}, app.Asleep, Pause{Suspended: true, Marked: true}},
		{Pause{Suspended: true, Marked: true}, app.Waking, Pause{Suspended: true, Marked: true}},
		{Pause{Suspended: true, Marked: true}, app.Awake, Pause{}},
		{Pause{Suspended: true}, app.Asleep, Pause{Suspended: true}},
		{Pause{Suspended: true}, app.Awake, Pause{Suspended: true}},
		{Pause{Suspended: true, Marked: true, Claimed: true}, app.Awake, Pause{Suspended: true}},
	} {
		if got := NextPause(c.now, []Peer{{Record: app.Record{Phase: c.phase}}}); got != c.want {
			t.Errorf("%+v in a group that is %s gives %+v", c.now, c.phase, got)
		}
	}
}
