package apps

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/torpor/torpor/internal/controllers/loop"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// soon is when to look again at something that no watch reports.
const soon = 100 * time.Millisecond

// Writes are those of lifecycle's actions, for one observation of an app. Each fails if its object has changed since.
// The simulation makes them on its model.
type Writes interface {
	// Save makes a step that writes or removes the record.
	Save(ctx context.Context, step lifecycle.Step) error
	Reroute(ctx context.Context, route int, to routing.Position) error
	Switch(ctx context.Context, companion int, set bool) error
	SaveHelper(ctx context.Context) error
	AddPlaceholder(ctx context.Context) error
	DropPlaceholder(ctx context.Context, spare bool) error
	ConfirmOldPods(ctx context.Context) error
	ResumeSets(ctx context.Context, from stored.Resume) error
	// ReadPool reads the app's pool from the API server.
	ReadPool(ctx context.Context) (lifecycle.Pool, error)
	// CallPods begins a call, whose Outcome later observations have.
	CallPods(ctx context.Context, call lifecycle.PodCall) error
	// Disown takes Torpor out of the managedFields of the routes, and first of the workload's if that is asked.
	Disown(ctx context.Context, workload bool) error
}

// Act makes the steps that are planned for an app, and returns when to look again although nothing has changed, or 0.
func Act(
	ctx context.Context, m *lifecycle.Memory, seen *lifecycle.Observation, to Writes, pace *rate.Limiter, now time.Time,
) (after time.Duration, failure error) {
	for _, step := range m.Plan(*seen, pace, now) {
		step, err := confirmPlace(ctx, step, seen, to)
		if err != nil {
			return 0, err
		}
		again, err := apply(ctx, step, to)
		if loop.IsDenied(err) {
			m.Refused(seen, step, err.Error(), now)
		} else if err == nil && step.Action == lifecycle.Reroute {
			m.Rerouted(seen.Routes[step.Route], step.To)
		}
		after, failure = cmp.Or(after, again), cmp.Or(failure, err)
	}
	if paused := m.PausedFor(now); paused > 0 {
		after = min(cmp.Or(after, paused), paused)
	}
	return after, failure
}

// confirmPlace returns a step, or what to do instead if the place that it needs is taken.
func confirmPlace(ctx context.Context, step lifecycle.Step, seen *lifecycle.Observation, to Writes) (lifecycle.Step, error) {
	if !step.NeedsPlace {
		return step, nil
	}
	pool, err := to.ReadPool(ctx)
	if err == nil && pool.Vacancies(seen.Workload.UID) < 1 {
		return lifecycle.GiveBack(*seen.Record), nil
	}
	return step, err
}

func apply(ctx context.Context, step lifecycle.Step, to Writes) (again time.Duration, err error) {
	switch step.Action {
	case lifecycle.Wait:
		return step.After, nil
	case lifecycle.Disown:
		return step.After, to.Disown(ctx, true)
	case lifecycle.Reroute:
		return soon, to.Reroute(ctx, step.Route, step.To)
	case lifecycle.SetSwitch, lifecycle.RestoreSwitch:
		return soon, to.Switch(ctx, step.Companion, step.Action == lifecycle.SetSwitch)
	case lifecycle.SaveHelper:
		return soon, to.SaveHelper(ctx)
	case lifecycle.AddPlaceholder:
		return soon, to.AddPlaceholder(ctx)
	case lifecycle.DropPlaceholder, lifecycle.DropSparePlaceholder:
		return soon, to.DropPlaceholder(ctx, step.Action == lifecycle.DropSparePlaceholder)
	case lifecycle.ConfirmOldPods:
		return soon, to.ConfirmOldPods(ctx)
	case lifecycle.CallPods:
		return 0, to.CallPods(ctx, step.Call)
	case lifecycle.ResumeRelease:
		err = to.ResumeSets(ctx, step.From)
	case lifecycle.Forget:
		err = to.Disown(ctx, false)
	case lifecycle.Save:
	}
	if err != nil {
		return 0, err
	}
	return 0, to.Save(ctx, step)
}
