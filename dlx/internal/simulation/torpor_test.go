package simulation

import (
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/risk"
	"github.com/torpor/torpor/internal/routing"
	"github.com/torpor/torpor/internal/settings"
)

// This file has the holder of the Lease, the autoscaler and the CLI. They only read and write: every decision is package lifecycle's.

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
	switch step := lifecycle.Next(seen, w.now); step.Action {
	case lifecycle.Wait:
		// The controller finds a companion whose workload is no app any more by its mark.
		if seen.Record == nil && !seen.Enrolled && w.holder.second.marked {
			w.saveSwitch(false)
		}
	case lifecycle.Save, lifecycle.ResumeRelease, lifecycle.Forget:
		w.save(w.holder.workload, step)
		w.holder.workload = w.workload
	case lifecycle.SetSwitch, lifecycle.RestoreSwitch:
		w.saveSwitch(step.Action == lifecycle.SetSwitch)
	case lifecycle.ConfirmOldPods:
		w.confirmOldPods()
	case lifecycle.Reroute:
		if w.holder.service.version == w.service.version {
			w.service = service{version: w.service.version + 1, position: step.To}
			if w.routing == routing.Slice && step.To != routing.PodsOnly {
				w.service.listed = readyNames(w.holder.replicas)
			}
			w.holder.service = w.service
			w.writes++
		}
	}
}

func (w *world) confirmOldPods() {
	if r := w.workload.record; r != nil && w.workload.observed && w.replicaSetSize == w.workload.size && w.workload.size > 0 {
		record := *r
		record.OldPods = slices.DeleteFunc(slices.Clone(r.OldPods), func(uid types.UID) bool { return w.pod(uid) != nil && w.pod(uid).Live() })
		if len(record.OldPods) < len(r.OldPods) {
			w.save(w.workload, lifecycle.Step{Action: lifecycle.Save, Record: record})
		}
	}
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
