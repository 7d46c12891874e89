// Package controllers lists the loops that run, and where. Each has a folder here.
package controllers

import (
	"context"

	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/controllers/apps"
	"github.com/torpor/torpor/internal/controllers/booksavings"
	"github.com/torpor/torpor/internal/controllers/companions"
	"github.com/torpor/torpor/internal/controllers/cronjobs"
	"github.com/torpor/torpor/internal/controllers/idle"
	"github.com/torpor/torpor/internal/controllers/loop"
	"github.com/torpor/torpor/internal/controllers/makeroom"
	"github.com/torpor/torpor/internal/controllers/ports"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/room"
)

// Lead runs the loops of the install's leader, whenever this process holds the Lease. Every DLX and autoscaler pod
// competes for that, and so does torpor release. It returns when ctx ends.
func Lead(ctx context.Context, env *loop.Env, metrics *apps.Metrics) {
	elect(ctx, env, install.LeaseName, func(term context.Context) {
		table := ports.New(term, env)
		loop.All(term,
			table.Run,
			func(ctx context.Context) { apps.Run(ctx, env, table, metrics) },
			func(ctx context.Context) { cronjobs.Run(ctx, env) },
			func(ctx context.Context) { companions.Run(ctx, env) },
		)
	})
}

// Judge runs the loops of the autoscaler, until ctx ends.
func Judge(ctx context.Context, env *loop.Env, judge *idle.Judge, allocator room.Allocator, serves string) {
	loop.All(ctx, judge.Run, judge.WakeForQueries, func(ctx context.Context) {
		// Two makers of room would undo each other's queue, since each goes by its own memory and verdicts. One that judges
		// only a part of the install would take the other apps for busy, and so stays out.
		if !env.Install().Within(serves) {
			return
		}
		elect(ctx, env, leases.RoomLeaseName, func(term context.Context) {
			loop.All(term,
				func(ctx context.Context) { makeroom.Run(ctx, env, judge, allocator) },
				func(ctx context.Context) { booksavings.Run(ctx, env) },
			)
		})
	})
}

func elect(ctx context.Context, env *loop.Env, lease string, work func(term context.Context)) {
	leases.Election{Clients: env.Clients, Install: env.Install, Lease: lease, Log: env.Log}.Run(ctx, work)
}

// NewMetrics returns a prometheus.Collector for Lead to count in.
func NewMetrics() *apps.Metrics { return apps.NewMetrics() }
