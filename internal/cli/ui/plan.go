package ui

import (
	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/core/app"
)

// servePlan answers as torpor plan does for a namespace, or with -A for an empty one.
func servePlan(x *exchange) error {
	ctx, namespace := x.request.Context(), x.request.URL.Query().Get("namespace")
	planner, err := status.OpenPlanner(ctx, x.Clients, namespace, status.Unnamed(namespace), func(*app.App) bool { return false })
	if err != nil {
		return err
	}
	defer planner.Close()
	archive, err := status.OpenArchive(ctx, x.Clients, namespace, nil)
	if err != nil {
		return err
	}
	var note string
	planner.Prices, note, err = pricesOf(ctx, archive)
	if err != nil {
		return err
	}
	plan := planner.Plan()
	if note != "" {
		plan.Notes = append(plan.Notes, note)
	}
	return send(x, plan)
}
