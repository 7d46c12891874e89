// Command torpor is Torpor's CLI. Named kubectl-torpor, it is also a kubectl plugin.
package main

import (
	"os"

	"github.com/torpor/torpor/internal/cli"
	"github.com/torpor/torpor/internal/process/command"
)

func main() { os.Exit(command.Main(cli.New())) }
