package cli

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/core/fault"
)

// This file lays out the tables of torpor report.

const barWidth = 10

// A line is one row of savings, with the cells that name it.
type line struct {
	names  []string
	dryRun bool
	status.Saving
}

func savingsTable(s status.Savings, everywhere bool) string {
	if len(s.Items) == 0 {
		return noApps
	}
	names := func(namespace, name string) []string {
		if everywhere {
			return []string{namespace, name}
		}
		return []string{name}
	}
	var lines []line
	for _, item := range s.WithTotals() {
		lines = append(lines, line{names(item.Namespace, strings.TrimPrefix(strings.ToLower(item.Kind)+"/"+item.Name, "/")), item.DryRun, item.Saving})
	}
	return figures(names("NAMESPACE", "APP"), lines, s.Total, s.Currency, true)
}

func dailyTable(s status.DailySavings) string {
	days := "from " + s.Since + " to " + s.Until
	if len(s.Items) == 0 {
		return "Nothing was saved here " + days + "."
	}
	var lines []line
	for _, item := range s.Items {
		lines = append(lines, line{[]string{fault.Text(item.Group)}, item.DryRun, item.Saving})
	}
	if lines = append(lines, line{[]string{"TOTAL"}, false, s.Total}); s.Estimate != nil {
		lines = append(lines, line{[]string{"TOTAL"}, true, *s.Estimate})
	}
	return "Saved " + days + ", in UTC\n\n" + figures([]string{strings.ToUpper(s.By)}, lines, s.Total, s.Currency, false)
}

func figures(header []string, lines []line, total status.Saving, currency string, withStarts bool) string {
	hours := func(value float64) string { return fmt.Sprintf("%.2f", value) }
	rows := [][]string{header}
	for _, l := range lines {
		if rows = append(rows, slices.Clone(l.names)); l.dryRun {
			rows[len(rows)-1][len(header)-1] += " (estimate)"
		}
	}
	for _, column := range []struct {
		title string
		shown bool
		cell  func(line) string
	}{
		{"ASLEEP", true, func(l line) string {
			filled := min(max(int(math.Round(l.AsleepShare*barWidth)), 0), barWidth)
			return fmt.Sprintf("%s%s %3.0f%%", strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled), 100*l.AsleepShare)
		}},
		{"WAKES", true, func(l line) string { return strconv.Itoa(l.Wakes) }},
		{"COLD STARTS AVOIDED", total.AvoidedColdStarts > 0, func(l line) string { return strconv.Itoa(l.AvoidedColdStarts) }},
		{"MEDIAN WAKE", withStarts, func(l line) string {
			if l.MedianWakeSeconds == 0 {
				return "-"
			}
			return fmt.Sprintf("%.1fs", l.MedianWakeSeconds)
		}},
		{"CPU h", true, func(l line) string { return hours(l.CPUHours) }},
		{"MEMORY GiB h", true, func(l line) string { return hours(l.MemoryGiBHours) }},
		{"GPU h", true, func(l line) string { return hours(l.GPUHours) }},
		{strings.TrimSpace("SAVED " + currency), total.Money != nil, func(l line) string { return fmt.Sprintf("%.2f", *l.Money) }},
	} {
		if column.shown {
			rows[0] = append(rows[0], column.title)
			for i, l := range lines {
				rows[i+1] = append(rows[i+1], column.cell(l))
			}
		}
	}
	if slices.ContainsFunc(lines, func(l line) bool { return l.dryRun }) {
		return table(rows) + "\n\nAn estimate can be too high: " + status.DryRunLimit + "."
	}
	return table(rows)
}
