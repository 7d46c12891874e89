package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/actions"
	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/pkg/workload"
)

// This file has the commands that change apps, groups and namespaces.

const targets = " [APP|group/NAME|namespace/NAME]..."

func ofApp(a *app.App, result, more string) outcome {
	w := a.Workload
	return outcome{Namespace: w.Namespace, Name: w.Name, Kind: w.Kind.Name, Result: result, text: w.Title() + " is " + result + more}
}

// ofWhole is the outcome for a group or a namespace.
func ofWhole(ref workload.Ref, result, more string) outcome {
	if lookup.IsNamespace(ref) {
		return outcome{Namespace: ref.Name, Name: ref.Name, Kind: "Namespace", Result: result,
			text: "namespace/" + ref.Name + " is " + result + more}
	}
	return outcome{Namespace: ref.Namespace, Name: ref.Name, Kind: "Group", Result: result,
		text: fmt.Sprintf("%s in %s is %s%s", ref, ref.Namespace, result, more)}
}

func listing(apps []*app.App) string {
	names := make([]string, len(apps))
	for i, a := range apps {
		names[i] = a.Workload.String()
	}
	return ": " + strings.Join(names, ", ")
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

// changing completes a command that takes many targets. takes says which workloads its flags may choose.
func (c *cli) changing(cmd *cobra.Command, timeout *duration, takes func(*app.App) bool, prepare func(*call) change) *cobra.Command {
	return c.changingBy(new(choice), cmd, timeout, takes, prepare)
}

func (c *cli) changingBy(
	chosen *choice, cmd *cobra.Command, timeout *duration, takes func(*app.App) bool, prepare func(*call) change,
) *cobra.Command {
	chosen.addFlags(cmd)
	chosen.addAll(cmd)
	cmd.Args = chosen.some
	cmd.RunE = c.run(timeout, func(ctx context.Context, k *call, args []string) error {
		return chosen.each(ctx, k, args, takes, prepare(k))
	})
	return c.completing(cmd)
}

func (c *cli) enable() *cobra.Command {
	var idleAfter, group string
	var dryRun bool
	cmd := &cobra.Command{
		Use: "enable" + targets, Short: "Let apps sleep when they are idle",
		Long: "Let apps sleep when they are idle. " +
			"This sets the label torpor/enabled, on the workload or on the Namespace.\n" +
			"The word namespace before -l chooses namespaces in place of workloads. Flags choose no Job, and -A leaves out kube-system.",
		Example: "  torpor enable shop statefulset/db --idle-after 30m\n  torpor enable namespace/pr-42\n" +
			"  torpor enable namespace -l env=preview",
	}
	cmd.Flags().StringVar(&idleAfter, "idle-after", "", "how long it goes without use before it sleeps, or never (default 15m)")
	cmd.Flags().StringVar(&group, "group", "", "the group with which it sleeps and wakes (default: go by who calls whom)")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "change nothing, and show what torpor plan does")
	given := func() map[string]string {
		annotations := map[string]string{}
		for flag, value := range map[string]string{"idle-after": idleAfter, "group": group} {
			if cmd.Flags().Changed(flag) {
				annotations[model.Prefix+flag] = value
			}
		}
		return annotations
	}
	var plan planFlags
	c.changingBy(&plan.choice, cmd, nil, (*app.App).Enrollable, func(k *call) change {
		annotations := given()
		warn := func(ref workload.Ref, warnings []string) {
			for _, warning := range warnings {
				if !k.alone {
					warning = ref.String() + strings.TrimSuffix(" in "+ref.Namespace, " in ") + ": " + warning
				}
				k.Warn(warning)
			}
		}
		return func(ctx context.Context, ref workload.Ref) (outcome, error) {
			switch {
			case lookup.IsNamespace(ref):
				defaults, warnings, err := k.EnableNamespace(ctx, ref.Name, annotations)
				warn(workload.Ref{Kind: "namespace", Name: ref.Name}, warnings)
				return ofWhole(ref, "enrolled", strings.TrimSuffix(" as group/"+defaults.Group, " as group/")+sleepsAfter(defaults)), err
			case lookup.IsGroup(ref):
				apps, warnings, err := k.EnableGroup(ctx, ref, annotations)
				warn(ref, warnings)
				return ofWhole(ref, "enrolled", listing(apps)), err
			}
			a, warnings, err := k.Enable(ctx, ref, annotations)
			if err != nil {
				return outcome{}, err
			}
			warn(ref, warnings)
			return ofApp(a, "enrolled", sleepsAfter(a.Settings)), nil
		}
	})
	enrol := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !dryRun {
			return enrol(cmd, args)
		}
		plan.given = given()
		if invalid := settings.Read(metav1.ObjectMeta{Annotations: plan.given}, metav1.ObjectMeta{}).Invalid; invalid != "" {
			return errors.New(invalid)
		}
		return c.run(nil, plan.run)(cmd, args)
	}
	return cmd
}

