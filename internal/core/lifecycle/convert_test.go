package lifecycle

import (
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/stored"
)

// anyFlags yields a stored record with each mix of the keys that make up a state.
func anyFlags(yield func(stored.Record) bool) {
	keys := []func(*stored.Record){
		func(s *stored.Record) { s.StartFailed = true },
		func(s *stored.Record) { s.RetryWanted = true },
		func(s *stored.Record) { s.ClosingID = "closing" },
		func(s *stored.Record) { s.StepBackID, s.Queue.Behind, s.SleepRequest.EndsTurn = "step", true, true },
		func(s *stored.Record) { s.SleepRequest.ID = "request" },
		func(s *stored.Record) { s.SleepRequest.Accepted = ago(time.Second) },
		func(s *stored.Record) { s.QueuedWake.At = ago(time.Second) },
		func(s *stored.Record) { s.StartBegan = ago(time.Second) },
		func(s *stored.Record) { s.Redirected = true },
		func(s *stored.Record) { s.FullyRedirected = true },
		func(s *stored.Record) {
			s.Manual, s.PodsRemain, s.HasDependencies, s.DetachedFromGroup, s.SkipHoursUntil = true, true, true, true, ago(0)
		},
	}
	for _, phase := range []stored.Phase{stored.PhaseAwake, stored.PhaseDrowsy, stored.PhaseClosing, stored.PhaseAsleep, stored.PhaseWaking, stored.PhaseStopped} {
		for mix := range 1 << len(keys) {
			s := stored.Record{Install: "torpor", Phase: phase, Since: ago(time.Minute), Size: 3}
			for i, set := range keys {
				if mix&(1<<i) != 0 {
					set(&s)
				}
			}
			if !yield(s) {
				return
			}
		}
	}
}

func TestAnyMixOfFlagsIsReadAsALegalState(t *testing.T) {
	t.Parallel()
	states := map[string]bool{}
	paused := Record{state: Paused{Wake: stored.WakeCause{At: ago(0)}}, Since: ago(time.Minute)}
	if s := paused.Stored(); reflect.DeepEqual(FromStored(s), paused) {
		states[fmt.Sprintf("%T", paused.State())] = true
		s.ClosingID, s.SleepRequest.ID = "any", "any"
		if !FromStored(s).EndsTurn() {
			t.Error("a Torpor that knows no light sleep would not hold the callers of ", s)
		}
	}
	for given := range anyFlags {
		r := FromStored(given)
		states[fmt.Sprintf("%T", r.State())] = true
		s, asleep := r.Stored(), r.Phase() == stored.PhaseAsleep
		for fault, found := range map[string]bool{
			"another state once it is stored":    !reflect.DeepEqual(FromStored(s), r),
			"another phase":                      s.Phase != given.Phase && given.Phase != stored.PhaseClosing,
			"a retry without a failure":          s.RetryWanted && !s.StartFailed,
			"a queued wake outside Asleep":       s.QueuedWake.Exists() && (!asleep || s.RetryWanted),
			"the flags of a sleep outside it":    !asleep && (s.Manual || s.PodsRemain || s.HasDependencies || s.DetachedFromGroup),
			"an ID and a Closing that are apart": (s.ClosingID != "") != (s.Phase == stored.PhaseClosing),
			"a Closing that nobody asked for":    s.Phase == stored.PhaseClosing && !s.StartFailed && s.SleepRequest.Accepted.IsZero(),
			"an acceptance without a request":    !s.SleepRequest.Accepted.IsZero() && s.SleepRequest.ID == "",
		} {
			if found {
				t.Fatalf("%s gives %s: %s", given, fault, s)
			}
		}
	}
	if files, err := filepath.Glob("state_*.go"); err != nil || len(files) != len(states) {
		t.Errorf("the states %v do not have one each of the files %v: %v", slices.Sorted(maps.Keys(states)), files, err)
	}
}

func TestNoRecordLeadsToZeroWithoutAnAgreement(t *testing.T) {
	t.Parallel()
	for given := range anyFlags {
		seen := at(stored.PhaseClosing)
		seen.Record, seen.Replicas[0].Agreed, seen.Replicas[1].Agreed = new(FromStored(given)), "", ""
		if step := Next(seen, ago(0)); step.Size != nil && *step.Size == 0 {
			t.Fatal(given)
		}
	}
}

func TestReasonThatIsStoredWithoutACodeGetsOne(t *testing.T) {
	t.Parallel()
	erase := func(r Record) *Record {
		s := r.Stored()
		s.RuleCode, s.EvidenceCode, s.Refusal.Code = "", "", ""
		return new(FromStored(s))
	}
	seen := at(stored.PhaseAwake)
	seen.Settings.Invalid = "bad"
	seen.Record = erase(Next(seen, ago(0)).Record)
	if lost, again := seen.Record.Rule, Next(seen, ago(0)).Record.Rule; lost != keepawake.Other.Because("bad") || again != keepawake.BadSetting.Because("bad") {
		t.Errorf("the rule is read as %v, and then written as %v", lost, again)
	}
}
