// Command torpor is Torpor's CLI. Named kubectl-torpor, it is also a kubectl plugin.
package main

import (
	"os"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/torpor/torpor/internal/cli"
	"github.com/torpor/torpor/internal/command"
)

func main() {
	klog.SetLogger(logr.Discard()) // Every failure reaches the user as an error.
	os.Exit(command.Main(cli.New()))
}
