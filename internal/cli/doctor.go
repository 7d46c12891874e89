package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/torpor/torpor/internal/cli/doctor"
)

// examination is the JSON of torpor doctor.
type examination struct {
	Findings []doctor.Finding `json:"findings"`
}

func (c *cli) doctor() *cobra.Command {
	var chosen choice
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check the install and each app, and say how to fix what is wrong", Args: cobra.NoArgs,
		Long: "Check the install, its permissions, its access to the kubelets, and each app's settings and risks.\n" +
			"It changes nothing, and fails if it finds a problem.",
		Annotations: formats(asJSON, asYAML),
		Example:     "  torpor doctor -A\n  torpor doctor -n dev -o json",
		RunE: c.run(nil, func(ctx context.Context, k *call, _ []string) error {
			found, err := doctor.Examine(ctx, k.Finder, chosen.scope(k))
			if err != nil {
				return err
			}
			var lines []string
			problems := 0
			for _, finding := range doctor.Fold(found) {
				tone := map[doctor.Level]colour{doctor.OK: green, doctor.Warning: yellow, doctor.Problem: red}[finding.Level]
				lines = append(lines, fmt.Sprintf("%s  %s: %s", k.paint(tone, fmt.Sprintf("%-7s", finding.Level)),
					finding.Subject, withLocalTimes(finding.Detail)))
				if finding.Fix != "" {
					lines = append(lines, "         fix: "+finding.Fix)
				}
				for line := range strings.Lines(finding.Setting) {
					lines = append(lines, "           "+strings.TrimSuffix(line, "\n"))
				}
			}
			for _, finding := range found {
				if finding.Level == doctor.Problem {
					problems++
				}
			}
			if err := show(k, examination{found}, strings.Join(lines, "\n")); err != nil || problems == 0 {
				return err
			}
			return fmt.Errorf("%d of %d checks found a problem", problems, len(found))
		}),
	}
	cmd.Flags().BoolVarP(&chosen.everywhere, "all-namespaces", "A", false, "check every install, and the apps of every namespace")
	return cmd
}
