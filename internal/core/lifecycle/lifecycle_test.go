package lifecycle

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

func ago(d time.Duration) time.Time { return time.Unix(1e9, 0).Add(-d) }

func fullyRedirected() Watch { return Watch{FullyRedirected: true} }

// at returns an app that has been at rest in a phase for an hour.
func at(phase stored.Phase) Observation {
	long := ago(time.Hour)
	seen := Observation{
		Install: "torpor", Settle: 10 * time.Second, Enrolled: true, NextClosingID: "next", ServingSince: long,
		Workload: &model.Workload{Size: 3, Observed: true, RolledOut: true},
		Settings: settings.Settings{IdleAfter: 15 * time.Minute, StartTimeout: 2 * time.Hour},
		Record:   &Record{Install: "torpor", Since: long, IdleSince: long, Size: 3},
		Pods:     []*model.Pod{{ObjectMeta: metav1.ObjectMeta{UID: "old"}, Ready: true}},
		Routes:   []Route{{Routing: routing.Slice, Position: routing.ProxyOnly, Wanted: true, Allocated: true, Bound: true, Intact: true, Current: true, Since: long}},
		Replicas: []Replica{{Name: "a", Ready: true, Heard: ago(0), Agreed: "token"}, {Name: "b", Ready: true, Heard: ago(0), Agreed: "token"}},
	}
	switch r := seen.Record; phase {
	case stored.PhaseAwake:
		r.state, seen.Routes[0].Position = Awake{}, routing.PodsOnly
	case stored.PhaseStopped:
		r.state, seen.Routes[0].Position = Stopped{}, routing.PodsOnly
	case stored.PhaseDrowsy:
		r.state = Drowsy{fullyRedirected()}
	case stored.PhasePaused:
		r.state, r.Seat.Tenure, r.PausedPods = Paused{}, stored.Vacated, asPaused(seen.Pods)
	case stored.PhaseClosing:
		r.state, r.Since, r.Request = Closing{fullyRedirected(), ago(time.Minute), "token"}, ago(time.Second), SleepRequest{ID: "request"}
	case stored.PhaseAsleep:
		r.state, r.WakeTo, seen.Workload.Size, seen.Pods, seen.Routes[0].Position = Asleep{}, 3, 0, nil, routing.PodsAndProxy
	case stored.PhaseWaking:
		r.state, seen.Pods[0].Ready, seen.Routes[0].Position = Waking{long}, false, routing.PodsAndProxy
	}
	return seen
}

func (s Step) short() string {
	switch s.Action {
	case Save:
		text := string(s.Record.ShownPhase())
		if s.Size != nil {
			text += fmt.Sprint(" at ", *s.Size)
		}
		return strings.TrimSpace(text + " " + s.Event.Reason)
	case Reroute:
		return "route " + s.To.String()
	case Forget:
		return "forget"
	case ConfirmOldPods:
		return "confirm old pods"
	case ResumeRelease:
		return "resume"
	case SetSwitch:
		return "set switch"
	case RestoreSwitch:
		return "restore switch"
	case AddPlaceholder:
		return "add placeholder"
	case DropPlaceholder:
		return "drop placeholder"
	case DropSparePlaceholder:
		return "drop spare"
	case CallPods:
		return map[bool]string{false: "pause pods", true: "resume pods"}[s.Call.Resume]
	case Wait, SaveHelper, Disown:
	}
	return "wait " + s.After.String()
}

