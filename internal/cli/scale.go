package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/torpor/torpor/internal/process/command"
	"github.com/torpor/torpor/pkg/workload"
)

// scaled is the JSON of torpor scale.
type scaled struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Kind      string `json:"kind"`
	From      int32  `json:"from"`
	To        int32  `json:"to"`
}

type scaleFlags struct {
	selector                       string
	replicas, add, remove, current int32
	wait                           bool
	options                        workload.Options
}

func (c *cli) scale() *cobra.Command {
	var f scaleFlags
	cmd := c.completing(&cobra.Command{
		Use:   "scale APP|[KIND] -l SELECTOR --replicas N|--add N|--remove N",
		Short: "Change the size of any workload, enrolled or not", Args: cobra.MaximumNArgs(1),
		Long: "Change the size of a Deployment, a StatefulSet, " +
			"a Job (its parallelism) or any kind with a scale subresource, enrolled or not.\n" +
			"Concurrent adds all count, and none is applied twice. --replicas 0 stops a sleeping app without starting it.",
		Example: "  torpor scale shop --replicas 3 --wait\n  torpor scale job/import --add 2 --current-replicas 1\n" +
			"  torpor scale -l app=shop --remove 1",
	})
	flags := cmd.Flags()
	flags.StringVarP(&f.selector, "selector", "l", "", "labels that match exactly one workload")
	flags.Int32Var(&f.replicas, "replicas", 0, "new size: replicas, or a Job's parallelism")
	flags.Int32Var(&f.add, "add", 0, "how much to raise the size")
	flags.Int32Var(&f.remove, "remove", 0, "how much to lower the size")
	flags.Int32Var(&f.current, "current-replicas", 0, "change nothing unless this is the size")
	flags.StringVar(&f.options.ResourceVersion, "resource-version", "", "change nothing unless this is the resource version")
	flags.BoolVar(&f.wait, "wait", false, "wait until the pods match the size")
	flags.DurationVar(&f.options.Retry.Interval, "retry-interval", 100*time.Millisecond,
		"pause after a conflict, throttling or an unreachable server")
	flags.DurationVar(&f.options.Retry.Timeout, "retry-timeout", 30*time.Second, "how long to retry")
	cmd.MarkFlagsOneRequired("replicas", "add", "remove")
	cmd.MarkFlagsMutuallyExclusive("replicas", "add", "remove")
	cmd.RunE = c.run(timeoutFlag(cmd, 30*time.Minute), f.run)
	return cmd
}

func (f *scaleFlags) run(ctx context.Context, k *call, args []string) error {
	given, flags := strings.Join(args, ""), k.cmd.Flags()
	ref, change := k.ref(given), workload.Set(f.replicas)
	switch {
	case given == "" && f.selector == "" || strings.Contains(given, "/") && f.selector != "":
		return command.Usage("give one app, or -l with a label selector")
	case min(f.replicas, f.add, f.remove, f.current) < 0:
		return command.Usage("a size or a step below zero is refused: give 0 or more")
	case f.options.Retry.Interval <= 0 || f.options.Retry.Timeout <= 0:
		return command.Usage("--retry-interval and --retry-timeout must be above zero")
	case flags.Changed("add"):
		change = workload.Add(f.add)
	case flags.Changed("remove"):
		change = workload.Remove(f.remove)
	}
	if flags.Changed("current-replicas") {
		f.options.CurrentSize = &f.current
	}
	var err error
	if f.selector != "" {
		ref, err = k.Workloads.Select(ctx, given, k.namespace, f.selector)
		if err != nil {
			return err
		}
	}
	result, err := k.Workloads.Scale(ctx, ref, change, f.options)
	if err != nil {
		return err
	}
	k.warn(result.Warnings)
	ref = result.Ref
	text := fmt.Sprintf("%s in %s is scaled from %d to %d", ref, ref.Namespace, result.From, result.To)
	var stopped bool
	if flags.Changed("replicas") && result.From == 0 && result.To == 0 {
		stopped, err = k.StopIfAsleep(ctx, ref)
		if err != nil {
			return err
		}
	}
	if stopped {
		text = fmt.Sprintf("%s in %s was asleep, and is now stopped: traffic does not wake it", ref, ref.Namespace)
	}
	if f.wait {
		k.Waits.Set(text, "its pods have yet to follow")
		wait := k.Workloads.WaitRollout
		if result.To == 0 {
			wait = k.Workloads.WaitGone
		}
		err := wait(ctx, ref)
		k.Waits.End(text)
		if err != nil {
			return err
		}
	}
	return show(k, scaled{ref.Namespace, ref.Name, ref.Kind, result.From, result.To}, text, ref.String())
}
