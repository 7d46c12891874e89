package savings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/stored"
)

// The groups of the rows that have no value for a query's label.
const (
	None    = "(none)"
	NotKept = "(not kept)"
)

// A Query asks for the totals of each day and group.
type Query struct {
	// Since is the midnight at which the first day begins.
	Since time.Time
	// By is a label, or one of workload, namespace, group, day and month.
	By string
	// Namespace is empty for all. Selector must not be nil.
	Namespace string
	Selector  labels.Selector
	// Workloads, unless nil, are the values of app.WorkloadLabel to keep.
	Workloads []string
}

// A Cell has the totals of one group on one day.
type Cell struct {
	Day    time.Time
	Group  string
	DryRun bool
	stored.Totals
}

// An Answer has its cells in the order of days and groups.
type Answer struct {
	Cells []Cell
	// Spread counts the days whose figures are even shares of a longer time's, and Unmatched those that were left out, since
	// they have lost a label that the query selects by.
	Spread, Unmatched int
}

// Oldest returns the first day that is kept.
func Oldest(now time.Time) time.Time { return Midnight(now).AddDate(0, -Months, 0) }

func (q Query) label() string {
	return cmp.Or(map[string]string{"workload": app.WorkloadLabel, "namespace": app.NamespaceLabel,
		"group": app.GroupLabel}[strings.ToLower(q.By)], q.By)
}

func (q Query) group(sheet stored.Sheet, row stored.Row, day time.Time) string {
	switch by := strings.ToLower(q.By); {
	case by == "day":
		return day.Format(time.DateOnly)
	case by == "month":
		return day.Format("2006-01")
	case dropped(sheet, q.label()):
		return NotKept
	}
	return cmp.Or(row.Labels[q.label()], None)
}

func (q Query) matches(row stored.Row) bool {
	return q.Selector.Matches(row.Labels) && (q.Namespace == "" || row.Labels[app.NamespaceLabel] == q.Namespace) &&
		(q.Workloads == nil || slices.Contains(q.Workloads, row.Labels[app.WorkloadLabel]))
}

func (q Query) canMatch(sheet stored.Sheet) bool {
	needs, _ := q.Selector.Requirements()
	return !slices.ContainsFunc(needs, func(need labels.Requirement) bool { return dropped(sheet, need.Key()) }) &&
		(q.Namespace == "" || !dropped(sheet, app.NamespaceLabel)) && (q.Workloads == nil || !dropped(sheet, app.WorkloadLabel))
}

// Ask answers a query from sheets.
func Ask(sheets []stored.Sheet, q Query) Answer {
	sums, spread, unmatched := map[Cell]stored.Totals{}, map[time.Time]bool{}, map[time.Time]bool{}
	for _, sheet := range sheets {
		canMatch := q.canMatch(sheet)
		for _, row := range sheet.Rows {
			if canMatch && !q.matches(row) {
				continue
			}
			first := Midnight(cmp.Or(row.From, sheet.First))
			day := slices.MaxFunc([]time.Time{first, q.Since}, time.Time.Compare).UTC()
			days := func(from time.Time) float64 { return float64(sheet.Last.Sub(from)/Day + 1) }
			for left, _ := split(row.Totals, days(day)/max(days(first), 1)); !day.After(sheet.Last); day = day.Add(Day) {
				if !canMatch {
					unmatched[day] = true
					continue
				}
				if days(first) > 1 {
					spread[day] = true
				}
				cell := Cell{Day: day, Group: q.group(sheet, row, day), DryRun: row.DryRun}
				var share stored.Totals
				share, left = split(left, 1/days(day))
				sums[cell] = Sum(sums[cell], share)
			}
		}
	}
	cells := slices.SortedFunc(maps.Keys(sums), func(a, b Cell) int {
		return cmp.Or(a.Day.Compare(b.Day), cmp.Compare(a.Group, b.Group), cmp.Compare(order(a.DryRun), order(b.DryRun)))
	})
	for i := range cells {
		cells[i].Totals = sums[cells[i]]
	}
	return Answer{cells, len(spread), len(unmatched)}
}

func order(last bool) int {
	if last {
		return 1
	}
	return 0
}

// Sum returns the sum of two totals.
func Sum(a, b stored.Totals) stored.Totals { return combine(a, b, add) }

// ByTime reports whether the query's groups are days or months.
func (q Query) ByTime() bool {
	return strings.EqualFold(q.By, "day") || strings.EqualFold(q.By, "month")
}

// Check returns an error if By cannot be a label.
func (q Query) Check() error {
	if len(content.IsLabelKey(q.By)) > 0 {
		return fmt.Errorf("%q is not a label's key: give one such as team, or workload, namespace, group, day or month", q.By)
	}
	return nil
}
