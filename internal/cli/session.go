package cli

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/process/command"
)

// This file has the commands that wake an app for one of kubectl's.

func (c *cli) exec() *cobra.Command {
	cmd := &cobra.Command{
		Use: "exec APP -- COMMAND [ARG]...", Short: "Wake an app, and keep it up while a command runs in one of its pods",
		Long: "Wake an app, and keep it up while a command runs in one of its pods. " +
			"It runs kubectl exec, and ends with that one's status.",
		Example: "  torpor exec db -it -- psql\n  torpor exec shop -c web -- env",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return command.Usage("give an app, then --, and then the command")
			}
			return nil
		},
	}
	cmd.Flags().StringP("container", "c", "", "the container to run it in")
	cmd.Flags().BoolP("stdin", "i", false, "pass the input on")
	cmd.Flags().BoolP("tty", "t", false, "give it a terminal")
	return c.throughKubectl(cmd)
}

func (c *cli) logs() *cobra.Command {
	cmd := &cobra.Command{
		Use: "logs APP", Short: "Wake an app, and keep it up while the log of one of its pods is followed",
		Long:    "Wake an app, and keep it up while the log of one of its pods is followed. It runs kubectl logs.",
		Example: "  torpor logs shop\n  torpor logs shop -c web --tail 100 --follow=false",
		Args:    cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.StringP("container", "c", "", "the container whose log to show")
	flags.BoolP("follow", "f", true, "go on showing new lines")
	flags.Int("tail", -1, "how many of the last lines to show first, or -1 for all")
	flags.Bool("timestamps", false, "show the time of each line")
	return c.throughKubectl(cmd, "--follow")
}

func (c *cli) portForward() *cobra.Command {
	cmd := &cobra.Command{
		Use: "port-forward APP [LOCAL:]PORT...", Short: "Wake an app, and keep it up while local ports lead to one of its pods",
		Long: "Wake an app, and keep it up while local ports lead to one of its pods. It runs kubectl port-forward. " +
			"PORT is the pod's, by number or name.",
		Example: "  torpor port-forward db 5432\n  torpor port-forward shop 8000:http",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 {
				return command.Usage("give an app, and then its ports")
			}
			return nil
		},
	}
	cmd.Flags().String("address", "localhost", "the addresses to listen on, with commas between them")
	return c.throughKubectl(cmd)
}

// throughKubectl completes a command that is kubectl's of the same name, and whose flags are all kubectl's too. Those
// overrule the defaults.
func (c *cli) throughKubectl(cmd *cobra.Command, defaults ...string) *cobra.Command {
	timeout := timeoutFlag(cmd, 30*time.Minute)
	cmd.Annotations = formats()
	cmd.RunE = c.run(nil, func(ctx context.Context, k *call, args []string) error {
		kubectl, err := exec.LookPath("kubectl")
		if err != nil {
			return fault.Explain(err, "torpor "+cmd.Name()+" needs kubectl, which is not on the PATH: install it")
		}
		passed := append([]string{cmd.Name(), "--namespace=" + k.namespace}, defaults...)
		cmd.Flags().Visit(func(flag *pflag.Flag) {
			values := []string{flag.Value.String()}
			if many, ok := flag.Value.(pflag.SliceValue); ok {
				values = many.GetSlice()
			}
			for _, value := range values {
				if !slices.Contains([]string{"timeout", "output", "namespace"}, flag.Name) {
					passed = append(passed, "--"+flag.Name+"="+value)
				}
			}
		})
		waking, cancel := context.WithTimeout(ctx, time.Duration(*timeout))
		defer cancel()
		return k.WhileUp(ctx, waking, k.ref(args[0]), "torpor "+cmd.Name(), func(pod string) error {
			if err := k.print(cmd.ErrOrStderr(), ""); err != nil {
				return err
			}
			words := slices.Concat(passed, []string{"pod/" + pod, "--"}, args[1:])
			child := exec.CommandContext(ctx, kubectl, words...)
			child.Stdin, child.Stdout, child.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
			// A kill would leave the terminal raw.
			child.Cancel, child.WaitDelay = func() error { return child.Process.Signal(syscall.SIGTERM) }, 5*time.Second
			var exit *exec.ExitError
			switch err := child.Run(); {
			case errors.As(err, &exit):
				return command.Exit(max(exit.ExitCode(), 1))
			case errors.Is(err, context.Canceled):
				return nil // It has ended well when it was told to.
			default:
				return fault.Wrap(err, "run kubectl")
			}
		})
	})
	return c.completing(cmd)
}
