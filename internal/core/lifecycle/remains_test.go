package lifecycle

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

func recordText(phase stored.Phase) string {
	r := at(phase).Record
	r.UID, r.Savings.Wakes = "old", 7
	return r.Stored().String()
}

func withText(text string) Observation {
	seen := at(stored.PhaseAsleep)
	seen.Record, seen.Workload.UID, seen.Workload.Annotations = nil, "new", map[string]string{stored.RecordKey: text}
	return seen
}

func TestAppAtZeroKeepsWhatIsLeftOfItsRecord(t *testing.T) {
	t.Parallel()
	asleep, nothing := recordText(stored.PhaseAsleep), func(*Observation) {}
	notRedirected := func(o *Observation) { o.Routes[0].Position = routing.PodsOnly }
	for _, c := range []struct {
		name, text string
		change     func(*Observation)
		want       string
	}{
		{"restored asleep", asleep, nothing, "Asleep Adopted, 3"},
		{"restored before its Service", asleep, func(o *Observation) { o.Routes, o.Risks = nil, []risk.Risk{{Name: "any"}} }, "Asleep Adopted, 3"},
		{"restored stopped", recordText(stored.PhaseStopped), notRedirected, "Stopped Adopted, 3"},
		{"copied with pods", asleep, func(o *Observation) { notRedirected(o); o.Workload.Size = 2 }, "Awake, 2"},
		{"copied in the midst of a sleep", recordText(stored.PhaseClosing), notRedirected, "Asleep, 1"},
		{"cut short, with its Service redirected", asleep[:20], nothing, "Asleep DamagedRecord, 1 guessed"},
		{"cut short, with its Service its own", asleep[:20], notRedirected, "Stopped DamagedRecord, 1 guessed"},
		{"with a value of the wrong type", strings.Replace(asleep, `"wakeTo":3`, `"wakeTo":"3"`, 1), nothing, "Asleep DamagedRecord, 3"},
		{"removed", "", func(o *Observation) { o.Workload.Annotations, o.RedirectedForIt = nil, true }, "Asleep DamagedRecord, 1 guessed"},
		{"removed together with the opt-in", "", func(o *Observation) { o.Workload.Annotations, o.RedirectedForIt, o.Enrolled = nil, true, false }, "Stopped, 1"},
		{"cut short while the controller looks on", asleep[:20], func(o *Observation) {
			o.Lost = at(stored.PhaseAsleep).Record
			o.Lost.UID = "new"
		}, "Asleep, 3"},
	} {
		seen := withText(c.text)
		c.change(&seen)
		step := Next(seen, ago(0))
		got := fmt.Sprint(step.short(), ", ", step.Record.Size)
		if !step.Record.SizeGuessed.IsZero() {
			got += " guessed"
		}
		if got != c.want || step.Record.UID != "new" || step.Record.Savings.Wakes != 0 || step.Record.Request.Exists() {
			t.Errorf("%s: got %s, want %s: %s", c.name, got, c.want, step.Record)
		}
	}
}

func TestRestoredAppHoldsNoReleaseBackUntilItsControllerHasMadeTheLastOne(t *testing.T) {
	t.Parallel()
	seen := withText(recordText(stored.PhaseAsleep))
	seen.Workload.Revision = "1"
	for _, observed := range []bool{false, false, true} {
		seen.Workload.Observed = observed
		if step := Next(seen, ago(0)); step.Action == Save {
			seen.Record = &step.Record
		}
		if seen.Record.Resume.Exists() != observed {
			t.Fatalf("the controller has observed it: %t, and the record is %s", observed, seen.Record)
		}
	}
}

func TestRecordCutAnywhereGivesItsSizeOrAWarning(t *testing.T) {
	t.Parallel()
	text := strings.Replace(recordText(stored.PhaseAsleep), `"size":3`, `"size":12`, 1)
	for end := range len(text) {
		step := Next(withText(text[:end]), ago(0))
		size, guessed := step.Record.Size, !step.Record.SizeGuessed.IsZero()
		if known := strings.Contains(text[:end], `"size":12,`); !step.Event.Warning || guessed == known || known && size != 12 || !known && size != 1 {
			t.Fatalf("%s gives the size %d, and the Event %+v", text[:end], size, step.Event)
		}
	}
}

func TestGuessIsShownUntilTheOwnerScalesOrAWeekHasPassed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		size  int32
		age   time.Duration
		shown bool
	}{"new": {1, time.Hour, true}, "scaled": {3, time.Hour, false}, "old": {1, guessShown, false}} {
		seen := at(stored.PhaseAwake)
		seen.Workload.Size, seen.Record.Size, seen.Record.SizeGuessed = c.size, 1, ago(c.age)
		if step := Next(seen, ago(0)); (step.Action == Wait) != c.shown || !step.Record.SizeGuessed.IsZero() {
			t.Errorf("%s: %s", name, step.short())
		}
	}
}
