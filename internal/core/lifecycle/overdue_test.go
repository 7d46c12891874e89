package lifecycle

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// run follows the controller's saves and waits from ago(0), for a span or until done. It returns the time that has passed.
func run(seen *Observation, span time.Duration, done func() bool) (passed time.Duration) {
	var memory Memory
	for steps := 0; !done() && passed <= span && steps < 1000; steps++ {
		now := ago(-passed)
		for i := range seen.Replicas {
			seen.Replicas[i].Heard = now
		}
		memory.Fill(seen, now)
		for i := range seen.Routes {
			seen.Routes[i].Since = ago(time.Hour)
		}
		switch step := Next(*seen, now); {
		case step.Action == Save || step.Action == ResumeRelease:
			seen.Record = &step.Record
		case step.Action == Reroute:
			seen.Routes[step.Route].Position = step.To
		case step.Action == Forget:
			seen.Record = nil
		case step.After == 0:
			return span + 1
		default:
			passed += step.After
		}
	}
	return passed
}

func stopping(seen *Observation) {
	*seen = at(stored.PhaseAsleep)
	seen.Record.state, seen.Record.Since = Asleep{Sleep: Sleep{PodsRemain: true}}, ago(0)
	seen.Pods = []*model.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "c-0"}, Ready: true}}
}

func TestEachWaitSaysWhenItsDeadlineHasPassed(t *testing.T) {
	t.Parallel()
	for says, c := range map[string]struct {
		change   func(*Observation)
		deadline time.Duration
	}{
		"pod c-0 has not stopped, so nothing is saved": {stopping, stopPatience},
		"its grace period is over": {func(seen *Observation) {
			stopping(seen)
			seen.Pods[0].DeletionTimestamp = new(metav1.NewTime(ago(-time.Hour)))
		}, time.Hour + stopPatience},
		"its controller has not acted on its sleep": {func(seen *Observation) {
			stopping(seen)
			seen.Pods, seen.Workload.Observed = nil, false
		}, stopPatience},
		"waits for a GPU": {func(seen *Observation) {
			*seen = at(stored.PhaseWaking)
			seen.Record.Queue = stored.Queue{For: "a GPU", Noted: ago(0)}
		}, roomPatience},
		"waits for a turn": {func(seen *Observation) {
			*seen = at(stored.PhaseWaking)
			seen.Record.Since, seen.Record.Queue, seen.Settings.HoldTimeout = ago(0), stored.Queue{For: "a turn", Place: 1, Noted: ago(0)}, time.Minute
		}, time.Minute},
		"its wake has not begun": {func(seen *Observation) {
			*seen = at(stored.PhaseAsleep)
			seen.Record.state, seen.Settings.Order = WakeQueued{Cause: stored.WakeCause{At: ago(0), Announced: true}}, 1
			seen.Group.Peers = []Peer{{Record: *at(stored.PhaseWaking).Record, Size: 1}}
		}, stepPatience},
		"its controller has not acted on its last change": {func(seen *Observation) {
			*seen = at(stored.PhaseClosing)
			seen.Record.Since, seen.Workload.Observed = ago(0), false
		}, stepPatience + 20*time.Second},
		"nothing has asked for its sleep": {func(seen *Observation) { *seen = at(stored.PhaseDrowsy) }, 15*time.Minute + judgePatience},
	} {
		var seen Observation
		c.change(&seen)
		if took := run(&seen, 90*time.Minute, func() bool { return seen.Record.Overdue != "" }); took != c.deadline || !strings.Contains(seen.Record.Overdue, says) {
			t.Errorf("after %s it says %q, want %q after %s", took, seen.Record.Overdue, says, c.deadline)
		}
	}
}

func TestNothingIsSavedUntilThePodsAreGone(t *testing.T) {
	t.Parallel()
	var seen Observation
	stopping(&seen)
	run(&seen, time.Hour, func() bool { return false })
	if r := seen.Record; r.Overdue == "" || r.Savings.Close(ago(-time.Hour)).Seconds > 0 {
		t.Errorf("with its pod running, the record is %s", r)
	}
	if woken := WakeByTraffic(*seen.Record, 0, "a caller", ago(-time.Hour)).Record.Savings; woken.Wakes != 1 || woken.Seconds > 0 {
		t.Errorf("a wake meanwhile gives %+v", woken)
	}
	seen.Pods = nil
	run(&seen, time.Hour, func() bool { return false })
	if r := seen.Record; r.Overdue != "" || r.Savings.From.IsZero() {
		t.Errorf("with its pod gone, the record is %s", r)
	}
}

func TestLeavingNeedsNoPodToStart(t *testing.T) {
	t.Parallel()
	for class, want := range map[diagnose.Class]time.Duration{diagnose.NoCapacity: diagnosisDelay, diagnose.Timeout: leavePatience} {
		seen := at(stored.PhaseWaking)
		seen.Enrolled, seen.Leaving, seen.Workload.RolledOut = false, true, false
		seen.Pods[0].Finding = diagnose.Finding{Class: class, Detail: "it waits"}
		if took := run(&seen, time.Hour, func() bool { return seen.Record == nil }); took != want || seen.Routes[0].Position != routing.PodsOnly {
			t.Errorf("with %s, it is restored after %s, want %s", class, took, want)
		}
	}
}

