package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/torpor/torpor/internal/process/command"
)

// released is the JSON of torpor release.
type released struct {
	// Installs are the namespaces of the installs that now enrol nothing.
	Installs []string `json:"installs"`
}

func (c *cli) release() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use: "release --all", Short: "Wake and restore every app, even with Torpor's pods gone", Args: cobra.NoArgs,
		Long: "Wake every app, five a second, and undo all that Torpor has changed. This works even when Torpor's pods are gone.\n" +
			"With -n, it covers only the install in that namespace. An install then enrols nothing until its autoscaler restarts.",
		Annotations: formats(asJSON, asYAML),
		Example:     "  torpor release --all\n  torpor release --all -n torpor-system",
	}
	cmd.Flags().BoolVar(&all, "all", false, "confirm that every app is meant")
	cmd.RunE = c.run(timeoutFlag(cmd, 10*time.Minute), func(ctx context.Context, k *call, _ []string) error {
		if !all {
			return command.Usage("give --all, or restore one app with torpor disable")
		}
		homes, err := k.RestoreAll(ctx, *c.kube.Namespace)
		if err != nil {
			return err
		}
		text := "Every app is restored."
		for _, home := range homes {
			text += fmt.Sprintf("\nThe install in %s enrols nothing until its autoscaler restarts.", home)
		}
		return show(k, released{append([]string{}, homes...)}, text)
	})
	return cmd
}
