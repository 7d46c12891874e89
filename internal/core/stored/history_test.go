package stored

import (
	"slices"
	"testing"
	"time"
)

func TestHistoryKeepsAWeekInBoundedSpace(t *testing.T) {
	t.Parallel()
	began := time.Unix(1.9e9, 0).UTC()
	failed, night := Mark{began.Add(9 * 24 * time.Hour), FailedCrash}, Mark{began.Add(9*24*time.Hour + 2*time.Second), Sleeping}
	var h History
	flap := func(from time.Time, days time.Duration) (now time.Time) {
		for now = from; now.Before(from.Add(days * 24 * time.Hour)); now = now.Add(time.Hour) {
			h = h.With(Up, now).With(Up, now.Add(time.Second)).With(Sleeping, now.Add(10*time.Minute))
		}
		return now
	}
	flap(began, 9)
	h = h.With(failed.Condition, failed.At).With(night.Condition, night.At)
	now := flap(night.At.Add(10*time.Hour), 4)
	marks := h.Marks()
	if len(h) > 500 || now.Sub(marks[1].At) > HistorySpan+time.Hour || !slices.Contains(marks, failed) || !slices.Contains(marks, night) {
		t.Errorf("it has %d bytes: %v", len(h), marks)
	}
}

func TestHistorySurvivesDamageAndAClockThatGoesBack(t *testing.T) {
	t.Parallel()
	now := time.Unix(1.9e9, 0).UTC()
	got := History("?? ").With(Up, now).With(Sleeping, now.Add(-time.Hour)).Marks()
	if want := []Mark{{now, Up}, {now, Sleeping}}; !slices.Equal(got, want) {
		t.Error("got ", got)
	}
}
