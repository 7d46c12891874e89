package simulation

import (
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/object"
	"github.com/torpor/torpor/internal/route"
)

// This file has the holder of the Lease, the autoscaler and the CLI. They only read and write: every decision is package lifecycle's.

func (w *world) observe(seen view) lifecycle.Observation {
	stored := seen.workload
	o := lifecycle.Observation{
		Install: "torpor", Settle: settle, Record: stored.record, Enrolled: !stored.optedOut, Pods: seen.pods, Replicas: seen.replicas, Token: w.name(),
		Workload: &object.Workload{
			Size: stored.size, Template: strconv.Itoa(stored.template), Observed: stored.observed,
			RolledOut: stored.observed && object.Count(seen.pods, (*object.Pod).Serving) == stored.size,
		},
		Settings: app.Settings{IdleAfter: idleAfter, StartTimeout: time.Hour, StayInPath: w.stays},
		Routes: []lifecycle.Route{{
			Routing: w.routing, Position: seen.service.position, Wanted: true, Allocated: true, Bound: true, Intact: true,
			Current: w.routing == app.Selector || seen.service.position == route.Direct || slices.Equal(seen.service.listed, readyNames(seen.replicas)),
		}},
	}
	if stored.risky {
		o.Risks = []app.Risk{{Name: app.SharedService}}
	}
	if w.withoutAgreement && stored.record != nil {
		o.Replicas = slices.Clone(o.Replicas)
		for i := range o.Replicas {
			o.Replicas[i].Agreed = stored.record.Token
		}
	}
	return o
}

// reconcile makes the Lease holder's next step. It sees its own writes at once.
func (w *world) reconcile() {
	seen := w.observe(w.holder.view)
	w.memory.Date(&seen, w.now)
	switch step := lifecycle.Next(seen, w.now); step.Action {
	case lifecycle.Wait:
	case lifecycle.Save, lifecycle.Forget:
		w.save(w.holder.workload, step)
		w.holder.workload = w.workload
	case lifecycle.Vouch:
		w.vouch()
	case lifecycle.Reroute:
		if w.holder.service.version == w.service.version {
			w.service = service{version: w.service.version + 1, position: step.To}
			if w.routing == app.Slice && step.To != route.Direct {
				w.service.listed = readyNames(w.holder.replicas)
			}
			w.holder.service = w.service
			w.writes++
		}
	}
}

func (w *world) vouch() {
	if r := w.workload.record; r != nil && w.workload.observed && w.replicaSetSize == w.workload.size && w.workload.size > 0 {
		record := *r
		record.Suspects = slices.DeleteFunc(slices.Clone(r.Suspects), func(uid types.UID) bool { return w.pod(uid) != nil && w.pod(uid).Live() })
		if len(record.Suspects) < len(r.Suspects) {
			w.save(w.workload, lifecycle.Step{Action: lifecycle.Save, Record: record})
		}
	}
}

func (w *world) judge(busy bool) {
	step, idle := lifecycle.Judge(w.observe(w.holder.view), lifecycle.Evidence{Counted: true, Busy: busy}, w.now)
	if w.save(w.holder.workload, step); idle {
		w.wish(false)
	}
}

func (w *world) wish(commanded bool) {
	if r := w.workload.record; r != nil && w.workload.size > 0 {
		w.save(w.workload, lifecycle.WishSleep(*r, app.Wish{ID: w.name(), Commanded: commanded}))
	}
}
