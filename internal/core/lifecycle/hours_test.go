package lifecycle

import (
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/schedule"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// nextOrVerdict returns the controller's step. If that is a wait which the judge ends sooner, it returns the request for
// sleep, or the wait for that.
func nextOrVerdict(seen Observation) Step {
	step := Next(seen, ago(0))
	for wait := time.Duration(0); step.Action == Wait && wait < step.After; wait += time.Minute {
		if _, due := judgeGroup([]Member{{Seen: seen}}, ago(-wait)); due && wait == 0 {
			return RequestSleep(*seen.Record, SleepRequest{ID: "request"})
		} else if due {
			return Step{After: wait}
		}
	}
	return step
}

func TestHoursAreJudgedFromTheClock(t *testing.T) {
	t.Parallel()
	// The tests' now is 01:46:40 UTC.
	const now, later, over = "01:00-02:00", "02:00-03:00", "00:00-01:30"
	end := ago(-800 * time.Second)
	never := func(o *Observation) { o.Settings.IdleAfter, o.Settings.Metrics = settings.Never, []settings.Metric{{}} }
	for _, c := range []struct {
		name, hours string
		phase       stored.Phase
		change      func(*Observation)
		want        string
	}{
		{"a start that was missed still happens, paced", now, stored.PhaseAsleep, func(*Observation) {}, "Waking at 3, paced"},
		{"a sleeping app waits for its hours", later, stored.PhaseAsleep, func(*Observation) {}, "wait 13m20s"},
		{"a person's sleep overrules these hours", now, stored.PhaseAsleep, func(o *Observation) { o.Record.state = Asleep{Sleep: Sleep{SkipHoursUntil: end}} }, "wait 13m20s"},
		{"but not the next", now, stored.PhaseAsleep, func(o *Observation) { o.Record.state = Asleep{Sleep: Sleep{SkipHoursUntil: end.AddDate(0, 0, -1)}} }, "Waking at 3, paced"},
		{"a caller is not paced", now, stored.PhaseAsleep, func(o *Observation) { o.Record.state = WakeQueued{Cause: stored.WakeCause{At: ago(0)}} }, "Waking at 3"},
		{"nor is its group", now, stored.PhaseAsleep, func(o *Observation) {
			o.Group.Peers = []Peer{{Size: 1, Record: Record{state: Waking{}, LastWake: stored.WakeCause{At: ago(0)}}}}
		}, "Waking at 3"},
		{"a group follows one member's hours, paced", "", stored.PhaseAsleep, func(o *Observation) {
			o.Group.Peers = []Peer{{Size: 1, Record: Record{state: Waking{}, LastWake: stored.WakeCause{At: ago(0), Scheduled: true}}}}
		}, "Waking at 3, paced"},
		{"hours end a Closing", now, stored.PhaseClosing, func(*Observation) {}, "Awake KeptUp"},
		{"a stopped app stays so", now, stored.PhaseStopped, func(o *Observation) { o.Workload.Size = 0 }, "wait 13m20s"},
		{"after its hours, idleness decides", over, stored.PhaseAwake, func(*Observation) {}, "wait 22h13m20s"},
		{"or their end, if traffic cannot be judged", over, stored.PhaseAwake, never, "Awake, requested"},
		{"which spares an app that was woken since", over, stored.PhaseAwake, func(o *Observation) {
			never(o)
			o.Record.LastWake = stored.WakeCause{At: ago(time.Minute), Announced: true}
		}, "wait 22h13m20s"},
		{"and is tried again after use", over, stored.PhaseAwake, func(o *Observation) { never(o); o.Record.Answered = ago(time.Minute) }, "wait 4m0s"},
	} {
		seen := at(c.phase)
		seen.Settings.Awake, _ = schedule.Parse(c.hours)
		c.change(&seen)
		seen.PastHours = PastHours(seen.Settings, seen.Record, ago(0))
		step := nextOrVerdict(seen)
		got := step.short() + map[bool]string{true: ", paced"}[step.Paced] + map[bool]string{true: ", requested"}[step.Record.Request.Exists()]
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestEndOfTheHoursHeedsTheEvidenceOfTheWholeGroup(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		evidence Evidence
		lastUse  time.Duration
		want     keepawake.Code
	}{
		"nothing":         {Evidence{}, time.Minute, ""},
		"a recent caller": {Evidence{}, 10 * time.Second, ""},
		"a query":         {Evidence{KeepAwake: keepawake.Query.Because("above 0")}, time.Minute, keepawake.Query},
		"much traffic":    {Evidence{Busy: true}, time.Minute, keepawake.Busy},
		"a stream":        {Evidence{Doubt: keepawake.Traffic.Because("unexplained")}, time.Minute, keepawake.Traffic},
	} {
		for objector := range 2 {
			members := []Member{{Seen: at(stored.PhaseDrowsy)}, {Seen: at(stored.PhaseDrowsy)}}
			office := &members[1].Seen
			office.Settings.Awake, _ = schedule.Parse("00:00-01:30")
			office.Settings.IdleAfter, members[objector].Evidence = settings.Never, c.evidence
			members[objector].Seen.Replicas[0].LastUse = ago(c.lastUse)
			for i := range members {
				members[i].Seen.PastHours, members[i].Evidence.Counted = PastHours(office.Settings, office.Record, ago(0)), true
			}
			verdict := JudgeGroup(members, ago(0))
			if due := verdict.Sleeper != nil; due != (name == "nothing") || due && verdict.IdleFor != afterHoursIdle {
				t.Errorf("with %s at member %d, the verdict is %+v", name, objector, verdict)
			}
			if got := verdict.Steps[objector].Record.Evidence; got.Code != c.want {
				t.Errorf("with %s, member %d records %v", name, objector, got)
			}
		}
	}
}
