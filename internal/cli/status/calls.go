package status

import (
	"slices"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/observe"
)

// Calls are an app's place in the graph. Each name is KIND/NAME, or says that the app is of another namespace.
type Calls struct {
	Calls    []string `json:"calls,omitempty"`
	CalledBy []string `json:"calledBy,omitempty"`
	// SleepsWith are the others of its group.
	SleepsWith []string `json:"sleepsWith,omitempty"`
}

func callsOf(cluster *observe.Cluster, a *app.App) (found Calls) {
	add := func(names []string, other *app.App) []string {
		if name := observe.NameFor(other.Workload, a.Workload.Namespace); !slices.Contains(names, name) {
			return append(names, name)
		}
		return names
	}
	for _, call := range cluster.CalleesOf(a) {
		found.Calls = add(found.Calls, call.Callee)
	}
	for _, call := range cluster.CallersOf(a) {
		found.CalledBy = add(found.CalledBy, call.Caller)
	}
	for _, cron := range cluster.PollersOf(a) {
		found.CalledBy = append(found.CalledBy, cron.String())
	}
	if len(cluster.UnknownCallers(a)) > 0 && !slices.Contains(found.CalledBy, observe.Elsewhere) {
		found.CalledBy = append(found.CalledBy, observe.Elsewhere)
	}
	for _, member := range cluster.GroupOf(a).Apps {
		if member.Workload.UID != a.Workload.UID {
			found.SleepsWith = append(found.SleepsWith, member.Workload.String())
		}
	}
	return found
}
