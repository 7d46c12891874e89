package stored

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/torpor/torpor/internal/core/diagnose"
)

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
