package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/torpor/torpor/internal/status"
)

func (c *cli) why() *cobra.Command {
	return c.oneApp(&cobra.Command{
		Use: "why APP", Short: "Say why an app is up, what woke it last, or why it cannot start", Example: "  torpor why shop",
		Long: "Say why an app is up, what woke it last, or why it cannot start, with its pods, Services, Ingresses and newest 20 Warning Events.",
		RunE: c.run(nil, func(ctx context.Context, k *call, args []string) error {
			e, err := status.Why(ctx, k.Finder, k.ref(args[0]))
			if err != nil {
				return err
			}
			return show(k, *e, explain(e, time.Now()))
		}),
	})
}

func explain(e *status.Explanation, now time.Time) string {
	facts := [][]string{{"Next:", e.Next}}
	if e.Woke != nil {
		facts = append(facts, []string{"Last woken:", ago(e.Woke.At.Time, now) + " ago (" + e.Woke.At.UTC().Format(time.RFC3339) + "), by " + e.Woke.Detail})
	}
	if e.Refused != "" && e.RefusedCode.Because(e.Refused) != e.Reason {
		facts = append(facts, []string{"Last kept up:", e.Refused})
	}
	if e.GaveWay != nil {
		facts = append(facts, []string{"Last gave way:", ago(e.GaveWay.At.Time, now) + " ago, " + e.GaveWay.Detail})
	}
	if e.Failure != nil {
		facts = append(facts, []string{"Start failed:", ago(e.Failure.At.Time, now) + " ago: " + e.Failure.Detail})
	}
	if d := e.Diagnosis; d != nil && d.Final {
		facts = append(facts, []string{"Cannot start:", d.Detail})
	} else if d != nil {
		facts = append(facts, []string{"Waiting:", d.Detail})
	}
	for _, warning := range e.Cautions() {
		facts = append(facts, []string{"Warning:", warning})
	}
	for _, problem := range e.Problems {
		facts = append(facts, []string{"Problem:", problem})
	}
	sections := []string{fmt.Sprintf("%s/%s in %s is %s, at size %d", strings.ToLower(e.Kind), e.Name, e.Namespace, e.Phase, e.Size), table(facts)}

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
	if len(e.Warnings) > 0 {
		rows := [][]string{{"AGE", "OBJECT", "WARNING"}}
		for _, warning := range e.Warnings {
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
		sections = append(sections, "To let the DLX stand in for it, apply this:"+manifests.String())
	}
	return strings.Join(sections, "\n\n")
}
