package idle

import (
	"context"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
)

// This file has what is asked just before a request for sleep, whoever has found the app idle, and however.

// LastWord asks an app's query, and the busy-probes of the members of its group. It reports whether the outcome
// is news to the record.
func LastWord(
	ctx context.Context, clients *kube.Clients, prometheus Prometheus, a *app.App, members []*app.App,
) (reason keepawake.Reason, isNews bool) {
	if a.Settings.Query != "" {
		reason = prometheus.KeepAwake(ctx, a.Settings.Query)
	}
	if !reason.Exists() {
		reason = askProbes(ctx, clients, members)
	}
	last := a.Record.Evidence
	return reason, reason != last && (reason.Exists() || last.Code == keepawake.Query || last.Code == keepawake.BusyProbe)
}

// LastWord asks as the function does, and records the outcome for torpor why.
func (j *Judge) LastWord(ctx context.Context, a *app.App) keepawake.Reason {
	reason, isNews := LastWord(ctx, j.Clients, j.options.Prometheus, a, j.Members(a))
	if a = j.App(a.Workload.UID); isNews && a != nil && a.Record != nil {
		if step := lifecycle.RecordEvidence(*a.Record, reason); step.Action == lifecycle.Save {
			_ = j.Write.Save(ctx, a.Workload, step) // If this fails, it is asked again.
		}
	}
	return reason
}

// AskProbes asks the busy-probes of an app's group.
func (j *Judge) AskProbes(ctx context.Context, a *app.App) keepawake.Reason {
	return askProbes(ctx, j.Clients, j.Members(a))
}

func askProbes(ctx context.Context, clients *kube.Clients, members []*app.App) keepawake.Reason {
	for _, member := range members {
		if !member.Settings.BusyProbe.Exists() {
			continue
		}
		pods, err := kube.ListPods(ctx, clients, member.Workload)
		if err != nil {
			return keepawake.BusyProbe.Because("the pods of " + member.Workload.String() + " cannot be listed, to ask their torpor/busy-probe")
		}
		if reason := AskBusyProbe(ctx, member.Settings.BusyProbe, pods); reason.Exists() {
			return reason
		}
	}
	return keepawake.Reason{}
}
