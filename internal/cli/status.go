package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	human "k8s.io/apimachinery/pkg/util/duration"

	"github.com/torpor/torpor/internal/cli/doctor"
	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/model"
)

type statusList struct {
	Items []status.App `json:"items"`
}

func (c *cli) status() *cobra.Command {
	var chosen choice
	var watch bool
	cmd := c.completing(&cobra.Command{
		Use: "status [APP|group/NAME|namespace/NAME]...", Short: "Show each app's phase, and what happens to it next",
		Example: "  torpor status -A\n  torpor status group/preview --watch\n  torpor status -l team=web -o wide",
		RunE: c.run(nil, func(ctx context.Context, k *call, args []string) error {
			picked, err := chosen.pick(ctx, k, args)
			if err != nil {
				return err
			}
			var shown map[string]status.App
			look := func(survey *lookup.Survey, _ bool) error {
				first, now := shown == nil, map[string]status.App{}
				changed := slices.DeleteFunc(status.Describe(ctx, k.Clients, survey, picked.among(survey)), func(s status.App) bool {
					now[s.Title()] = s
					return shown[s.Title()].Phase == s.Phase && shown[s.Title()].Size == s.Size
				})
				shown = now
				if !first && len(changed) == 0 {
					return nil
				}
				text := statusTable(changed, layout{picked.scope == "", k.output == asWide, first}, time.Now())
				return show(k, statusList{changed}, k.paintPhases(text), kindNames(changed)...)
			}
			if len(args) == 0 && chosen.selector == "" {
				for _, one := range picked.survey.Overlooked() {
					k.Warn(one.Workload + ": " + one.Detail)
				}
				for _, cause := range picked.survey.Broken() {
					k.Warn("the apps of one kind are left out: " + cause)
				}
			}
			if watch {
				return cmp.Or(k.Watch(ctx, picked.scope, look), picked.failure)
			}
			return cmp.Or(look(picked.survey, true), picked.failure)
		}),
	})
	chosen.addFlags(cmd)
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "go on, with a line for each change")
	return cmd
}

func kindNames(statuses []status.App) (names []string) {
	for _, s := range statuses {
		names = append(names, model.KindName(s.Kind, s.Name))
	}
	return names
}

// A layout says which parts a table has.
type layout struct{ namespaces, wide, header bool }

func ago(then, now time.Time) string {
	if then.IsZero() {
		return "-"
	}
	return human.HumanDuration(max(now.Sub(then), 0))
}

func statusTable(statuses []status.App, with layout, now time.Time) string {
	if len(statuses) == 0 {
		return noApps
	}
	var rows [][]string
	if with.header {
		rows = append(rows, []string{"NAMESPACE", "APP", "PHASE  ", "SIZE", "IDLE FOR", "GROUP", "IN PHASE", "REASON", "NEXT"})
	}
	var cautions []doctor.Finding
	for _, s := range statuses {
		rows = append(rows, []string{
			s.Namespace, model.KindName(s.Kind, s.Name), fmt.Sprintf("%-7s", s.Phase), fmt.Sprintf("%-4d", s.Size),
			fmt.Sprintf("%-8s", ago(s.IdleSince, now)),
			cmp.Or(s.Group, "-"), ago(s.Since, now), cmp.Or(string(s.Reason.Code), "-"), withLocalTimes(s.Next),
		})
		for _, caution := range s.Cautions() {
			cautions = append(cautions, doctor.Finding{Subject: s.Title(), Detail: caution})
		}
	}
	for i := range rows {
		if !with.wide {
			rows[i] = slices.Delete(rows[i], 5, 8)
		}
		if !with.namespaces {
			rows[i] = rows[i][1:]
		}
	}
	text := table(rows)
	for _, caution := range doctor.Fold(cautions) {
		if with.header {
			text += fmt.Sprintf("\nWarning: %s: %s", caution.Subject, caution.Detail)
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
