package status

import (
	"time"

	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/stored"
)

// A Span is a time in which an app was Awake, Asleep, Stopped or Failed.
type Span struct {
	From  time.Time    `json:"from"`
	Until time.Time    `json:"until"`
	Phase stored.Phase `json:"phase"`
	// Class is that of a failed start.
	Class diagnose.Class `json:"class,omitempty"`
}

func phaseOf(condition stored.Condition) stored.Phase {
	switch {
	case condition.Failure() != "":
		return PhaseFailed
	case condition == stored.Sleeping:
		return stored.PhaseAsleep
	case condition == stored.Halted:
		return stored.PhaseStopped
	}
	return stored.PhaseAwake
}

// timeline returns the last week of a record, which may be nil.
func timeline(r *lifecycle.Record, now time.Time) []Span {
	spans := []Span{}
	if r == nil {
		return spans
	}
	marks := append(r.Savings.History.Marks(), stored.Mark{At: now})
	for i, mark := range marks[:len(marks)-1] {
		from := lifecycle.Latest(mark.At, now.Add(-stored.HistorySpan))
		if until := marks[i+1].At; !until.Before(from) {
			spans = append(spans, Span{from, until, phaseOf(mark.Condition), mark.Condition.Failure()})
		}
	}
	return spans
}
