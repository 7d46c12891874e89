package simulation

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"github.com/torpor/torpor/internal/controllers/apps"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has the holder of the Lease, the autoscaler and the CLI. They only read and write: every decision is package
// lifecycle's, and the holder's steps are made by package apps.

func (w *world) observe(seen view) lifecycle.Observation {
	stored := seen.workload
	o := lifecycle.Observation{
		Install: "torpor", Settle: settle, Record: stored.record, Enrolled: !stored.optedOut, Pods: seen.pods, Replicas: seen.replicas, NextClosingID: w.name(),
		HasAffinity: w.sticky,
		Workload: &model.Workload{
			Size: stored.size, Template: strconv.Itoa(stored.template), Revision: strconv.Itoa(stored.template), Observed: stored.observed,
			RolledOut: stored.observed && model.Count(seen.pods, (*model.Pod).Serving) == stored.size,
		},
		Settings: settings.Settings{IdleAfter: idleAfter, StartTimeout: time.Hour, StayInPath: w.stays, Turn: w.turn},
		Routes: []lifecycle.Route{{
			Routing: w.routing, Position: seen.service.position, Wanted: true, Allocated: true, Bound: true, Intact: true,
			Current: w.routing == routing.Selector || seen.service.position == routing.PodsOnly || slices.Equal(seen.service.listed, readyNames(seen.replicas)),
		}},
	}
	w.addCompanion(&o, seen.second)
	w.addPool(&o)
	if stored.risky {
		o.Risks = []risk.Risk{{Name: "shared-service"}}
	}
	if w.withoutAgreement && stored.record != nil {
		o.Replicas = slices.Clone(o.Replicas)
		for i := range o.Replicas {
			o.Replicas[i].Agreed = stored.record.Stored().ClosingID
		}
	}
	return o
}

// reconcile makes the Lease holder's next step. It sees its own writes at once.
func (w *world) reconcile() {
	seen := w.observe(w.holder.view)
	w.memory.Fill(&seen, w.now)
	// Memory has this from the record's text, which the model does without.
	if !seen.Enrolled || seen.Record != nil {
		w.remembered = nil
	}
	if seen.Lost = w.remembered; seen.Enrolled && seen.Record != nil {
		w.remembered = seen.Record
	}
	if seen.Record == nil && !seen.Enrolled && w.holder.second.marked {
		w.saveSwitch(false) // That is the loop of package companions.
	}
	// A write that fails is planned again in a later turn.
	_, _ = apps.Act(context.Background(), &w.memory, &seen, holder{w}, rate.NewLimiter(rate.Inf, 1), w.now)
}

// holder makes the controller's writes on the model.
type holder struct{ *world }

var errConflict = errors.New("the object has changed")

func (w holder) Save(_ context.Context, step lifecycle.Step) error {
	saved := w.save(w.holder.workload, step)
	if w.holder.workload = w.workload; !saved {
		return errConflict
	}
	w.noteWrite()
	return nil
}

func (w holder) Reroute(_ context.Context, _ int, to routing.Position) error {
	if w.holder.service.version != w.service.version {
		return errConflict
	}
	w.service = service{version: w.service.version + 1, position: to}
	if w.routing == routing.Slice && to != routing.PodsOnly {
		w.service.listed = readyNames(w.holder.replicas)
	}
	w.holder.service = w.service
	w.writes++
	return nil
}

func (w holder) Switch(_ context.Context, _ int, set bool) error {
	w.saveSwitch(set)
	return nil
}

func (w holder) ConfirmOldPods(context.Context) error {
	if r := w.workload.record; r != nil && w.workload.observed && w.replicaSetSize == w.workload.size && w.workload.size > 0 {
		w.save(w.workload, lifecycle.TrustSurvivors(*r, w.pods))
	}
	return nil
}

// The model has no helpers, no placeholders, no older ReplicaSets and no managedFields.
func (holder) AddPlaceholder(context.Context) error            { return errors.ErrUnsupported }
func (holder) DropPlaceholder(context.Context, bool) error     { return errors.ErrUnsupported }
func (holder) SaveHelper(context.Context) error                { return nil }
func (holder) ResumeSets(context.Context, stored.Resume) error { return nil }
func (holder) Disown(context.Context, bool) error              { return nil }

// Only an app of a pool is paused.
func (w holder) ReadPool(context.Context) (lifecycle.Pool, error) { return w.pool.read(w.world), nil }

func (w holder) CallPods(_ context.Context, call lifecycle.PodCall) error {
	w.begin(call)
	return nil
}

func (w *world) judge(busy bool) {
	step, idle := lifecycle.Judge(w.observe(w.holder.view), lifecycle.Evidence{Counted: true, Busy: busy}, w.now)
	if w.save(w.holder.workload, step); idle {
		w.requestSleep(false)
	}
}

func (w *world) requestSleep(manual bool) {
	if r := w.workload.record; r != nil && w.workload.size > 0 {
		w.save(w.workload, lifecycle.RequestSleep(*r, lifecycle.SleepRequest{ID: w.name(), Manual: manual}))
	}
}
