package cli

import "github.com/spf13/cobra"

// versions is the JSON of torpor version.
type versions struct {
	Version string `json:"version"`
}

func (c *cli) version() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Show the version of this program", Args: cobra.NoArgs, Annotations: formats(asJSON, asYAML),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := c.output.check(cmd); err != nil {
				return err
			}
			return show(&call{cmd: cmd, output: c.output}, versions{cmd.Root().Version}, "torpor version "+cmd.Root().Version)
		},
	}
}
