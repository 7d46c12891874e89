package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/core/model"
)

// This file prints a plan for a person.

func planText(plan status.Plan) string {
	if len(plan.Items) == 0 {
		return "No workload matches: check the namespace and the labels."
	}
	everywhere := slices.ContainsFunc(plan.Items, func(p status.Prospect) bool { return p.Namespace != plan.Items[0].Namespace })
	watched := slices.ContainsFunc(plan.Items, func(p status.Prospect) bool { return p.Idleness != nil })
	share := func(of func(*status.Idleness) float64) func(status.Prospect) string {
		return func(p status.Prospect) string {
			if p.Idleness == nil {
				return "-"
			}
			return fmt.Sprintf("%.0f%%", 100*of(p.Idleness))
		}
	}
	rows := make([][]string, len(plan.Items)+1)
	for _, column := range []struct {
		title string
		shown bool
		cell  func(status.Prospect) string
	}{
		{"NAMESPACE", everywhere, func(p status.Prospect) string { return p.Namespace }},
		{"WORKLOAD", true, func(p status.Prospect) string { return model.KindName(p.Kind, p.Name) }},
		{"CAN SLEEP", true, canSleep},
		{"ROUTING", true, func(p status.Prospect) string { return cmp.Or(p.Routing, "-") }},
		{"CPU", true, func(p status.Prospect) string { return amount(p.CPU) }},
		{"MEMORY GiB", true, func(p status.Prospect) string { return amount(p.MemoryGiB) }},
		{"GPU", plan.Total.GPUs > 0, func(p status.Prospect) string { return amount(p.GPUs) }},
		{strings.TrimSpace("A MONTH " + plan.Currency), plan.Total.MonthlyCost != nil,
			func(p status.Prospect) string { return money(p.MonthlyCost) }},
		{"IDLE", watched, share(func(i *status.Idleness) float64 { return i.IdleShare })},
		{"WOULD SLEEP", watched, share(func(i *status.Idleness) float64 { return i.AsleepShare })},
		{"WOULD SAVE", plan.Total.MonthlySaving != nil, func(p status.Prospect) string { return money(p.MonthlySaving) }},
	} {
		if column.shown {
			rows[0] = append(rows[0], column.title)
			for i, item := range plan.Items {
				rows[i+1] = append(rows[i+1], column.cell(item))
			}
		}
	}
	sections := []string{table(rows)}
	for _, item := range plan.Items {
		if !item.CanSleep {
			sections = append(sections, item.Title()+" would stay up:\n"+table(obstacleFacts(item)))
		}
	}
	return strings.Join(append(sections, planSummary(plan, watched)), "\n\n")
}

func canSleep(p status.Prospect) string {
	var names []string
	for _, o := range p.Obstacles {
		names = append(names, o.Name())
	}
	switch {
	case !p.CanSleep:
		return "no: " + strings.Join(names, ", ")
	case p.Enrolled:
		return "yes, enrolled"
	}
	return "yes"
}

func obstacleFacts(p status.Prospect) (facts [][]string) {
	for _, o := range p.Obstacles {
		if facts = append(facts, []string{"In the way:", o.Problem}); o.Cure != "" {
			facts = append(facts, []string{"Cure:", o.Cure})
		}
	}
	return facts
}

func amount(value float64) string {
	return strconv.FormatFloat(math.Round(value*1000)/1000, 'f', -1, 64)
}

func money(value *float64) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprintf("%.2f", *value)
}

func resources(cpu, memory, gpus float64) string {
	if gpus > 0 {
		return fmt.Sprintf("%s cores, %s GiB and %s GPUs", amount(cpu), amount(memory), amount(gpus))
	}
	return fmt.Sprintf("%s cores and %s GiB", amount(cpu), amount(memory))
}

func planSummary(plan status.Plan, watched bool) string {
	can := plan.CanSleep
	requested := resources(can.CPU, can.MemoryGiB, can.GPUs)
	text := fmt.Sprintf("%d of %d could sleep. They request %s", can.Workloads, plan.Total.Workloads, requested)
	switch {
	case can.Workloads == 0:
		return fmt.Sprintf("0 of %d could sleep.", plan.Total.Workloads)
	case can.MonthlyCost == nil:
		text += ". Give --cpu-price and --memory-price to see what that costs."
	default:
		text += ", which cost " + strings.TrimSpace(money(can.MonthlyCost)+" "+plan.Currency) + " a month."
	}
	if can.MonthlySaving != nil {
		text += " As they were used, sleep would save " + money(can.MonthlySaving) + " of that."
	}
	if watched {
		text += "\nAn estimate can be too high, since the counters miss traffic of a few requests a minute."
	}
	return text
}

// foreseen says what torpor why does of a workload that is not enrolled.
func foreseen(p status.Prospect) string {
	verdict, facts := "could sleep", [][]string{}
	if !p.CanSleep {
		verdict, facts = "would stay up", obstacleFacts(p)
	}
	facts = append(facts, routingFacts(p.Routing, p.RoutingCause)...)
	facts = append(append(facts, callFacts(p.Calls)...),
		[]string{"Requests:", resources(p.CPU, p.MemoryGiB, p.GPUs)},
		[]string{"To enrol it:", "torpor enable " + model.KindName(p.Kind, p.Name) + " -n " + p.Namespace})
	return fmt.Sprintf("%s is not enrolled, and %s if it were\n\n%s", p.Title(), verdict, table(facts))
}
