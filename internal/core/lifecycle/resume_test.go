package lifecycle

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/companion"
	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// follow makes an observation's next step, as far as that writes the workload.
func follow(seen *Observation) Step {
	step := Next(*seen, ago(0))
	if step.Action == Save || step.Action == ResumeRelease {
		seen.Record = &step.Record
	}
	if step.Size != nil {
		seen.Workload.Size = *step.Size
	}
	return step
}

func fallenAsleep(takeover model.Takeover) Observation {
	seen := at(stored.PhaseClosing)
	seen.Workload.Revision, seen.Workload.Takeover, seen.Record.Release.Revision = "7", takeover, "7"
	follow(&seen)
	return seen
}

func TestReleaseToASleepingAppIsHeldUntilTheLastOneIsResumed(t *testing.T) {
	t.Parallel()
	seen := fallenAsleep(model.ByReplicaSets)
	seen.Pods, seen.Workload.Observed = nil, false
	held := stored.Resume{Revision: "7", Served: true}
	if seen.Workload.Template = "second"; follow(&seen).short() != "Waking at 3" || seen.Record.Resume != held {
		t.Fatalf("the release brings %s", seen.Record)
	}
	again := seen
	again.Workload = new(*seen.Workload)
	again.Workload.Template = "third"
	for _, next := range []*Observation{&again, &seen} {
		if step := follow(next); step.Action != ResumeRelease || step.From != held || step.Record.Resume.Exists() {
			t.Fatalf("with the %s release, then comes %s, with %+v", next.Workload.Template, step.short(), step.Record.Resume)
		}
	}
	new(Memory).Fill(&seen, ago(0))
	if step := follow(&seen); step.Action == Save || step.Action == Wait && !step.Quiet {
		t.Errorf("its controller is disturbed by %s", step.short())
	}
}

func TestStatefulSetGetsItsPartitionBackOnceItsLowerPodsExist(t *testing.T) {
	t.Parallel()
	seen := fallenAsleep(model.ByOrdinals)
	seen.Pods, seen.Workload.Template, seen.Workload.Partition = nil, "new", new(int32(1))
	if step := follow(&seen); step.short() != "Waking at 3" || step.Switch.Value != "2" {
		t.Fatalf("the release brings %s, with %s", step.short(), step.Switch)
	}
	seen.Workload.Partition = new(int32(2))
	for _, name := range []string{"-2", "-1", "-0"} {
		if step := follow(&seen); step.Switch.Exists() || step.Event.Warning {
			t.Fatalf("before the pod %s, the step is %s, with %s", name, step.short(), step.Switch)
		}
		seen.Pods = append(seen.Pods, &model.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Finding: diagnose.Finding{Final: name == "-2", Detail: "no image"}})
		seen.StartSeen = ago(time.Minute)
	}
	if step := follow(&seen); step.Switch.Value != "1" {
		t.Errorf("with all pods, the step is %s, with %s", step.short(), step.Switch)
	}
}

func TestWakeWaitsForAPodThatMustHaveEnded(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		takeover  model.Takeover
		graceEnds time.Duration
		ended     bool
		want      string
	}{
		"a rolling update":  {model.ByReplicaSets, 0, false, "Waking at 3"},
		"a pod that stops":  {model.Recreate, -20 * time.Second, false, "Asleep"},
		"one that has":      {model.Recreate, -20 * time.Second, true, "Waking at 3"},
		"one on no node":    {model.Recreate, lingerPatience, false, "Waking at 3"},
		"one that overruns": {model.Recreate, time.Second, false, "Asleep"},
	} {
		seen := fallenAsleep(c.takeover)
		seen.Pods[0].DeletionTimestamp, seen.Pods[0].Ended = &metav1.Time{Time: ago(c.graceEnds)}, c.ended
		got := WakeByTraffic(*seen.Record, 0, "a caller", ago(0))
		for seen.Record = &got.Record; got.Size == nil; {
			next := follow(&seen)
			if next.Action != Save {
				break
			}
			got = next
		}
		if got.short() != c.want {
			t.Errorf("%s: got %q, want %q", name, got.short(), c.want)
		}
	}
}

func TestWhatASleepWouldLoseKeepsAnAppUp(t *testing.T) {
	t.Parallel()
	losesData := []risk.Risk{{Name: risk.LosesData, Acceptable: true}}
	for name, c := range map[string]struct {
		change func(*Observation)
		want   string
	}{
		"an older release":       {func(o *Observation) { o.Workload.Unfinished, o.Record.Request.LosesData = true, true }, "Awake KeptUp"},
		"data":                   {func(o *Observation) { o.Risks = losesData }, "Awake KeptUp"},
		"data that one gives up": {func(o *Observation) { o.Risks, o.Record.Request.LosesData = losesData, true }, "Asleep at 0 Asleep"},
	} {
		seen := at(stored.PhaseClosing)
		seen.Record.Request.Manual = true
		if c.change(&seen); Next(seen, ago(0)).short() != c.want {
			t.Errorf("%s: got %q, want %q", name, Next(seen, ago(0)).short(), c.want)
		}
	}
}

