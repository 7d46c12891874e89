// Command autoscaler hosts a ResourceScaler, and has it put idle apps to sleep.
package main

import (
	"os"

	"github.com/torpor/torpor/internal/cli/hostcli"
	"github.com/torpor/torpor/internal/process/command"
)

func main() { os.Exit(command.Main(hostcli.New())) }
