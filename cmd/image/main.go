// Command image is the dlx, the autoscaler or the CLI, by the name that it is run under. They share most of their code,
// so an image with one program in place of three is a third of the size.
package main

import (
	"os"
	"path/filepath"

	"github.com/torpor/torpor/internal/cli"
	"github.com/torpor/torpor/internal/cli/dlxcli"
	"github.com/torpor/torpor/internal/cli/hostcli"
	"github.com/torpor/torpor/internal/process/command"
)

func main() {
	root := cli.New
	switch filepath.Base(os.Args[0]) {
	case "dlx":
		root = dlxcli.New
	case "autoscaler":
		root = hostcli.New
	}
	os.Exit(command.Main(root()))
}
