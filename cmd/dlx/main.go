// Command dlx holds the connections of sleeping apps, wakes them, and forwards.
package main

import (
	"os"

	"github.com/torpor/torpor/internal/cli/dlxcli"
	"github.com/torpor/torpor/internal/process/command"
)

func main() { os.Exit(command.Main(dlxcli.New())) }
