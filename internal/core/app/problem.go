package app

import "github.com/torpor/torpor/internal/core/keepawake"

// A Problem is the kind of thing that Torpor cannot do for an app. Most are the code of a reason.
type Problem string

// The problems that keep no app up.
const (
	NewerFormat Problem = "newer-format"
	SizeGuessed Problem = "size-guessed"
)

// Problems returns every one.
func Problems() []Problem {
	all := []Problem{NewerFormat, SizeGuessed}
	others := []keepawake.Code{keepawake.Query, keepawake.Uncounted, keepawake.NoMetric, keepawake.Overdue, keepawake.WriteRefused}
	for _, code := range append(others, keepawake.Faults()...) {
		all = append(all, Problem(code))
	}
	return all
}

// Problem returns the app's gravest, or "".
func (a *App) Problem() Problem {
	switch r := a.Record; {
	case a.Unreadable != nil:
		return NewerFormat
	case r != nil && r.Rule.IsFault():
		return Problem(r.Rule.Code)
	case a.Settings.Invalid != "":
		return Problem(keepawake.BadSetting)
	case r == nil:
	case r.Overdue != "":
		return Problem(keepawake.Overdue)
	case r.QueryFault != "":
		return Problem(keepawake.Query)
	case r.Evidence.IsBlind():
		return Problem(r.Evidence.Code)
	case !r.SizeGuessed.IsZero():
		return SizeGuessed
	}
	return ""
}
