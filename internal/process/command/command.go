// Package command runs a cobra command the way that all of Torpor's programs do: one line for an error, and an exit
// status of 0 for done, 1 for failed and 2 for wrong usage.
package command

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"path"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/torpor/torpor/internal/core/fault"
)

const (
	// gcPercent is under Go's default, because most of a large heap is a copy of the cluster that seldom changes.
	gcPercent = 15
	// ballast keeps a small heap from being collected all the time at that rate. It is never touched, so it takes no memory.
	ballast = 32 << 20
)

type usageError struct{ error }

// Usage returns an error that stands for wrong usage.
func Usage(message string) error { return usageError{errors.New(message)} }

// An Exit ends a command with this status and no message, as when a program that it has run has said all.
type Exit int

func (e Exit) Error() string { return "exit status " + strconv.Itoa(int(e)) }

// Main runs root with the process's arguments, and returns the exit status. The first SIGINT or SIGTERM ends the
// command's context, and a second one the process.
func Main(root *cobra.Command) int {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
		defer runtime.KeepAlive(make([]byte, ballast))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	return Run(ctx, root)
}

// Run runs root, and returns the exit status.
func Run(ctx context.Context, root *cobra.Command) int {
	began := false
	root.Version, root.SilenceErrors, root.SilenceUsage = fullVersion(), true, true
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmp.Or(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		began = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	var exit Exit
	switch {
	case err == nil:
		return 0
	case errors.As(err, &exit):
		return int(exit)
	case !began || errors.As(err, new(usageError)):
		root.PrintErrf("%s: %s; see %s --help\n", root.Name(), fault.Text(err.Error()), cmd.CommandPath())
		return 2
	}
	root.PrintErrf("%s: %s\n", root.Name(), fault.Joined(err.Error()))
	return 1
}

// LimitMemory has Go collect garbage before a container's limit is reached. The program's own pages and the kernel's
// buffers need the rest. A limit of zero, or a lower GOMEMLIMIT, changes nothing.
func LimitMemory(bytes int64) {
	if bytes > 0 {
		debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), bytes/10*7))
	}
}

// version is set by the linker.
var version = "dev"

// standInsDir is where make lays out the stand-ins of modules that cannot be downloaded.
const standInsDir = ".standins"

// fullVersion is the version, and the modules that the program has stand-ins for.
func fullVersion() string {
	var replaced []string
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Replace != nil && path.Dir(module.Replace.Path) == standInsDir {
				replaced = append(replaced, strings.TrimPrefix(module.Path, "github.com/"))
			}
		}
	}
	if len(replaced) == 0 {
		return version
	}
	return version + ", with stand-ins for " + strings.Join(replaced, ", ")
}
