package roommaker

import (
	"context"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/lifecycle"
)

// This file lets a turn end only once the app's torpor/busy-probe says that its work has. A slow probe holds up no round.

const (
	mostDraining = 100
	probeEvery   = time.Second
)

func (m *Maker) passOnDraining(apps []*app.App) {
	if len(m.draining) > 0 {
		return
	}
	for _, a := range apps {
		if a.Record != nil && a.Record.Request.AwaitsProbe && len(m.draining) < mostDraining {
			m.draining <- a.Workload.UID
		}
	}
}

func (m *Maker) followProbes(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(probeEvery):
		}
		for range len(m.draining) {
			if a := m.Cache.App(<-m.draining); a != nil && m.drained(a) && a.Record.Request.AwaitsProbe && !m.AskProbes(ctx, a).Exists() {
				m.save(ctx, a, lifecycle.NoteProbeIdle(*a.Record))
			}
		}
	}
}

// drained reports whether no request is open that could still give the app's group new work.
func (m *Maker) drained(own *app.App) bool {
	open := func(a *app.App) bool { return !m.Cache.Snapshot(a, "").Drained(time.Now()) }
	return !open(own) && !slices.ContainsFunc(m.Cache.GroupOf(own).Apps, func(a *app.App) bool { return a.Workload.Size > 0 && open(a) })
}