func TestWorkloadIsNotWrittenWhileItsControllerTakesUpAChange(t *testing.T) {
	t.Parallel()
	operated := func(o *Observation) { o.Workload.Kind.PodLabels = "a=b" }
	for name, c := range map[string]struct {
		phase    stored.Phase
		change   func(*Observation)
		patience time.Duration
	}{
		"a release": {stored.PhaseAwake, func(o *Observation) { o.Workload.Template, o.Workload.Observed = "new", false }, answerPatience},
		"one that recreates": {stored.PhaseAwake, func(o *Observation) {
			o.Workload.Takeover, o.Record.Release.Unproven, o.Pods, o.Workload.Revision = model.Recreate, stored.InRollout, nil, "2"
		}, answerPatience},
		"an operator's release":    {stored.PhaseAwake, func(o *Observation) { operated(o); o.Workload.Template = "new" }, operatorPause},
		"a wake of its object":     {stored.PhaseWaking, func(o *Observation) { operated(o); o.Pods, o.Record.LastWake.At = nil, ago(time.Hour) }, answerPatience},
		"a stop of that by a user": {stored.PhaseAwake, func(o *Observation) { operated(o); o.Workload.Size = 0 }, answerPatience},
	} {
		var memory Memory
		seen := at(c.phase)
		c.change(&seen)
		memory.Fill(&seen, ago(c.patience))
		if first, then := Next(seen, ago(c.patience)), Next(seen, ago(0)); !first.Quiet || first.After != c.patience || then.Action != Save {
			t.Errorf("%s: got %q, and then %q", name, first.short(), then.short())
		}
	}
}

// withCopy returns an app at zero, in whose record something other than Torpor has put that of another phase.
func withCopy(is, copied stored.Phase, remembered bool) Observation {
	var memory Memory
	seen, old := at(is), at(copied).Record
	seen.Workload.Size, seen.Pods, old.Size, old.WakeTo = 0, nil, 2, 2
	if seen.Workload.Annotations = map[string]string{stored.RecordKey: seen.Record.String()}; remembered {
		memory.Fill(&seen, ago(time.Minute))
	}
	seen.Workload.Annotations = map[string]string{stored.RecordKey: old.String()}
	seen.Workload.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubectl", FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{"f:torpor/record":{}}}}`)}}
	seen.Record, _ = ReadRecord(seen.Workload.ObjectMeta)
	memory.Fill(&seen, ago(0))
	return seen
}

func TestCopyOfARecordChangesNeitherTheSizeNorAStop(t *testing.T) {
	t.Parallel()
	for _, is := range []stored.Phase{stored.PhaseAsleep, stored.PhaseStopped} {
		for _, copied := range []stored.Phase{stored.PhaseAwake, stored.PhaseClosing, stored.PhaseAsleep, stored.PhaseWaking, stored.PhaseStopped} {
			if step := Next(withCopy(is, copied, true), ago(0)); step.short() != string(is) || step.Record.Size != 3 {
				t.Errorf("%s with a copy from %s gives %s, of size %d", is, copied, step.short(), step.Record.Size)
			}
			if step := Next(withCopy(is, copied, false), ago(0)); step.short() != string(is)+" DamagedRecord" {
				t.Errorf("%s with a copy from %s, and no memory, gives %s", is, copied, step.short())
			}
		}
	}
}

func TestRecordThatIsPutBackNeedsANewAgreement(t *testing.T) {
	t.Parallel()
	seen := at(stored.PhaseClosing)
	seen.Lost, seen.Record = seen.Record, nil
	if got := Next(seen, ago(0)).short(); got != "Drowsy" {
		t.Errorf("got %q", got)
	}
}

func TestColdBackupWakesItsDatabaseOnceWhenItIsDue(t *testing.T) {
	t.Parallel()
	for due, want := range map[time.Duration]string{-time.Hour: "wait 1h0m0s", time.Second: "Waking at 3", 3 * time.Hour: "wait 0s"} {
		seen := at(stored.PhaseAsleep)
		seen.Record.LastWake = stored.WakeCause{At: ago(2 * time.Hour), Announced: true}
		seen.Companions = []*companion.Companion{{Role: companion.Schedule, Due: ago(due)}}
		if got := Next(seen, ago(0)).short(); got != want {
			t.Errorf("due %s ago: got %q, want %q", due, got, want)
		}
	}
}

func TestServiceIsNotHandedBackToPodsThatWouldFailItsCallers(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*Route){
		"it publishes a pod that starts": func(r *Route) { r.PublishesUnready = true },
		"its one pod is still to come":   func(r *Route) { r.Routing, r.AwaitsPod = routing.Selector, true },
	} {
		seen := at(stored.PhaseAwake)
		seen.Record.state, seen.Routes[0].Position, seen.ServingSince = Awake{HandingBack: true}, routing.ProxyOnly, ago(time.Minute)
		seen.Pods = append(seen.Pods, &model.Pod{ObjectMeta: metav1.ObjectMeta{UID: types.UID("new")}})
		if change(&seen.Routes[0]); !strings.HasPrefix(Next(seen, ago(0)).short(), "wait") {
			t.Errorf("%s: got %q", name, Next(seen, ago(0)).short())
		}
	}
}
