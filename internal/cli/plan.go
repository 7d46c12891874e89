package cli

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/controllers/idle"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/process/command"
	"github.com/torpor/torpor/pkg/workload"
)

// shortestWatch leaves time for a kubelet's first readings.
const shortestWatch = 30 * time.Second

type planFlags struct {
	choice
	priceFlags
	watch duration
	// given are the annotations that torpor enable would set.
	given labels.Set
}

func (c *cli) plan() *cobra.Command {
	var f planFlags
	cmd := c.completing(&cobra.Command{
		Use: "plan" + targets, Short: "Show which workloads could sleep and what they cost, and change nothing",
		Long: "Show for each workload whether it could sleep, by which routing, what is in the way and the cure, what it requests,\n" +
			"and what that costs in a month. It only reads, and needs no install. It takes the workloads that it shows for enrolled.\n" +
			"--watch also measures how idle each is, which needs get on nodes/proxy. An interrupt ends it early. -o takes csv too.",
		Example: `  torpor plan -n pr-42
  torpor plan -A -l team=web --cpu-price 0.03 --memory-price 0.004
  torpor plan -A --watch 1h -o csv`,
		Annotations: formats(asJSON, asYAML, asCSV, asName),
		RunE:        c.run(nil, f.run),
	})
	f.choice.addFlags(cmd)
	f.addAll(cmd)
	f.priceFlags.addFlags(cmd)
	cmd.Flags().Var(&f.watch, "watch", "how long to measure each workload's use")
	return cmd
}

func (f *planFlags) run(ctx context.Context, k *call, args []string) error {
	plan, err := f.make(ctx, k, args)
	if err != nil {
		return err
	}
	defer k.warn(plan.Notes)
	if k.output == asCSV {
		return csv.NewWriter(k.cmd.OutOrStdout()).WriteAll(plan.CSV())
	}
	var names []string
	for _, item := range plan.Items {
		if item.CanSleep {
			names = append(names, model.KindName(item.Kind, item.Name))
		}
	}
	return show(k, plan, planText(plan), names...)
}

func (f *planFlags) make(ctx context.Context, k *call, args []string) (plan status.Plan, err error) {
	if f.watch != 0 && time.Duration(f.watch) < shortestWatch {
		return plan, command.Usage("--watch is too short for a kubelet's readings: give " + shortestWatch.String() + " or more")
	}
	scope, chosen, err := f.toEnrol(ctx, k, args)
	if err = cmp.Or(err, f.check()); err != nil {
		return plan, err
	}
	planner, err := status.OpenPlanner(ctx, k.Clients, scope, chosen, func(a *app.App) bool { return isNamed(a, k, args) })
	if err != nil {
		return plan, err
	}
	defer planner.Close()
	if len(f.given) > 0 {
		for _, a := range planner.Chosen() {
			planner.PretendSettings(a.Workload, f.given)
		}
	}
	archive, err := status.OpenArchive(ctx, k.Clients, scope, nil)
	if err == nil {
		planner.Prices, err = f.pricesOf(ctx, k, archive)
	}
	if err == nil && f.watch != 0 && len(planner.Chosen()) > 0 {
		planner.Watched, err = f.measure(ctx, k, planner)
	}
	if err != nil {
		return plan, err
	}
	return planner.Plan(), nil
}

func isNamed(a *app.App, k *call, args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return !lookup.IsWhole(k.ref(arg)) && k.ref(arg).Name == a.Workload.Name })
}

// toEnrol returns which workloads torpor enable would take with the same names or flags, and their namespace if they have one.
func (c *choice) toEnrol(ctx context.Context, k *call, args []string) (scope string, chosen func(*app.App) bool, err error) {
	ofNamespaces := len(args) == 1 && c.given() && lookup.IsNamespace(workload.Ref{Kind: args[0]})
	if ofNamespaces {
		namespaces, err := c.targets(ctx, k, args, nil)
		if err != nil {
			return "", nil, err
		}
		args = nil
		for _, ref := range namespaces {
			args = append(args, ref.String())
		}
		c = &choice{}
	}
	selector, err := c.parse(args)
	if err != nil {
		return "", nil, err
	}
	if scope = c.scope(k); len(args) == 0 {
		if scope != metav1.NamespaceAll {
			_, err = k.Defaults(ctx, scope)
		}
		unnamed := status.Unnamed(scope)
		return scope, func(a *app.App) bool { return unnamed(a) && (selector.Empty() || selector.Matches(a.Labels())) }, err
	}
	var tests []func(*app.App) bool
	for i, arg := range args {
		ref := k.ref(arg)
		if i == 0 {
			scope = lookup.Scope(ref)
		} else if scope != lookup.Scope(ref) {
			scope = metav1.NamespaceAll
		}
		var one *app.App
		if lookup.IsWhole(ref) {
			_, err = k.Defaults(ctx, lookup.Scope(ref))
		} else if one, err = k.Find(ctx, ref); err == nil && one.PartOf != "" {
			err = fmt.Errorf("%s is a part of %s, and sleeps with it: name that instead", one.Workload.Title(), one.PartOf)
		}
		if err != nil {
			return "", nil, err
		}
		tests = append(tests, func(a *app.App) bool {
			if one != nil {
				return a.Workload.UID == one.Workload.UID
			}
			return a.Workload.Namespace == lookup.Scope(ref) && a.Enrollable() && (lookup.IsNamespace(ref) || a.Settings.Group == ref.Name)
		})
	}
	return scope, func(a *app.App) bool {
		return slices.ContainsFunc(tests, func(test func(*app.App) bool) bool { return test(a) })
	}, nil
}

// measure watches until the time is up or the command is interrupted.
func (f *planFlags) measure(ctx context.Context, k *call, planner *status.Planner) (map[types.UID]idle.Idleness, error) {
	watch, err := idle.NewWatch(ctx, k.Clients)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(f.watch))
	defer cancel()
	defer k.Waits.End("the plan")
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		apps := planner.Chosen()
		k.Waits.Set("the plan", fmt.Sprintf("it watches %d workloads for %s", len(apps), &f.watch))
		watch.Round(ctx, planner.Cluster, apps)
	}, idle.WatchEvery)
	return watch.Found, nil
}
