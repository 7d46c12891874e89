package lifecycle

import (
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

func TestSavingsAddUpASleepAndOutliveARollback(t *testing.T) {
	t.Parallel()
	var memory Memory
	seen := at(stored.PhaseClosing)
	seen.Workload.Requests = model.Requests{CPU: 0.5, Memory: 2, GPU: 1}
	stopping := Next(seen, ago(0)).Record
	seen.Record, seen.Workload.Size, seen.Pods = &stopping, 0, nil
	asleep := Next(seen, ago(0)).Record

	seen = at(stored.PhaseWaking)
	seen.Pods[0].UID, seen.Pods[0].Ready = "new", true
	seen.Record = new(WakeByTraffic(asleep, 0, "a request", ago(-2*time.Hour)).Record)
	seen.Record.LastWake.Announced = true
	seen.Record = new(Next(seen, ago(-2*time.Hour-7*time.Second)).Record)
	seen.Workload.Annotations = map[string]string{stored.RecordKey: seen.Record.String()}
	memory.Fill(&seen, ago(-3*time.Hour))

	seen.Record = nil // The rollback's copy counts as none.
	memory.Fill(&seen, ago(-3*time.Hour))
	memory.Fill(&seen, ago(-4*time.Hour))
	got := Next(seen, ago(-4*time.Hour)).Record.Savings
	if got.Seconds != 7200 || got.Wakes != 1 || got.Saved != (model.Requests{CPU: 3, Memory: 12, GPU: 6}) || got.MedianStart() != 7*time.Second || !got.From.IsZero() {
		t.Errorf("two hours at zero in place of three pods give %+v", got)
	}
}

func TestDryRunEstimatesFromTheCountersAndChangesNoSize(t *testing.T) {
	t.Parallel()
	members := []Member{{Seen: at(stored.PhaseAwake)}}
	seen := &members[0].Seen
	seen.Settings.DryRun, seen.Workload.Requests = true, model.Requests{CPU: 1}
	// It is busy in minutes 10 and 85, and has no counters from minute 130. So it would sleep at 25 and at 100.
	for minute := range 140 {
		members[0].Evidence = Evidence{Counted: minute < 130, Busy: minute == 10 || minute == 85, LastUse: members[0].Evidence.LastUse}
		if minute >= 130 {
			members[0].Evidence.Uncounted = "no kubelet"
		}
		steps, idle := judgeGroup(members, ago(-time.Duration(minute)*time.Minute))
		if idle || steps[0].Size != nil {
			t.Fatalf("in minute %d it is idle, or is resized", minute)
		}
		if steps[0].Action == Save {
			seen.Record = &steps[0].Record
		}
	}
	if got := seen.Record.DryRun; got.Seconds != 90*60 || got.Wakes != 1 || got.Saved.CPU != 4.5 || seen.Record.Phase() != stored.PhaseAwake {
		t.Errorf("it is %s, with the estimate %+v", seen.Record.Phase(), got)
	}
}

func TestDryRunCountsNoSleepWhileAnAppOfTheGroupStarts(t *testing.T) {
	t.Parallel()
	for _, starting := range []bool{false, true} {
		// A pod without an address has no counters to miss.
		quiet := Evidence{Counted: true, LastUse: ago(time.Hour)}
		members := []Member{{at(stored.PhaseAwake), quiet}, {at(stored.PhaseAwake), quiet}}
		for i := range members {
			members[i].Seen.Settings.DryRun, members[i].Seen.Record.DryRun.Since = true, ago(time.Hour)
		}
		if starting {
			members[0].Seen.Record.state = Awake{Rollout: ago(time.Hour)}
		}
		steps, _ := judgeGroup(members, ago(0))
		for i, step := range steps {
			if step.Record.DryRun.From.IsZero() != starting {
				t.Errorf("with a start under way: %t, member %d has the estimate %+v", starting, i, step.Record.DryRun)
			}
		}
	}
}
