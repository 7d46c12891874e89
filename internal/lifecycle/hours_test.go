package lifecycle

import (
	"testing"
	"time"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/schedule"
)

func TestHoursAreJudgedFromTheClock(t *testing.T) {
	t.Parallel()
	// The tests' now is 01:46:40 UTC.
	const now, later, over = "01:00-02:00", "02:00-03:00", "00:00-01:30"
	end := ago(-800 * time.Second)
	never := func(o *Observation) { o.Settings.IdleAfter = app.Never }
	for _, c := range []struct {
		name, hours string
		phase       app.Phase
		change      func(*Observation)
		want        string
	}{
		{"a start that was missed still happens, paced", now, app.Asleep, func(*Observation) {}, "Waking at 3, paced"},
		{"a sleeping app waits for its hours", later, app.Asleep, func(*Observation) {}, "wait 13m20s"},
		{"a person's sleep overrules these hours", now, app.Asleep, func(o *Observation) { o.Record.Waived = end }, "wait 13m20s"},
		{"but not the next", now, app.Asleep, func(o *Observation) { o.Record.Waived = end.AddDate(0, 0, -1) }, "Waking at 3, paced"},
		{"a caller is not paced", now, app.Asleep, func(o *Observation) { o.Record.Called = app.Woke{At: ago(0)} }, "Waking at 3"},
		{"nor is its group", now, app.Asleep, func(o *Observation) {
			o.Group.Peers = []Peer{{Size: 1, Record: app.Record{Phase: app.Waking, Woke: app.Woke{At: ago(0)}}}}
		}, "Waking at 3"},
		{"a group follows one member's hours, paced", "", app.Asleep, func(o *Observation) {
			o.Group.Peers = []Peer{{Size: 1, Record: app.Record{Phase: app.Waking, Woke: app.Woke{At: ago(0), Planned: true}}}}
		}, "Waking at 3, paced"},
		{"hours end a Closing", now, app.Closing, func(*Observation) {}, "Awake KeptUp"},
		{"a stopped app stays so", now, app.Stopped, func(o *Observation) { o.Workload.Size = 0 }, "wait 13m20s"},
		{"after its hours, idleness decides", over, app.Awake, func(*Observation) {}, "wait 22h13m20s"},
		{"or their end, if idleness never does", over, app.Awake, never, "Awake, wished"},
		{"which spares an app that was woken since", over, app.Awake, func(o *Observation) { never(o); o.Record.Woke = app.Woke{At: ago(time.Minute), Announced: true} }, "wait 22h13m20s"},
		{"and is tried again after use", over, app.Awake, func(o *Observation) { never(o); o.Record.Answered = ago(time.Minute) }, "wait 4m0s"},
	} {
		seen := at(c.phase)
		seen.Settings.Awake, _ = schedule.Parse(c.hours)
		c.change(&seen)
		step := Next(seen, ago(0))
		got := step.short() + map[bool]string{true: ", paced"}[step.Paced] + map[bool]string{true: ", wished"}[step.Record.Wish.ID != ""]
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
