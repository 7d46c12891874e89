package cli

import (
	"context"
	"encoding/csv"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/torpor/torpor/internal/command"
	"github.com/torpor/torpor/internal/status"
)

const (
	barWidth      = 10
	avoidedColumn = "COLD STARTS AVOIDED"
)

func (c *cli) report() *cobra.Command {
	var chosen choice
	var prices status.Prices
	cmd := c.oneApp(&cobra.Command{
		Use: "report [APP|group/NAME]", Short: "Show how long apps have slept, and what that has saved", Args: cobra.MaximumNArgs(1),
		Long: "Show how long apps have slept since they were enrolled, and the requested resources that this has saved.\n" +
			"It counts the cold starts that torpor/keep-warm has avoided.\n" +
			"For an app in a dry run, the figures are estimates. -o takes csv too.",
		Example:     "  torpor report -A\n  torpor report -A --cpu-price 0.03 --memory-price 0.004 --gpu-price 2.5 -o csv",
		Annotations: map[string]string{takesCSV: "true"},
	})
	chosen.addFlags(cmd)
	cmd.Flags().Float64Var(&prices.CPU, "cpu-price", 0, "price of one core for an hour")
	cmd.Flags().Float64Var(&prices.Memory, "memory-price", 0, "price of one GiB for an hour")
	cmd.Flags().Float64Var(&prices.GPU, "gpu-price", 0, "price of one GPU for an hour")
	cmd.RunE = c.run(nil, func(ctx context.Context, k *call, args []string) error {
		for _, price := range []float64{prices.CPU, prices.Memory, prices.GPU} {
			if price < 0 || math.IsNaN(price) || math.IsInf(price, 0) {
				return command.Usage(fmt.Sprintf("%g is not a price: give one of 0 or more, such as 0.03", price))
			}
		}
		apps, err := chosen.apps(ctx, k, args)
		if err != nil {
			return err
		}
		given := &prices
		if !slices.ContainsFunc([]string{"cpu-price", "memory-price", "gpu-price"}, cmd.Flags().Changed) {
			given = nil
		}
		savings := status.Tally(apps, given, time.Now())
		if c.output == "csv" {
			return csv.NewWriter(cmd.OutOrStdout()).WriteAll(savingsCSV(savings))
		}
		return show(k, savings, savingsTable(savings, chosen.everywhere))
	})
	return cmd
}

// withTotals returns the apps, and after them each total as an app without a kind.
func withTotals(s status.Savings) []status.AppSaving {
	rows := slices.Clone(s.Items)
	if s.Estimate == nil || slices.ContainsFunc(s.Items, func(item status.AppSaving) bool { return !item.DryRun }) {
		rows = append(rows, status.AppSaving{Name: "TOTAL", Saving: s.Total})
	}
	if s.Estimate != nil {
		rows = append(rows, status.AppSaving{Name: "TOTAL", DryRun: true, Saving: *s.Estimate})
	}
	return rows
}

func savingsCSV(s status.Savings) [][]string {
	rows := [][]string{strings.Fields("namespace kind name dryRun seconds asleepSeconds asleepShare wakes medianWakeSeconds cpuHours memoryGiBHours gpuHours money avoidedColdStarts")}
	number := func(value float64) string { return strconv.FormatFloat(math.Round(value*1e6)/1e6, 'f', -1, 64) }
	for _, item := range withTotals(s) {
		money := ""
		if item.Money != nil {
			money = number(*item.Money)
		}
		rows = append(rows, []string{
			item.Namespace, item.Kind, item.Name, strconv.FormatBool(item.DryRun), number(item.Seconds), number(item.AsleepSeconds), number(item.AsleepShare),
			strconv.Itoa(item.Wakes), number(item.MedianWakeSeconds), number(item.CPUHours), number(item.MemoryGiBHours), number(item.GPUHours), money,
			strconv.Itoa(item.AvoidedColdStarts),
		})
	}
	return rows
}

func savingsTable(s status.Savings, everywhere bool) string {
	if len(s.Items) == 0 {
		return noApps
	}
	rows := [][]string{{"NAMESPACE", "APP", "ASLEEP", "WAKES", avoidedColumn, "MEDIAN WAKE", "CPU h", "MEMORY GiB h", "GPU h", "SAVED"}}
	for _, item := range withTotals(s) {
		name, wake, money := strings.TrimPrefix(strings.ToLower(item.Kind)+"/"+item.Name, "/"), "-", ""
		if item.DryRun {
			name += " (estimate)"
		}
		if item.MedianWakeSeconds > 0 {
			wake = fmt.Sprintf("%.1fs", item.MedianWakeSeconds)
		}
		if item.Money != nil {
			money = fmt.Sprintf("%.2f", *item.Money)
		}
		filled := int(math.Round(item.AsleepShare * barWidth))
		rows = append(rows, []string{
			item.Namespace, name, fmt.Sprintf("%s%s %3.0f%%", strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled), 100*item.AsleepShare),
			strconv.Itoa(item.Wakes), strconv.Itoa(item.AvoidedColdStarts), wake,
			fmt.Sprintf("%.2f", item.CPUHours), fmt.Sprintf("%.2f", item.MemoryGiBHours), fmt.Sprintf("%.2f", item.GPUHours), money,
		})
	}
	avoided := slices.Index(rows[0], avoidedColumn)
	for i := range rows {
		if s.Total.AvoidedColdStarts == 0 {
			rows[i] = slices.Delete(rows[i], avoided, avoided+1)
		}
		if s.Total.Money == nil {
			rows[i] = rows[i][:len(rows[i])-1]
		}
		if !everywhere {
			rows[i] = rows[i][1:]
		}
	}
	return table(rows)
}