func TestGroupThatOutgrowsItsRoomFailsUnlessANodeComes(t *testing.T) {
	t.Parallel()
	for _, noNode := range []bool{false, true} {
		seen := at(stored.PhaseWaking)
		seen.Record.Queue, seen.Hearsay.NoNodeComes = stored.Queue{For: "a GPU", Outgrown: true, Noted: ago(0)}, noNode
		took := run(&seen, time.Hour, func() bool { return seen.Record.StartHasFailed() })
		if failed := seen.Record.LastFailure.Class == diagnose.NoCapacity; failed != noNode || failed && took != nodePatience {
			t.Errorf("with no node coming: %t, after %s the failure is %+v", noNode, took, seen.Record.LastFailure)
		}
	}
}

func TestRefusedWakeFailsOnceAndHoldsUpNoOtherApp(t *testing.T) {
	t.Parallel()
	queued := at(stored.PhaseAsleep).Record.queueWake(stored.WakeCause{At: ago(0), By: "a caller"})
	failed := FailWake(queued, "no", ago(0)).Record
	if !failed.StartHasFailed() || (Peer{Record: failed}).yetToStart() || FailWake(failed, "no", ago(-time.Second)).Action != Wait {
		t.Errorf("the record is %s", failed)
	}
	if step := WakeByTraffic(failed, 0, "the next", ago(-time.Second)); step.Size == nil {
		t.Errorf("the next caller writes %s", step.Record)
	}
}

func TestAppStaysUpForWhatTorporCannotSeeOrAForeignDLXWouldMiss(t *testing.T) {
	t.Parallel()
	foreign := func(seen *Observation) {
		seen.Replicas, seen.Routes[0].Routing, seen.Routes[0].Port = []Replica{{Ready: true, Foreign: true}}, routing.Header, 80
	}
	woken := func(since time.Duration) func(*Observation) {
		return func(seen *Observation) {
			foreign(seen)
			seen.Record.LastWake, seen.Record.IdleSince = stored.WakeCause{At: ago(time.Hour), Announced: true}, ago(since)
		}
	}
	for name, c := range map[string]struct {
		change func(*Observation)
		want   keepawake.Code
	}{
		"a kind is broken":         {func(seen *Observation) { seen.Unread = "list it" }, keepawake.CannotRead},
		"a person overrules that":  {func(seen *Observation) { seen.Unread, seen.Record.Request.Manual = "list it", true }, ""},
		"the DLX dials another":    {func(seen *Observation) { foreign(seen); seen.ForeignPort = 8080 }, keepawake.ForeignDLX},
		"the DLX dials its port":   {func(seen *Observation) { foreign(seen); seen.ForeignPort = 80 }, ""},
		"the DLX remembers it":     {woken(time.Minute), keepawake.Woken},
		"the DLX has forgotten it": {woken(foreignMemory), ""},
	} {
		seen := at(stored.PhaseAwake)
		seen.Record.Request.ID = "request"
		c.change(&seen)
		if got := Next(seen, ago(0)).Record; got.Refusal.Reason.Code != c.want || got.RequestAccepted() != (c.want == "") {
			t.Errorf("%s: the record is %s", name, got)
		}
	}
}

func TestDryRunUsesAllThatWouldKeepAnAppUp(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(own, peer *Member){
		"":                func(_, _ *Member) {},
		"small requests":  func(own, _ *Member) { own.Evidence.Called = true },
		"those of a peer": func(_, peer *Member) { peer.Evidence.Called = true },
		"a peer's work":   func(_, peer *Member) { peer.Evidence.KeepAwake = keepawake.CPU.Because("it works") },
		"a doubt":         func(own, _ *Member) { own.Evidence.Doubt = keepawake.CPU.Because("it may work") },
		"too few counts":  func(own, _ *Member) { own.Evidence.Pending = true },
		"keep-warm":       func(own, _ *Member) { own.Seen.Settings.KeepWarm = time.Hour },
		"a rule":          func(own, _ *Member) { own.Seen.Workload.Unfinished = true },
	} {
		quiet := Evidence{Counted: true, LastUse: ago(time.Hour)}
		members := []Member{{at(stored.PhaseAwake), quiet}, {at(stored.PhaseAwake), quiet}}
		for i := range members {
			members[i].Seen.Settings.DryRun, members[i].Seen.Record.DryRun.Since = true, ago(time.Hour)
		}
		change(&members[0], &members[1])
		if steps, _ := judgeGroup(members, ago(0)); steps[0].Record.DryRun.From.IsZero() == (name == "") {
			t.Errorf("with %q, the estimate is %+v", name, steps[0].Record.DryRun)
		}
	}
}
