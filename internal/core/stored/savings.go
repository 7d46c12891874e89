package stored

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/torpor/torpor/internal/core/diagnose"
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

const (
	// HistorySpan is how far back a History goes.
	HistorySpan = 7 * 24 * time.Hour
	mostMarks   = 96
)

// A History says what an app has done in the last week. Each mark is a Condition, and then in base 36 the seconds since
// the mark before it, or since 1970 for the first.
type History string

// A Condition is what an app does from a mark on. It is one capital letter, and a newer Torpor may have more of them.
type Condition string

// The conditions. The last five are starts that have failed.
const (
	Up              Condition = "U"
	Sleeping        Condition = "Z"
	Halted          Condition = "S"
	FailedImage     Condition = "I"
	FailedCrash     Condition = "C"
	FailedCapacity  Condition = "N"
	FailedForbidden Condition = "F"
	FailedTimeout   Condition = "T"
)

func failures() map[diagnose.Class]Condition {
	return map[diagnose.Class]Condition{
		diagnose.Image: FailedImage, diagnose.Crash: FailedCrash, diagnose.NoCapacity: FailedCapacity,
		diagnose.Forbidden: FailedForbidden, diagnose.Timeout: FailedTimeout,
	}
}

// Condition returns the one of an app whose start has failed so.
func (f Failure) Condition() Condition {
	if condition, known := failures()[f.Class]; known {
		return condition
	}
	return FailedTimeout
}

// Failure returns the class of a failed start, or "" for any other condition.
func (c Condition) Failure() diagnose.Class {
	for class, condition := range failures() {
		if c == condition {
			return class
		}
	}
	return ""
}

// A Mark is a change of condition.
type Mark struct {
	At        time.Time
	Condition Condition
}

var markForm = regexp.MustCompile(`[A-Z][0-9a-z]{1,7}`)

// Marks returns them oldest first. It leaves out what is damaged.
func (h History) Marks() (marks []Mark) {
	var seconds int64
	for _, text := range markForm.FindAllString(string(h), 2*mostMarks) {
		more, _ := strconv.ParseInt(text[1:], 36, 64) // Few enough digits.
		seconds += more
		marks = append(marks, Mark{time.Unix(seconds, 0).UTC(), Condition(text[:1])})
	}
	return marks
}

// With returns the history with the app in a condition from now on. When it is full, the shortest span is given to the
// one before it, and a failed start goes last.
func (h History) With(condition Condition, now time.Time) History {
	marks := h.Marks()
	if len(marks) > 0 && marks[len(marks)-1].Condition == condition {
		return h
	}
	for marks = append(marks, Mark{now, condition}); len(marks) > 1 && now.Sub(marks[1].At) > HistorySpan; {
		marks = marks[1:]
	}
	for len(marks) > mostMarks {
		worth := func(i int) time.Duration {
			if marks[i].Condition.Failure() != "" {
				return HistorySpan
			}
			return marks[i+1].At.Sub(marks[i].At)
		}
		least := 1
		for i := 2; i < len(marks)-1; i++ {
			if worth(i) < worth(least) {
				least = i
			}
		}
		marks = slices.CompactFunc(slices.Delete(marks, least, least+1), func(a, b Mark) bool { return a.Condition == b.Condition })
	}
	var text strings.Builder
	var seconds int64
	for _, mark := range marks {
		more := max(mark.At.Unix()-seconds, 0) // Clocks differ.
		seconds += more
		text.WriteString(string(mark.Condition) + strconv.FormatInt(more, 36))
	}
	return History(text.String())
}

// A SleepCause says when and why an app last went to zero. The zero value means that this is not known.
type SleepCause struct {
	At      time.Time `json:"at"`
	Because string    `json:"because"`
}
