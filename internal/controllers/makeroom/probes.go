package makeroom

import (
	"context"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
)

// This file lets a turn end only once the app's torpor/busy-probe says that its work has. A slow probe holds up no round.

const (
	mostDraining = 100
	probeEvery   = time.Second
)

func (m *maker) passOnDraining(apps []*app.App) {
	if len(m.draining) > 0 {
		return
	}
	for _, a := range apps {
		if a.Record != nil && a.Record.Request.AwaitsProbe && len(m.draining) < mostDraining {
			m.draining <- a.Workload.UID
		}
	}
}

func (m *maker) followProbes(ctx context.Context) {
	for kube.Pause(ctx, probeEvery) {
		for range len(m.draining) {
			if a := m.App(<-m.draining); a != nil && m.drained(a) && a.Record.Request.AwaitsProbe && !m.judge.AskProbes(ctx, a).Exists() {
				m.save(ctx, a, lifecycle.NoteProbeIdle(*a.Record))
			}
		}
	}
}

// drained reports whether no request is open that could still give the app's group new work.
func (m *maker) drained(own *app.App) bool {
	open := func(a *app.App) bool { return !m.Snapshot(a, "", time.Now()).Drained(time.Now()) }
	return !open(own) && !slices.ContainsFunc(m.GroupOf(own).Apps, func(a *app.App) bool { return a.Workload.Size > 0 && open(a) })
}
