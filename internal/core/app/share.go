package app

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has the apps that are behind one Service. One of them leads: its controller redirects the Service, and its
// DLX ports take the callers of all.

// CanShare reports whether the app can sleep and wake with others behind its Service. Metrics judge one app alone.
func (a *App) CanShare() bool {
	return a.Settings.Enabled && len(a.Settings.Metrics) == 0 && a.Workload.DeletionTimestamp == nil && !a.Workload.Finished()
}

// LeftOut reports whether the app stays at zero when its group wakes.
func (a *App) LeftOut() bool {
	r := a.Record
	return a.Workload.Size == 0 && (r == nil || r.Phase() == stored.PhaseStopped || r.Sleep().DetachedFromGroup)
}

// FullSize returns how many pods the app has when it runs.
func (a *App) FullSize() int32 {
	if a.Workload.Size > 0 || a.Record == nil {
		return a.Workload.Size
	}
	return max(cmp.Or(a.Record.WakeTo, a.Record.Size), 1)
}

// LeaderFirst sorts the apps behind a Service, whose redirect may have an owner. That one goes on leading while it takes
// part. Otherwise the app leads that starts first and stops last.
func LeaderFirst(apps []*App, owner types.UID) {
	rank := func(a *App) int {
		switch {
		case a.LeftOut() && (a.Record == nil || a.Record.Phase() == stored.PhaseStopped):
			return 3
		case a.LeftOut():
			return 2
		case a.Workload.UID != owner:
			return 1
		}
		return 0
	}
	slices.SortFunc(apps, func(a, b *App) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Settings.Order, b.Settings.Order), model.Compare(a.Workload, b.Workload))
	})
}
