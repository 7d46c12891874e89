package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	human "k8s.io/apimachinery/pkg/util/duration"

	"github.com/torpor/torpor/internal/status"
)

type statusList struct {
	Items []status.App `json:"items"`
}

func (c *cli) status() *cobra.Command {
	var chosen choice
	var watch bool
	cmd := c.oneApp(&cobra.Command{
		Use: "status [APP|group/NAME]", Short: "Show each app's phase, and what happens to it next", Args: cobra.MaximumNArgs(1),
		Example: "  torpor status -A\n  torpor status group/preview --watch\n  torpor status -l team=web -o json",
		RunE: c.run(nil, func(ctx context.Context, k *call, args []string) error {
			var shown []status.App
			first := true
			look := func() error {
				apps, err := chosen.apps(ctx, k, args)
				if err != nil {
					return err
				}
				statuses := status.Describe(ctx, k.Finder, apps)
				changed := slices.DeleteFunc(slices.Clone(statuses), func(now status.App) bool {
					return slices.ContainsFunc(shown, func(old status.App) bool { return same(old, now) })
				})
				if first || len(changed) > 0 {
					err = show(k, statusList{changed}, k.paintPhases(statusTable(changed, chosen.everywhere, first, time.Now())))
				}
				shown, first = statuses, false
				return err
			}
			if watch {
				return k.Watch(ctx, chosen.scope(k), look)
			}
			return look()
		}),
	})
	chosen.addFlags(cmd)
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "go on, with a line for each change")
	return cmd
}

func same(a, b status.App) bool {
	return a.Namespace == b.Namespace && a.Name == b.Name && a.Kind == b.Kind && a.Phase == b.Phase && a.Size == b.Size
}

func ago(then, now time.Time) string {
	if then.IsZero() {
		return "-"
	}
	return human.HumanDuration(max(now.Sub(then), 0))
}

func statusTable(statuses []status.App, everywhere, header bool, now time.Time) string {
	if len(statuses) == 0 {
		return noApps
	}
	var rows [][]string
	if header {
		rows = append(rows, []string{"NAMESPACE", "APP", "PHASE  ", "SIZE", "IDLE FOR", "NEXT"})
	}
	for _, s := range statuses {
		rows = append(rows, []string{
			s.Namespace, strings.ToLower(s.Kind) + "/" + s.Name,
			fmt.Sprintf("%-7s", s.Phase), fmt.Sprintf("%-4d", s.Size), fmt.Sprintf("%-8s", ago(s.IdleSince, now)), s.Next,
		})
	}
	if !everywhere {
		for i := range rows {
			rows[i] = rows[i][1:]
		}
	}
	text := table(rows)
	for _, s := range statuses {
		for _, warning := range s.Cautions() {
			if header {
				text += fmt.Sprintf("\nWarning: %s/%s in %s: %s", strings.ToLower(s.Kind), s.Name, s.Namespace, warning)
			}
		}
	}
	return text
}

func table(rows [][]string) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // A Builder takes everything.
	return strings.TrimRight(text.String(), "\n")
}
