package status

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// This file lays savings out for a spreadsheet.

// cell keeps a text from being taken for a formula.
func cell(text string) string {
	if strings.IndexAny(strings.TrimLeft(text, " "), "=+-@\t\r\n") == 0 {
		return "'" + text
	}
	return text
}

func number(value float64) string { return strconv.FormatFloat(math.Round(value*1e6)/1e6, 'f', -1, 64) }

func (s Saving) money() string {
	if s.Money == nil {
		return ""
	}
	return number(*s.Money)
}

// WithTotals returns the apps, and after them each total as an app without a kind.
func (s Savings) WithTotals() []AppSaving {
	rows := slices.Clone(s.Items)
	if s.Estimate == nil || slices.ContainsFunc(s.Items, func(item AppSaving) bool { return !item.DryRun }) {
		rows = append(rows, AppSaving{Name: "TOTAL", Saving: s.Total})
	}
	if s.Estimate != nil {
		rows = append(rows, AppSaving{Name: "TOTAL", DryRun: true, Saving: *s.Estimate})
	}
	return rows
}

// CSV returns a row for each app and each total. Programs count on the order of its columns.
func (s Savings) CSV() [][]string {
	rows := [][]string{strings.Fields("namespace kind name dryRun seconds asleepSeconds asleepShare wakes medianWakeSeconds cpuHours memoryGiBHours gpuHours money avoidedColdStarts group since until currency")}
	for _, item := range s.WithTotals() {
		var since string
		if !item.Since.IsZero() {
			since = item.Since.UTC().Format(time.DateOnly)
		}
		rows = append(rows, []string{
			cell(item.Namespace), cell(item.Kind), cell(item.Name), strconv.FormatBool(item.DryRun), number(item.Seconds), number(item.AsleepSeconds), number(item.AsleepShare),
			strconv.Itoa(item.Wakes), number(item.MedianWakeSeconds), number(item.CPUHours), number(item.MemoryGiBHours), number(item.GPUHours), item.money(),
			strconv.Itoa(item.AvoidedColdStarts), cell(item.Group), since, s.Until.UTC().Format(time.DateOnly), cell(s.Currency),
		})
	}
	return rows
}

// CSV returns a row for each day and group. It has no totals, which a sum over a column would count twice.
func (s DailySavings) CSV() [][]string {
	rows := [][]string{strings.Fields("date by group dryRun seconds asleepSeconds asleepShare wakes avoidedColdStarts cpuHours memoryGiBHours gpuHours money currency")}
	for _, day := range s.Days {
		rows = append(rows, []string{
			day.Date, cell(s.By), cell(day.Group), strconv.FormatBool(day.DryRun), number(day.Seconds), number(day.AsleepSeconds), number(day.AsleepShare),
			strconv.Itoa(day.Wakes), strconv.Itoa(day.AvoidedColdStarts), number(day.CPUHours), number(day.MemoryGiBHours), number(day.GPUHours), day.money(), cell(s.Currency),
		})
	}
	return rows
}
