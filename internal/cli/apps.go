package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/cluster"
	"github.com/torpor/torpor/internal/remote"
)

// This file has the commands that change one app.

// An outcome is the JSON of a command that has changed an app.
type outcome struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Kind      string `json:"kind"`
	Result    string `json:"result"`
}

func (k *call) done(a *cluster.App, result, more string) error {
	w := a.Workload
	return show(k, outcome{w.Namespace, w.Name, w.Kind.Name, result}, w.Title()+" is "+result+more)
}

func (c *cli) enable() *cobra.Command {
	var idleAfter string
	cmd := c.oneApp(&cobra.Command{
		Use: "enable APP", Short: "Let an app sleep when it is idle",
		Example: "  torpor enable shop --idle-after 30m\n  torpor enable statefulset/db -n dev",
		RunE: c.run(nil, func(ctx context.Context, k *call, args []string) error {
			settings := map[string]string{}
			if k.cmd.Flags().Changed("idle-after") {
				settings[app.IdleAfterKey] = idleAfter
			}
			a, warnings, err := k.Enable(ctx, k.ref(args[0]), settings)
			if err != nil {
				return err
			}
			k.warn(warnings)
			if a.Settings.IdleAfter == app.Never || len(a.Settings.Metrics) > 0 {
				return k.done(a, "enrolled", "")
			}
			return k.done(a, "enrolled", ", to sleep after "+app.FormatDuration(a.Settings.IdleAfter)+" without use")
		}),
	})
	cmd.Flags().StringVar(&idleAfter, "idle-after", "", "how long it goes without use before it sleeps, or never (default 15m)")
	return cmd
}

func (c *cli) disable() *cobra.Command {
	cmd := c.oneApp(&cobra.Command{Use: "disable APP", Short: "Wake and restore an app, and leave it alone from now on", Example: "  torpor disable shop"})
	cmd.RunE = c.run(timeoutFlag(cmd, 30*time.Minute), func(ctx context.Context, k *call, args []string) error {
		a, err := k.Disable(ctx, k.ref(args[0]))
		if err != nil {
			return err
		}
		return k.done(a, "restored", ", and no longer enrolled")
	})
	return cmd
}

func (c *cli) sleep() *cobra.Command {
	options := remote.SleepOptions{Commanded: true}
	cmd := c.oneApp(&cobra.Command{
		Use: "sleep APP", Short: "Put an app to sleep now, unless it is in use", Example: "  torpor sleep shop\n  torpor sleep shop --force",
	})
	cmd.Flags().BoolVar(&options.Force, "force", false, "give its pods one second to stop")
	cmd.RunE = c.run(timeoutFlag(cmd, 10*time.Minute), func(ctx context.Context, k *call, args []string) error {
		a, err := k.Sleep(ctx, k.ref(args[0]), options)
		if err != nil {
			return err
		}
		if a.Record.Phase == app.Stopped {
			return k.done(a, "stopped", ": it was scaled to zero by hand, so traffic does not wake it")
		}
		return k.done(a, "asleep", "")
	})
	return cmd
}

func (c *cli) wake() *cobra.Command {
	var hold duration
	cmd := c.oneApp(&cobra.Command{
		Use: "wake APP", Short: "Wake an app, and wait until it is ready", Example: "  torpor wake shop\n  torpor wake shop --for 3h",
	})
	cmd.Flags().Var(&hold, "for", "keep it awake this long")
	cmd.RunE = c.run(timeoutFlag(cmd, 30*time.Minute), func(ctx context.Context, k *call, args []string) error {
		a, err := k.Wake(ctx, k.ref(args[0]), remote.WakeOptions{By: "torpor wake", For: time.Duration(hold)})
		if err != nil {
			return err
		}
		return k.done(a, "awake", fmt.Sprintf(", at size %d", a.Workload.Size))
	})
	return cmd
}