func (c *cli) disable() *cobra.Command {
	const result, more = "restored", ", and no longer enrolled"
	cmd := &cobra.Command{Use: "disable" + targets, Short: "Wake and restore apps, and leave them alone from now on",
		Example: "  torpor disable shop\n  torpor disable --all -n dev"}
	return c.changing(cmd, timeoutFlag(cmd, 30*time.Minute), (*app.App).Known, func(k *call) change {
		return func(ctx context.Context, ref workload.Ref) (outcome, error) {
			switch {
			case lookup.IsNamespace(ref):
				return ofWhole(ref, result, more), k.DisableNamespace(ctx, ref.Name)
			case lookup.IsGroup(ref):
				apps, err := k.DisableGroup(ctx, ref)
				return ofWhole(ref, result, more+listing(apps)), err
			}
			a, err := k.Disable(ctx, ref)
			if err != nil {
				return outcome{}, err
			}
			return ofApp(a, result, more), nil
		}
	})
}

// takesPart reports whether flags choose an app for a sleep or a wake. One that a person has stopped must be named.
func takesPart(a *app.App) bool {
	return a.Known() && (a.Record == nil || a.Record.Phase() != stored.PhaseStopped)
}

func (c *cli) sleep() *cobra.Command {
	options := actions.SleepOptions{Manual: true}
	cmd := &cobra.Command{
		Use: "sleep" + targets, Short: "Put apps to sleep now, unless they are in use",
		Example: "  torpor sleep shop\n  torpor sleep group/preview --force\n  torpor sleep -A -l team=web",
		Long: "Put an app to sleep now, with its group, and wait until its pods are gone. If the app stays up, this fails and says why.\n" +
			"It overrules torpor/awake, ends the holds (torpor/awake-until) of all that it puts to sleep, and says so.\n" +
			"It accepts for this one sleep the risks that can be accepted.\n" +
			"It does not delete data that ends with a pod, unless you give --accept loses-data.\n" +
			"A kubelet ignores a shorter grace for a pod that it has begun to stop. " +
			"If one is still there after 20 s, --force removes it\n" +
			"from the API, with a warning that it may still run. It never does so for a StatefulSet.",
	}
	cmd.Flags().BoolVar(&options.Force, "force", false, "give its pods one second to stop")
	cmd.Flags().Func("accept", "further `RISKS` to accept for this sleep: "+string(risk.LosesData), func(text string) error {
		accepted := settings.Read(metav1.ObjectMeta{Annotations: map[string]string{risk.AcceptKey: text}}, metav1.ObjectMeta{})
		if accepted.Invalid != "" {
			return errors.New(accepted.Invalid)
		}
		options.LosesData = options.LosesData || slices.Contains(accepted.Accept, risk.LosesData)
		return nil
	})
	return c.changing(cmd, timeoutFlag(cmd, 30*time.Minute), takesPart, func(k *call) change {
		return func(ctx context.Context, ref workload.Ref) (outcome, error) {
			apps, err := k.EachMember(ctx, ref, func(ctx context.Context, member workload.Ref) (*app.App, error) {
				return k.Sleep(ctx, member, options)
			})
			switch {
			case err != nil:
				return outcome{}, err
			case lookup.IsWhole(ref):
				return ofWhole(ref, "asleep", listing(apps)), nil
			case apps[0].Record.Phase() == stored.PhaseStopped:
				return ofApp(apps[0], "stopped", ": it was scaled to zero by hand, so traffic does not wake it"), nil
			}
			return ofApp(apps[0], "asleep", ""), nil
		}
	})
}

func (c *cli) wake() *cobra.Command {
	var span hold
	cmd := &cobra.Command{
		Use: "wake" + targets, Short: "Wake apps, and wait until they are ready",
		Example: "  torpor wake shop api\n  torpor wake group/preview --for 3h\n  torpor wake group/preview --for 0",
		Long: "Wake an app, with its group, and wait until its pods are Ready and its Services lead to them again.\n" +
			"If the app cannot start, this fails and says why. An app that was scaled to zero by hand wakes only if you name it.",
	}
	cmd.Flags().Var(&span, "for", "keep it awake this long, in place of any earlier hold; 0 only ends the hold")
	return c.changing(cmd, timeoutFlag(cmd, 30*time.Minute), takesPart, func(k *call) change {
		options, result, held := actions.WakeOptions{By: "torpor wake"}, "awake", ""
		do := func(ctx context.Context, member workload.Ref) (*app.App, error) { return k.Wake(ctx, member, options) }
		if span.duration > 0 {
			options.Until = time.Now().Add(time.Duration(span.duration)).Truncate(time.Second)
			held = ", and held until " + localTime(options.Until)
		} else if cmd.Flags().Changed("for") {
			do, result = k.EndHold, "no longer held"
		}
		return func(ctx context.Context, ref workload.Ref) (o outcome, err error) {
			apps, err := k.EachMember(ctx, ref, do)
			switch {
			case err != nil:
			case lookup.IsWhole(ref):
				o = ofWhole(ref, result, held+listing(apps))
			default:
				o = ofApp(apps[0], result, fmt.Sprintf(", at size %d%s", apps[0].Workload.Size, held))
			}
			o.Until = options.Until
			return o, err
		}
	})
}

// A hold is a duration that may be 0.
type hold struct{ duration }

func (h *hold) Set(text string) error {
	parse := settings.ParseOptionalDuration
	if strings.TrimSpace(text) == "" {
		parse = settings.ParseDuration // A variable that is not set must not end a hold.
	}
	parsed, err := parse(text)
	h.duration = duration(parsed)
	return err
}
