package status

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

func TestJSONHasACodeExactlyWhileAnAppStaysUp(t *testing.T) {
	t.Parallel()
	now := time.Unix(1e9, 0)
	type given struct {
		stored.Record
		settings.Settings
		app.Group
		stored.AppUse
	}
	for name, c := range map[string]struct {
		change func(*given)
		want   keepawake.Code
	}{
		"quiet":         {func(*given) {}, ""},
		"asleep":        {func(g *given) { g.Phase, g.Invalid = stored.PhaseAsleep, "bad" }, ""},
		"on its way":    {func(g *given) { g.SleepRequest.ID = "request" }, ""},
		"in use":        {func(g *given) { g.Open = 1 }, keepawake.InUse},
		"a bad setting": {func(g *given) { g.Invalid = "bad" }, keepawake.BadSetting},
		"never":         {func(g *given) { g.IdleAfter = settings.Never }, keepawake.Never},
		"a rollout":     {func(g *given) { g.StartBegan = now }, keepawake.Starting},
		"a Job":         {func(g *given) { g.Jobs = []*model.Workload{{}} }, keepawake.Group},
		"a rule":        {func(g *given) { g.KeptAwakeByRule, g.RuleCode = "no DLX", keepawake.NoDLX }, keepawake.NoDLX},
		"evidence":      {func(g *given) { g.KeptAwakeByEvidence, g.EvidenceCode = "above 0", keepawake.Query }, keepawake.Query},
		"a member's rule before that": {func(g *given) {
			member := &app.App{Workload: &model.Workload{Size: 1}, Record: &lifecycle.Record{Rule: keepawake.NoDLX.Because("no DLX")}}
			member.Workload.UID, g.Apps, g.KeptAwakeByEvidence = "other", []*app.App{member}, "above 0"
		}, keepawake.Group},
		"a member's work before stray traffic": {func(g *given) {
			member := &app.App{Workload: &model.Workload{Size: 1}, Record: &lifecycle.Record{Evidence: keepawake.BusyProbe.Because("at work")}}
			member.Workload.UID, g.Apps, g.KeptAwakeByEvidence, g.EvidenceCode = "other", []*app.App{member}, "traffic", keepawake.Traffic
		}, keepawake.Group},
		"warm":           {func(g *given) { g.WarmSince, g.KeepWarm = now, time.Hour }, keepawake.Warm},
		"warm, and used": {func(g *given) { g.WarmSince, g.KeepWarm, g.LastUse = now.Add(-time.Second), time.Hour, now }, ""},
		"a newer reason": {func(g *given) { g.KeptAwakeByRule, g.RuleCode = "it is new", "new" }, "new"},
		"an older one":   {func(g *given) { g.KeptAwakeByRule = "it is old" }, keepawake.Other},
	} {
		g := given{Record: stored.Record{Phase: stored.PhaseDrowsy, IdleSince: now}}
		c.change(&g)
		a := &app.App{Workload: &model.Workload{Size: 1}, Settings: g.Settings, Record: new(lifecycle.FromStored(g.Record))}
		var got struct {
			Next   string
			Reason *struct{ Code keepawake.Code }
		}
		text := stored.Encode(describe(a, surroundings{Group: g.Group}, g.AppUse, now))
		if json.Unmarshal([]byte(text), &got) != nil || (got.Reason != nil) != (c.want != "") || got.Reason != nil && got.Reason.Code != c.want ||
			strings.HasPrefix(got.Next, "stays up") != (c.want != "") {
			t.Errorf("%s: got %s, want the code %q", name, text, c.want)
		}
	}
}

func TestStatusTellsOfWarmthTurnsAndTheQueue(t *testing.T) {
	t.Parallel()
	now := time.Unix(1e9, 0)
	idle, queue := now.Add(-20*time.Minute), stored.Queue{Place: 2, For: "nvidia.com/gpu: others have waited longer", Behind: true, Noted: now}
	for want, record := range map[string]stored.Record{
		"turns warm in 15m, unless it is used":                           {Phase: stored.PhaseDrowsy, IdleSince: now},
		"stays up: it is warm for 55m more, or until its room is needed": {Phase: stored.PhaseDrowsy, IdleSince: idle, WarmSince: now},
		"gives way to job/train, unless it is used first":                {Phase: stored.PhaseDrowsy, SleepRequest: stored.SleepRequest{ID: "1", For: "job/train"}},
		"wakes to 1 on a connection; it gave way to job/train": {
			Phase: stored.PhaseAsleep, Since: now, WakeTo: 1, GaveWay: stored.GaveWay{At: now, To: "job/train"}, Queue: stored.Queue{Behind: true, Noted: now},
		},
		"wakes to 1 on a connection; its last start failed: it crashed":          {Phase: stored.PhaseAsleep, Since: now, WakeTo: 1, LastFailure: stored.Failure{At: idle, Detail: "it crashed"}},
		"wakes to 1 on a connection":                                             {Phase: stored.PhaseAsleep, Since: now, WakeTo: 1, GaveWay: stored.GaveWay{At: idle, To: "job/train"}},
		"is number 2 in the queue for nvidia.com/gpu: others have waited longer": {Phase: stored.PhaseAsleep, QueuedWake: stored.WakeCause{At: now}, Queue: queue},
	} {
		a := &app.App{Workload: &model.Workload{}, Settings: settings.Settings{IdleAfter: 15 * time.Minute, KeepWarm: time.Hour}, Record: new(lifecycle.FromStored(record))}
		if got := describe(a, surroundings{}, stored.AppUse{}, now); got.Next != want || (got.Queue != nil) != (record.Queue == queue) {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

func TestStatusIsTrueOfWorkersAndFailedStarts(t *testing.T) {
	t.Parallel()
	now := time.Unix(1e9, 0)
	asleep, failed := stored.Record{Phase: stored.PhaseAsleep, Since: now, WakeTo: 2}, stored.Record{Phase: stored.PhaseWaking, StartFailed: true, LastFailure: stored.Failure{At: now, Detail: "no image"}}
	retried := failed
	retried.RetryWanted = true
	for _, c := range []struct {
		record stored.Record
		given  settings.Settings
		want   string
	}{
		{asleep, settings.Settings{}, "Asleep: wakes to 2 on torpor wake"},
		{asleep, settings.Settings{Query: "jobs"}, "Asleep: wakes to 2 on torpor wake, or once its torpor/query is above 0"},
		{asleep, settings.Settings{Group: "shop"}, "Asleep: wakes to 2 with its group"},
		{failed, settings.Settings{}, "Failed: its start failed, and the next caller tries again: no image"},
		{retried, settings.Settings{}, "Waking: its start failed, and the next caller tries again: no image"},
	} {
		a := &app.App{Workload: &model.Workload{}, Settings: c.given, Record: new(lifecycle.FromStored(c.record))}
		if got := describe(a, surroundings{lacksService: true}, stored.AppUse{}, now); string(got.Phase)+": "+got.Next != c.want {
			t.Errorf("got %+v, want %q", got, c.want)
		}
	}
}
