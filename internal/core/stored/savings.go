package stored

import (
	"math"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/model"
)

// keptStarts is how many of the last starts are remembered.
const keptStarts = 9

// Savings add up an app's sleeps. They are a part of the record, so they change with the phase and cost no write.
type Savings struct {
	// Entries counts their changes, which tells them from older ones that a rollback brings back.
	Entries int `json:"entries,omitempty"`
	// Since is when the counting began.
	Since time.Time `json:"since,omitzero"`
	// Seconds and Saved are of the sleeps that have ended. Saved is what the pods would have requested, times hours.
	Seconds float64        `json:"seconds,omitempty"`
	Saved   model.Requests `json:"saved,omitzero"`
	Wakes   int            `json:"wakes,omitempty"`
	// Avoided counts the times that a caller has found the app warm.
	Avoided int `json:"avoided,omitempty"`
	// From is the beginning of the present sleep, or zero, and Saving is what all pods requested before it.
	From   time.Time      `json:"from,omitzero"`
	Saving model.Requests `json:"saving,omitzero"`
	// Starts are the milliseconds from the first caller to a ready pod, the newest last.
	Starts []int64 `json:"starts,omitempty"`
	// History is kept here, so that a rollback does not set it back either.
	History History `json:"history,omitempty"`
}

func (s Savings) isSound() bool {
	// No cluster reaches this, and the sum over any number of apps stays finite.
	const most = 1e100
	sums := []float64{s.Seconds, s.Saved.CPU, s.Saved.Memory, s.Saved.GPU, s.Saving.CPU, s.Saving.Memory, s.Saving.GPU}
	return !slices.ContainsFunc(sums, func(sum float64) bool { return math.Abs(sum) > most })
}

// Mark returns the savings with the app in a condition from now on.
func (s Savings) Mark(condition Condition, now time.Time) Savings {
	if history := s.History.With(condition, now); history != s.History {
		s.Entries, s.History = s.Entries+1, history
	}
	return s
}

// Open returns the savings with a sleep begun.
func (s Savings) Open(now time.Time, saving model.Requests) Savings {
	s = s.Close(now)
	s.Entries, s.From, s.Saving = s.Entries+1, now, saving
	return s
}

// Close returns the savings with the present sleep, if any, added up until now.
func (s Savings) Close(now time.Time) Savings {
	if s.From.IsZero() {
		return s
	}
	slept := max(now.Sub(s.From), 0)
	s.Entries, s.Seconds, s.Saved = s.Entries+1, s.Seconds+slept.Seconds(), s.Saved.Plus(s.Saving.Times(slept.Hours()))
	s.From, s.Saving = time.Time{}, model.Requests{}
	return s
}

// Wake is Close, and counts a wake if there was a sleep to end.
func (s Savings) Wake(now time.Time) Savings {
	if !s.From.IsZero() {
		s.Wakes++
	}
	return s.Close(now)
}

// Avoid returns the savings with one more cold start avoided.
func (s Savings) Avoid() Savings {
	s.Entries, s.Avoided = s.Entries+1, s.Avoided+1
	return s
}

// Started returns the savings with one more start.
func (s Savings) Started(took time.Duration) Savings {
	s.Entries, s.Starts = s.Entries+1, slices.Concat(s.Starts[max(len(s.Starts)+1-keptStarts, 0):], []int64{max(took.Milliseconds(), 0)})
	return s
}

// LastStart returns how long the last start took. There must have been one.
func (s Savings) LastStart() time.Duration {
	return time.Duration(s.Starts[len(s.Starts)-1]) * time.Millisecond
}

// MedianStart returns the median of the last starts, or 0 if there was none.
func (s Savings) MedianStart() time.Duration {
	if len(s.Starts) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(s.Starts))
	return time.Duration(sorted[len(sorted)/2]+sorted[(len(sorted)-1)/2]) * time.Millisecond / 2
}