func TestNext(t *testing.T) {
	t.Parallel()
	type change = func(*Observation)
	noDLX := func(o *Observation) { o.Replicas = nil }
	for _, c := range []struct {
		name   string
		phase  stored.Phase
		change change
		want   string
	}{
		{"an app at rest costs no write", stored.PhaseAsleep, func(*Observation) {}, "wait 0s"},
		{"enrolled at zero is Asleep", stored.PhaseAsleep, func(o *Observation) { o.Record = nil }, "Asleep"},
		{"the DLX is added only once its ports are bound", stored.PhaseDrowsy, func(o *Observation) {
			o.Record.state, o.Routes[0].Position, o.Routes[0].Bound = Drowsy{}, routing.PodsOnly, false
		}, "wait 0s"},
		{"the DLX is added first", stored.PhaseDrowsy, func(o *Observation) { o.Record.state, o.Routes[0].Position = Drowsy{}, routing.PodsOnly }, "route pods and proxy"},
		{"the pods stay until that has settled", stored.PhaseDrowsy, func(o *Observation) {
			o.Record.state, o.Routes[0].Position, o.Routes[0].ProxySince = Drowsy{}, routing.PodsAndProxy, ago(4*time.Second)
		}, "wait 6s"},
		{"Closing waits for the redirect to settle", stored.PhaseDrowsy, func(o *Observation) {
			o.Record.state, o.Record.Request.ID, o.Routes[0].Since = Settling{Watch: fullyRedirected(), Accepted: ago(0)}, "request", ago(time.Second)
		}, "wait 9s"},
		{"agreement leads to zero", stored.PhaseClosing, func(*Observation) {}, "Asleep at 0 Asleep"},
		{"an old agreement does not count", stored.PhaseClosing, func(o *Observation) { o.Replicas[1].Agreed = "old" }, "wait 1m59s"},
		{"a draining replica must agree", stored.PhaseClosing, func(o *Observation) { o.Replicas[1] = Replica{Name: "b", Draining: true, Heard: ago(0)} }, "wait 1m30s"},
		{"a silent replica that gets no callers is fenced", stored.PhaseClosing, func(o *Observation) { o.Replicas[1] = Replica{Name: "b", Heard: ago(time.Hour)} }, "Asleep at 0 Asleep"},
		{"a silent replica that gets callers never is", stored.PhaseClosing, func(o *Observation) {
			o.Record.Since, o.Replicas[1] = ago(time.Hour), Replica{Name: "b", Ready: true, Heard: ago(time.Hour)}
		}, "Drowsy KeptUp"},
		{"a broken redirect ends a Closing", stored.PhaseClosing, func(o *Observation) { o.Routes[0].Intact = false }, "Drowsy"},
		{"a bad setting ends a Closing", stored.PhaseClosing, func(o *Observation) { o.Settings.Invalid = "bad" }, "Awake KeptUp"},
		{"with no DLX a running app is handed back", stored.PhaseDrowsy, noDLX, "Awake KeptUp"},
		{"with no DLX a sleeping app stays redirected", stored.PhaseAsleep, noDLX, "wait 0s"},
		{"a ready pod ends a wake", stored.PhaseWaking, func(o *Observation) { o.Pods[0].Ready = true }, "Awake Awake"},
		{"a pod from before the sleep does not", stored.PhaseWaking, func(o *Observation) {
			o.Pods[0].Ready, o.Record.OldPods, o.Routes[0].Position = true, []types.UID{"old"}, routing.ProxyOnly
		}, "confirm old pods"},
		{"such a pod is confirmed in any phase", stored.PhaseDrowsy, func(o *Observation) { o.Record.OldPods = []types.UID{"old"} }, "confirm old pods"},
		{"a final cause fails a start", stored.PhaseWaking, func(o *Observation) { o.Pods[0].Finding = diagnose.Finding{Final: true, Detail: "no image"} }, "Waking StartFailed"},
		{"waiting for a node does not", stored.PhaseWaking, func(o *Observation) { o.Pods[0].Finding = diagnose.Finding{Detail: "no node"} }, "wait 1h0m0s"},
		{"a new release wakes", stored.PhaseAsleep, func(o *Observation) { o.Workload.Template = "new" }, "Waking at 3"},
		{"a deploy that replaces record and redirect is a wake", stored.PhaseAsleep, func(o *Observation) {
			o.Lost, o.Record, o.Workload.Size, o.Routes[0].Position = o.Record, nil, 3, routing.PodsOnly
		}, "Waking"},
		{"a dropped record leaves an app in the path", stored.PhaseDrowsy, func(o *Observation) { o.Record, o.Settings.StayInPath = nil, true }, "Drowsy"},
		{"a sticky app is redirected before it has a pod", stored.PhaseAwake, func(o *Observation) { o.HasAffinity, o.Pods = true, nil }, "Drowsy"},
		{"and need not settle then", stored.PhaseDrowsy, func(o *Observation) {
			o.HasAffinity, o.Pods, o.Record.state, o.Routes[0].Position, o.Routes[0].ProxySince = true, nil, Drowsy{}, routing.PodsAndProxy, ago(0)
		}, "route proxy only"},
		{"it is not handed back after a wake", stored.PhaseWaking, func(o *Observation) { o.HasAffinity, o.Pods[0].Ready = true, true }, "Drowsy Awake"},
		{"unless it has one pod", stored.PhaseWaking, func(o *Observation) { o.HasAffinity, o.Pods[0].Ready, o.Workload.Size = true, true, 1 }, "Awake Awake"},
		{"a wake is to at least an HPA's minimum", stored.PhaseAsleep, func(o *Observation) { o.Workload.Template, o.MinSize = "new", 5 }, "Waking at 5"},
		{"a scale-up by hand is a wake", stored.PhaseAsleep, func(o *Observation) { o.Workload.Size = 1 }, "Waking"},
		{"a scale to zero by hand stops", stored.PhaseDrowsy, func(o *Observation) { o.Workload.Size = 0 }, "Stopped Stopped"},
		{"opting out wakes to the old size", stored.PhaseAsleep, func(o *Observation) { o.Enrolled, o.Settings.WakeReplicas = false, 1 }, "Waking at 3"},
		{"and waits for a pod to hand back to", stored.PhaseAwake, func(o *Observation) {
			o.Enrolled, o.Pods, o.Routes[0].Position = false, nil, routing.ProxyOnly
		}, "Waking"},
		{"and ends with no record", stored.PhaseAwake, func(o *Observation) { o.Enrolled = false }, "forget"},
	} {
		seen := at(c.phase)
		c.change(&seen)
		if got := Next(seen, ago(0)).short(); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestRedirectThatADeployUndoesIsRepairedWithoutSettling(t *testing.T) {
	t.Parallel()
	var memory Memory
	seen := at(stored.PhaseDrowsy)
	memory.Fill(&seen, ago(time.Minute))
	seen.Record.state, seen.Routes[0].Position = Drowsy{}, routing.PodsAndProxy
	memory.Fill(&seen, ago(0))
	if got := Next(seen, ago(0)).short(); got != "route proxy only" {
		t.Errorf("the next step is %q", got)
	}
}

func TestRollbackThatDropsTheRecordWakesToTheOldSize(t *testing.T) {
	t.Parallel()
	var memory Memory
	seen := at(stored.PhaseAsleep)
	seen.Workload.Annotations = map[string]string{stored.RecordKey: seen.Record.String()}
	memory.Fill(&seen, ago(time.Minute))
	seen.Record, seen.Workload.Annotations, seen.Workload.Template = nil, nil, "from before the enrolment"
	memory.Fill(&seen, ago(0))
	if got := Next(seen, ago(0)).short(); got != "Waking at 3" {
		t.Errorf("the next step is %q", got)
	}
}

func TestMissingOrStaleEvidenceIsNeverIdle(t *testing.T) {
	t.Parallel()
	type change = func(*Observation, *Evidence)
	for name, c := range map[string]struct {
		change change
		idle   bool
	}{
		"quiet for long":         {func(*Observation, *Evidence) {}, true},
		"in path, with no count": {func(o *Observation, e *Evidence) { o.Settings.StayInPath, e.Counted = true, false }, true},
		"an operator's Service that keeps its pods": {func(o *Observation, _ *Evidence) {
			o.Routes[0].Operated, o.Routes[0].Position = true, routing.PodsAndProxy
		}, true},
		"but whose callers are not counted, even in path": {func(o *Observation, e *Evidence) {
			o.Routes[0].Operated, o.Routes[0].Position, o.Settings.StayInPath, e.Counted = true, routing.PodsAndProxy, true, false
		}, false},
		"no counters":             {func(_ *Observation, e *Evidence) { e.Counted = false }, false},
		"busy counters":           {func(_ *Observation, e *Evidence) { e.Busy = true }, false},
		"a query objects":         {func(_ *Observation, e *Evidence) { e.KeepAwake = keepawake.Query.Because("above 0") }, false},
		"a source is in doubt":    {func(_ *Observation, e *Evidence) { e.Doubt = keepawake.Traffic.Because("a burst") }, false},
		"or has not heard enough": {func(_ *Observation, e *Evidence) { e.Pending = true }, false},
		"recent use":              {func(o *Observation, _ *Evidence) { o.Replicas[1].LastUse = ago(14 * time.Minute) }, false},
		"open work":               {func(o *Observation, _ *Evidence) { o.Replicas[1].Open = 1 }, false},
		"a stale report":          {func(o *Observation, _ *Evidence) { o.Replicas[1].Heard = ago(time.Minute) }, false},
		"a new replica":           {func(o *Observation, _ *Evidence) { o.Replicas[1].Started = ago(time.Minute) }, false},
		"a way past the DLX":      {func(o *Observation, _ *Evidence) { o.Routes[0].Position = routing.PodsAndProxy }, false},
		"a start under way": {func(o *Observation, _ *Evidence) {
			o.Record.state = Drowsy{Watch{FullyRedirected: true, Rollout: ago(time.Hour)}}
		}, false},
		"a risk": {func(o *Observation, _ *Evidence) { o.Risks = []risk.Risk{{Name: "headless"}} }, false},
		"never":  {func(o *Observation, _ *Evidence) { o.Settings.IdleAfter = settings.Never }, false},
	} {
		seen, evidence := at(stored.PhaseDrowsy), Evidence{Counted: true}
		c.change(&seen, &evidence)
		if _, idle := Judge(seen, evidence, ago(0)); idle != c.idle {
			t.Errorf("%s: idle should be %t", name, c.idle)
		}
	}
}

func TestRequestDuringClosingCancelsSleep(t *testing.T) {
	t.Parallel()
	record := at(stored.PhaseClosing).Record
	for use, agrees := range map[Use]bool{{}: true, {Last: ago(time.Hour)}: true, {Held: 1}: false, {Active: 1}: false, {Last: ago(time.Second)}: false} {
		use.RequestSeen = ago(time.Minute)
		if agreed, wake := Answer(record, 3, use); (agreed == "token") != agrees || wake == agrees {
			t.Errorf("with %+v a replica agrees to %q, and wakes: %t", use, agreed, wake)
		}
	}
	if step := WakeByTraffic(*record, 3, "a request", ago(0)); step.short() != "Drowsy" || step.Record.Refusal.ID != "request" {
		t.Errorf("the wake is %s, with %+v", step.short(), step.Record.Refusal)
	}
}

func TestWakeByAClockThatIsAheadTakesNoNegativeTime(t *testing.T) {
	t.Parallel()
	seen := at(stored.PhaseWaking)
	seen.Record.Since, seen.Pods[0].Ready = ago(-4*time.Second), true
	if got := Next(seen, ago(0)).Event.Message; got != "A pod is ready after 0s" {
		t.Errorf("the Event says %q", got)
	}
}
