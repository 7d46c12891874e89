package resourcescaler

import (
	"context"

	scalertypes "github.com/v3io/scaler-types"

	"github.com/torpor/torpor/internal/actions"
	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/idle"
	"github.com/torpor/torpor/internal/keepawake"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/model"
)

// This file has what is asked just before a request for sleep, whichever host has found the app idle, and however.

func (s *scaler) sleepOptions(ctx context.Context, resource scalertypes.Resource) actions.SleepOptions {
	options := actions.SleepOptions{KeepAwake: func(a *app.App) keepawake.Reason { return s.lastWord(ctx, a) }}
	s.mu.Lock()
	defer s.mu.Unlock()
	options.IdleFor = s.verdicts[resource.Name]
	delete(s.verdicts, resource.Name)
	// An attached host judges from a cache, which may lag. Any other caller may keep its resources for as long as it likes.
	if s.judge != nil {
		options.Outdated = func(w *model.Workload, r *lifecycle.Record) bool { return outdated(resource, w, r) }
	}
	return options
}

// lastWord asks the app's query and its group's busy-probes, and records the outcome for torpor why.
func (s *scaler) lastWord(ctx context.Context, a *app.App) (reason keepawake.Reason) {
	if a.Settings.Query != "" {
		s.mu.Lock()
		prometheus := s.prometheus
		s.mu.Unlock()
		reason = prometheus.KeepAwake(ctx, a.Settings.Query)
	}
	if !reason.Exists() {
		reason = s.askBusyProbes(ctx, a)
	}
	if reason.Exists() || a.Record.Evidence.Code == keepawake.Query || a.Record.Evidence.Code == keepawake.BusyProbe {
		if err := s.actions.RecordEvidence(ctx, a, reason); err != nil {
			s.log.WarnWith("Cannot record why an app stays up", "app", a.Workload.Title(), "error", err.Error())
		}
	}
	return reason
}

func (s *scaler) askBusyProbes(ctx context.Context, a *app.App) keepawake.Reason {
	members := []*app.App{a}
	if cached, _ := s.joined(ctx); cached != nil && len(cached.GroupOf(a).Apps) > 0 {
		members = cached.GroupOf(a).Apps
	}
	for _, member := range members {
		if !member.Settings.BusyProbe.Exists() {
			continue
		}
		pods, err := kube.ListPods(ctx, s.actions.Clients, member.Workload)
		if err != nil {
			return keepawake.BusyProbe.Because("the pods of " + member.Workload.String() + " cannot be listed, to ask their torpor/busy-probe")
		}
		if reason := idle.AskBusyProbe(ctx, member.Settings.BusyProbe, pods); reason.Exists() {
			return reason
		}
	}
	return keepawake.Reason{}
}
