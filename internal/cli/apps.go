package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/torpor/torpor/internal/actions"
	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/finder"
	"github.com/torpor/torpor/internal/settings"
	"github.com/torpor/torpor/internal/stored"
	"github.com/torpor/torpor/pkg/workload"
)

// This file has the commands that change one app, one group or one namespace.

// An outcome is the JSON of a command that has changed an app.
type outcome struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Kind      string `json:"kind"`
	Result    string `json:"result"`
}

func (k *call) done(a *app.App, result, more string) error {
	w := a.Workload
	return show(k, outcome{w.Namespace, w.Name, w.Kind.Name, result}, w.Title()+" is "+result+more)
}

func (k *call) doneForNamespace(name, result, more string) error {
	return show(k, outcome{name, name, "Namespace", result}, "namespace/"+name+" is "+result+more)
}

func sleepsAfter(s settings.Settings) string {
	if s.IdleAfter == settings.Never || len(s.Metrics) > 0 {
		return ""
	}
	if s.KeepWarm > 0 {
		return ", to turn warm after " + settings.FormatDuration(s.IdleAfter) + " without use"
	}
	return ", to sleep after " + settings.FormatDuration(s.IdleAfter) + " without use"
}

// forGroup does something for each app of a group, and says so.
func (k *call) forGroup(ctx context.Context, group workload.Ref, result string, do func(context.Context, workload.Ref) error) error {
	apps, err := k.EachMember(ctx, group, do)
	if err != nil {
		return err
	}
	names := make([]string, len(apps))
	for i, a := range apps {
		names[i] = a.Workload.String()
	}
	return show(k, outcome{group.Namespace, group.Name, "Group", result}, fmt.Sprintf("%s in %s is %s: %s", group, group.Namespace, result, strings.Join(names, ", ")))
}

func (c *cli) enable() *cobra.Command {
	var idleAfter string
	cmd := c.oneApp(&cobra.Command{
		Use: "enable APP|namespace/NAME", Short: "Let an app sleep when it is idle",
		Long:    "Let an app sleep when it is idle. A namespace is enrolled as one group, so that its workers sleep and wake with the rest.",
		Example: "  torpor enable shop --idle-after 30m\n  torpor enable statefulset/db -n dev\n  torpor enable namespace/pr-42",
		RunE: c.run(nil, func(ctx context.Context, k *call, args []string) error {
			annotations := map[string]string{}
			if k.cmd.Flags().Changed("idle-after") {
				annotations[settings.IdleAfterKey] = idleAfter
			}
			if ref := k.ref(args[0]); actions.IsNamespace(ref) {
				defaults, warnings, err := k.EnableNamespace(ctx, ref.Name, annotations)
				if err != nil {
					return err
				}
				k.warn(warnings)
				return k.doneForNamespace(ref.Name, "enrolled", " as group/"+defaults.Group+sleepsAfter(defaults))
			}
			a, warnings, err := k.Enable(ctx, k.ref(args[0]), annotations)
			if err != nil {
				return err
			}
			k.warn(warnings)
			return k.done(a, "enrolled", sleepsAfter(a.Settings))
		}),
	})
	cmd.Flags().StringVar(&idleAfter, "idle-after", "", "how long it goes without use before it sleeps, or never (default 15m)")
	return cmd
}

func (c *cli) disable() *cobra.Command {
	cmd := c.oneApp(&cobra.Command{Use: "disable APP|namespace/NAME", Short: "Wake and restore an app, and leave it alone from now on", Example: "  torpor disable shop"})
	cmd.RunE = c.run(timeoutFlag(cmd, 30*time.Minute), func(ctx context.Context, k *call, args []string) error {
		if ref := k.ref(args[0]); actions.IsNamespace(ref) {
			if err := k.DisableNamespace(ctx, ref.Name); err != nil {
				return err
			}
			return k.doneForNamespace(ref.Name, "restored", ", and no longer enrolled")
		}
		a, err := k.Disable(ctx, k.ref(args[0]))
		if err != nil {
			return err
		}
		return k.done(a, "restored", ", and no longer enrolled")
	})
	return cmd
}

func (c *cli) sleep() *cobra.Command {
	options := actions.SleepOptions{Manual: true}
	cmd := c.oneApp(&cobra.Command{
		Use: "sleep APP|group/NAME", Short: "Put an app to sleep now, unless it is in use", Example: "  torpor sleep shop\n  torpor sleep group/preview --force",
		Long: "Put an app to sleep now, with its group, and wait until its pods are gone. If the app stays up, this fails and says why.\n" +
			"It overrules torpor/awake and torpor/awake-until, and accepts for this one sleep the risks that can be accepted.\n" +
			"A kubelet ignores a shorter grace for a pod that it has begun to stop. If one is still there after 20 s, --force removes it\n" +
			"from the API, with a warning that it may still run. It never does so for a StatefulSet.",
	})
	cmd.Flags().BoolVar(&options.Force, "force", false, "give its pods one second to stop")
	cmd.RunE = c.run(timeoutFlag(cmd, 10*time.Minute), func(ctx context.Context, k *call, args []string) error {
		if ref := k.ref(args[0]); finder.IsGroup(ref) {
			return k.forGroup(ctx, ref, "asleep", func(ctx context.Context, member workload.Ref) error {
				_, err := k.Sleep(ctx, member, options)
				return err
			})
		}
		a, err := k.Sleep(ctx, k.ref(args[0]), options)
		if err != nil {
			return err
		}
		if a.Record.Phase() == stored.PhaseStopped {
			return k.done(a, "stopped", ": it was scaled to zero by hand, so traffic does not wake it")
		}
		return k.done(a, "asleep", "")
	})
	return cmd
}

func (c *cli) wake() *cobra.Command {
	var hold duration
	cmd := c.oneApp(&cobra.Command{
		Use: "wake APP|group/NAME", Short: "Wake an app, and wait until it is ready", Example: "  torpor wake shop\n  torpor wake group/preview --for 3h",
		Long: "Wake an app, with its group, and wait until its pods are Ready and its Services are handed back.\nIf the app cannot start, this fails and says why.",
	})
	cmd.Flags().Var(&hold, "for", "keep it awake this long")
	cmd.RunE = c.run(timeoutFlag(cmd, 30*time.Minute), func(ctx context.Context, k *call, args []string) error {
		options := actions.WakeOptions{By: "torpor wake", For: time.Duration(hold)}
		if ref := k.ref(args[0]); finder.IsGroup(ref) {
			return k.forGroup(ctx, ref, "awake", func(ctx context.Context, member workload.Ref) error {
				_, err := k.Wake(ctx, member, options)
				return err
			})
		}
		a, err := k.Wake(ctx, k.ref(args[0]), options)
		if err != nil {
			return err
		}
		return k.done(a, "awake", fmt.Sprintf(", at size %d", a.Workload.Size))
	})
	return cmd
}
