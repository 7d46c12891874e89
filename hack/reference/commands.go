package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/torpor/torpor/internal/cli"
	"github.com/torpor/torpor/internal/cli/dlxcli"
	"github.com/torpor/torpor/internal/cli/hostcli"
)

// commands has a row for each of the CLI's commands, and one for each flag of the two programs.
func commands() string {
	text := header("Command", "Does", "Flags")
	for _, cmd := range cli.New().Commands() {
		var flags []string
		cmd.LocalNonPersistentFlags().VisitAll(func(f *pflag.Flag) {
			if !strings.HasPrefix(f.Usage, "take ") { // The page has those that choose apps once, above the table.
				flags = append(flags, code("--"+f.Name))
			}
		})
		text += row(code(cmd.Name()), cmd.Short, strings.Join(flags, " "))
	}
	for _, program := range []*cobra.Command{dlxcli.New(), hostcli.New()} {
		text += fmt.Sprintf("\n## %s\n\nThe chart passes on `%s.extraArgs`.\n\n", code(program.Name()), program.Name())
		text += header("Flag", "Meaning")
		program.Flags().VisitAll(func(f *pflag.Flag) {
			name := "--" + f.Name
			if !slices.Contains([]string{"", "0", "0s", "false"}, f.DefValue) {
				name += "=" + f.DefValue
			}
			text += row(code(name), strings.ReplaceAll(f.Usage, "*", `\*`))
		})
	}
	return text
}
