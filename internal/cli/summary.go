package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/pkg/workload"
)

// summarise returns the summary of a group or a namespace, and of the apps' own texts those that tell of trouble.
func summarise(whole workload.Ref, all []status.Explanation, texts []string, now time.Time) []string {
	rows, phases := [][]string{{"APP", "PHASE", "NEXT"}}, []string{}
	counts := map[string]int{}
	var woken, visited *status.Explanation
	var troubled []string
	for i := range all {
		e := &all[i]
		next, cannotStart := withLocalTimes(e.Next), e.Diagnosis != nil && e.Diagnosis.Final
		if e.Diagnosis != nil && !cannotStart && !strings.Contains(next, e.Diagnosis.Detail) {
			next += "; " + e.Diagnosis.Detail
		}
		rows = append(rows, []string{model.KindName(e.Kind, e.Name), string(e.Phase), next})
		if counts[string(e.Phase)]++; counts[string(e.Phase)] == 1 {
			phases = append(phases, string(e.Phase))
		}
		if e.Woke != nil && !e.WokeWithOther && (woken == nil || e.Woke.At.After(woken.Woke.At.Time)) {
			woken = e
		}
		if e.Visited != nil && !slices.Contains(e.CalledBy, strings.Fields(e.Visited.Detail + " -")[0]) &&
			(visited == nil || e.Visited.At.After(visited.Visited.At.Time)) {
			visited = e
		}
		if e.Failure != nil || cannotStart || len(e.Problems)+len(e.MissingPolicies)+len(e.News()) > 0 {
			troubled = append(troubled, texts[i])
		}
	}
	for i, phase := range phases {
		phases[i] = fmt.Sprint(counts[phase], " ", phase)
	}
	var facts [][]string
	if woken != nil {
		facts = append(facts, []string{"Last woken:", model.KindName(woken.Kind, woken.Name) + ", " + when(woken.Woke.At.Time, now) +
			", by " + woken.Woke.Detail})
	}
	if visited != nil {
		facts = append(facts, []string{"Last caller:", visited.Visited.Detail + ", to " + model.KindName(visited.Kind, visited.Name)})
	}
	for _, e := range all {
		for _, caution := range e.Cautions() {
			if !slices.Contains(e.Problems, caution) {
				facts = append(facts, []string{"Warning:", model.KindName(e.Kind, e.Name) + ": " + caution})
			}
		}
	}
	head := fmt.Sprintf("%s has %d apps: %s", whole, len(all), strings.Join(phases, ", "))
	sections := slices.DeleteFunc([]string{head, table(facts), table(rows)}, func(text string) bool { return text == "" })
	return append([]string{strings.Join(sections, "\n\n")}, troubled...)
}
