package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/model"
)

// explanations is the JSON of torpor why for anything but one app.
type explanations struct {
	Items []status.Explanation `json:"items"`
}

func (c *cli) why() *cobra.Command {
	var chosen choice
	cmd := c.completing(&cobra.Command{
		Use: "why [APP|group/NAME|namespace/NAME]...", Short: "Say why an app is up or asleep, what woke it last, or why it cannot start",
		Long: "Say why an app is up or asleep, what woke it last, or why it cannot start, with its pods, Services and Ingresses,\n" +
			"and the Warning Events that say more. For a workload that is not enrolled, it says what would happen if it were.\n" +
			"For a group or a namespace, it gives a summary and the apps that are in trouble. -o wide gives every app.",
		Example: "  torpor why shop\n  torpor why group/preview\n  torpor why -A -l team=web",
		Args:    chosen.some,
		RunE: c.run(nil, func(ctx context.Context, k *call, args []string) error {
			if len(args) == 1 && !chosen.given() && !lookup.IsWhole(k.ref(args[0])) {
				if a, err := k.Find(ctx, k.ref(args[0])); err == nil && !a.Known() && a.Enrollable() {
					return whyNotEnrolled(ctx, k, a, args)
				}
			}
			picked, err := chosen.pick(ctx, k, args)
			if err != nil {
				return err
			}
			all, err := status.Why(ctx, k.Finder, picked.survey, picked.among(picked.survey))
			if err != nil {
				return err
			}
			var texts, names []string
			for i := range all {
				texts, names = append(texts, explain(&all[i], time.Now())), append(names, model.KindName(all[i].Kind, all[i].Name))
			}
			if len(args) == 1 && len(all) == 1 && !lookup.IsWhole(k.ref(args[0])) {
				return show(k, all[0], texts[0], names...)
			}
			if len(args) == 1 && len(all) > 1 && k.output != asWide {
				texts = summarise(k.ref(args[0]), all, texts, time.Now())
			}
			return cmp.Or(show(k, explanations{all}, cmp.Or(strings.Join(texts, "\n\n\n"), noApps), names...), picked.failure)
		}),
	})
	chosen.addFlags(cmd)
	chosen.addAll(cmd)
	return cmd
}

func whyNotEnrolled(ctx context.Context, k *call, a *app.App, args []string) error {
	plan, err := new(planFlags).make(ctx, k, args)
	if err != nil {
		return err
	} else if len(plan.Items) == 0 {
		return fmt.Errorf("%s cannot be read with its pods and Services: %s", a.Workload.Title(), strings.Join(plan.Notes, "; "))
	}
	defer k.warn(append(plan.Notes, a.Settings.Unknown...))
	return show(k, plan.Items[0], foreseen(plan.Items[0]), a.Workload.String())
}

func routingFacts(way, cause string) [][]string {
	if way == "" {
		return nil
	}
	return [][]string{{"Routing:", strings.TrimSuffix(way+", since "+cause, ", since ")}}
}

func callFacts(calls status.Calls) (facts [][]string) {
	for i, names := range [][]string{calls.CalledBy, calls.Calls, calls.SleepsWith} {
		if len(names) > 0 {
			facts = append(facts, []string{[]string{"Called by:", "Calls:", "Sleeps with:"}[i], strings.Join(names, ", ")})
		}
	}
	return facts
}

func when(at, now time.Time) string { return ago(at, now) + " ago (" + localTime(at) + ")" }

func explain(e *status.Explanation, now time.Time) string {
	facts := [][]string{{"Next:", withLocalTimes(e.Next)}}
	// told reports whether a cause is among the facts already.
	told := func(cause string) bool {
		return slices.ContainsFunc(facts, func(fact []string) bool { return strings.Contains(fact[1], cause) })
	}
	if slept := e.Slept; slept != nil {
		facts = append(facts,
			[]string{"Fell asleep:", strings.TrimSuffix(when(slept.At.Time, now)+", because "+slept.Detail, ", because ")})
	}
	if e.Woke != nil {
		facts = append(facts, []string{"Last woken:", when(e.Woke.At.Time, now) + ", by " + e.Woke.Detail})
	}
	if e.Visited != nil && !told(e.Visited.Detail) {
		facts = append(facts, []string{"Recent caller:", e.Visited.Detail + ", " + when(e.Visited.At.Time, now)})
	}
	if left := e.Departures; !left.Last.IsZero() {
		facts = append(facts, []string{"Callers left:", fmt.Sprintf("%d lost and %d delivered all the same, the last %s",
			left.Lost, left.Delivered, when(left.Last, now))})
	}
	if e.Refused != "" && !told(e.Refused) {
		facts = append(facts, []string{"Last kept up:", e.Refused})
	}
	if e.GaveWay != nil {
		facts = append(facts, []string{"Last gave way:", ago(e.GaveWay.At.Time, now) + " ago, " + e.GaveWay.Detail})
	}
	if f := e.Failure; f != nil && told(f.Detail) {
		facts = append(facts, []string{"Start failed:", when(f.At.Time, now)})
	} else if f != nil {
		facts = append(facts, []string{"Start failed:", when(f.At.Time, now) + ": " + f.Detail})
	}
	switch d := e.Diagnosis; {
	case d == nil || told(d.Detail) || e.Phase == status.PhaseFailed && d.Final:
	case d.Final:
		facts = append(facts, []string{"Cannot start:", d.Detail})
	default:
		facts = append(facts, []string{"Waiting:", d.Detail})
	}
	for _, warning := range e.Cautions() {
		if !slices.Contains(e.Problems, warning) {
			facts = append(facts, []string{"Warning:", warning})
		}
	}
	for _, problem := range e.Problems {
		facts = append(facts, []string{"Problem:", problem})
	}
	facts = slices.Concat(facts, callFacts(e.Calls), routingFacts(e.Routing, e.RoutingCause))
	if len(e.Addresses) > 0 {
		facts = append(facts, []string{"Reached at:", fault.Text(strings.Join(e.Addresses, ", "))})
	}
	sections := []string{fmt.Sprintf("%s is %s, at size %d", e.Title(), e.Phase, e.Size), table(facts)}

	var parts [][]string
	for i, kind := range [][]status.Part{e.Pods, e.Services, e.Ingresses} {
		for _, part := range kind {
			parts = append(parts, []string{[]string{"pod/", "service/", "ingress/"}[i] + part.Name, part.State})
		}
	}
	if len(parts) > 0 {
		sections = append(sections, table(parts))
	}
	if e.PortForward != "" {
		sections = append(sections, e.PortForward)
	}
	if news := e.News(); len(news) > 0 {
		rows := [][]string{{"AGE", "OBJECT", "WARNING"}}
		for _, warning := range news {
			rows = append(rows, []string{ago(warning.Time, now), warning.Object, warning.Reason + ": " + warning.Message})
		}
		sections = append(sections, table(rows))
	}
	if len(e.MissingPolicies) > 0 {
		var manifests strings.Builder
		for _, policy := range e.MissingPolicies {
			text, _ := sigsyaml.Marshal(policy) // An API object always encodes.
			manifests.WriteString("\n---\n" + strings.TrimSpace(string(text)))
		}
		sections = append(sections, "To let Torpor's proxy take its callers, apply this:"+manifests.String())
	}
	return strings.Join(sections, "\n\n")
}
