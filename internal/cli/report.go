package cli

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/savings"
	"github.com/torpor/torpor/internal/process/command"
)

type reportFlags struct {
	choice
	priceFlags
	since, by string
}

func (c *cli) report() *cobra.Command {
	var f reportFlags
	cmd := c.completing(&cobra.Command{
		Use: "report [APP|group/NAME|namespace/NAME]...", Short: "Show how long apps have slept, and what that has saved",
		Long: "Show how long apps have slept since they were enrolled, and the requested resources that this has saved.\n" +
			"With --since or --by, it adds up the daily totals instead, which have the apps that are deleted too. Days are in UTC.\n" +
			"It counts the cold starts that torpor/keep-warm has avoided.\n" +
			"For an app in a dry run, the figures are estimates. -o takes csv too.",
		Example: "  torpor report -A\n  torpor report -A --since 7d --by team\n" +
			"  torpor report -A --since 3mo --by namespace --gpu-price 2.5 -o csv",
		Annotations: formats(asJSON, asYAML, asCSV),
		RunE:        c.run(nil, f.run),
	})
	f.choice.addFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.since, "since", "", "the first day: a date, or a span such as 7d or 3mo (with --by, the default is all 13 months)")
	flags.StringVar(&f.by, "by", "", "group by a label of the workload or its Namespace, or by workload, namespace, group, day or month")
	f.priceFlags.addFlags(cmd)
	return cmd
}

func (f *reportFlags) run(ctx context.Context, k *call, args []string) error {
	if err := f.check(); err != nil {
		return err
	}
	now, daily := time.Now(), f.since != "" || f.by != ""
	q := savings.Query{By: cmp.Or(strings.TrimSpace(f.by), "workload")}
	var err error
	if q.Since, err = status.ParseSince(cmp.Or(f.since, "13mo"), now); err != nil {
		return command.Usage("--since: " + err.Error())
	} else if err := q.Check(); err != nil {
		return command.Usage("--by: " + err.Error())
	}
	picked, err := f.pick(ctx, k, args)
	gone := err
	if daily && len(args) == 0 && apierrors.IsNotFound(err) {
		picked.survey = &lookup.Survey{} // The totals outlast a namespace.
	} else if gone = nil; err != nil {
		return err
	}
	apps := picked.among(picked.survey)
	archive, err := status.OpenArchive(ctx, k.Clients, picked.scope, apps)
	if err != nil {
		return err
	}
	prices, err := f.pricesOf(ctx, k, archive)
	if err != nil {
		return err
	}
	if !daily {
		savings := status.Tally(apps, prices, now)
		return cmp.Or(showReport(k, savings, savingsTable(savings, picked.scope == "")), picked.failure)
	}
	q.Namespace, q.Selector = picked.scope, picked.selector
	if len(args) > 0 {
		for _, a := range apps {
			q.Workloads = append(q.Workloads, a.ID())
		}
	}
	savings, err := archive.Daily(ctx, q, prices, now)
	if err != nil || gone != nil && len(savings.Items) == 0 {
		return cmp.Or(err, gone)
	}
	defer k.warn(savings.Notes)
	return cmp.Or(showReport(k, savings, dailyTable(savings)), picked.failure)
}

func showReport[T interface {
	status.Savings | status.DailySavings
	CSV() [][]string
}](k *call, savings T, text string) error {
	if k.output == asCSV {
		return csv.NewWriter(k.cmd.OutOrStdout()).WriteAll(savings.CSV())
	}
	return show(k, savings, text)
}

// The rest of this file lays out the tables of torpor report.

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
		lines = append(lines, line{names(item.Namespace, strings.TrimPrefix(strings.ToLower(item.Kind)+"/"+item.Name, "/")),
			item.DryRun, item.Saving})
	}
	return figures(names("NAMESPACE", "APP"), lines, s.Total, s.Currency, true) + monthText(s.Month, s.Currency)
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
	lines = append(lines, line{[]string{"TOTAL"}, false, s.Total})
	if s.Estimate != nil {
		lines = append(lines, line{[]string{"TOTAL"}, true, *s.Estimate})
	}
	return "Saved " + days + ", in UTC\n\n" + figures([]string{strings.ToUpper(s.By)}, lines, s.Total, s.Currency, false) +
		monthText(s.Month, s.Currency)
}

func monthText(month *status.Month, currency string) string {
	if month == nil {
		return ""
	}
	text := fmt.Sprintf("\n\nAt this rate, a month saves %.0f CPU h, %.0f GiB h and %.0f GPU h", month.CPUHours, month.MemoryGiBHours,
		month.GPUHours)
	if month.Money != nil {
		text += ", or " + strings.TrimSpace(money(month.Money)+" "+currency)
	}
	return text + "."
}

func figures(header []string, lines []line, total status.Saving, currency string, withStarts bool) string {
	hours := func(value float64) string { return fmt.Sprintf("%.2f", value) }
	rows := [][]string{header}
	for _, l := range lines {
		rows = append(rows, slices.Clone(l.names))
		if l.dryRun {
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
