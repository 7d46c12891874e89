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

// This file has Torpor's parts. They only read and write: every decision is package lifecycle's.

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

type replica struct {
	name     string
	started  time.Time
	workload workload
	pods     []*object.Pod
	ready    bool
	// draining is when it was told to stop, and unlisted since when no slice has had it.
	draining, unlisted time.Time
	last               time.Time
	agreed             string
}

// A request is held until it has a pod, and then at work until it ends.
type request struct {
	at  *replica
	pod types.UID
}

func (w *world) addReplica() *replica {
	r := &replica{name: w.name(), started: w.now, workload: w.workload, pods: w.pods}
	w.dlx = append(w.dlx, r)
	w.replicas = append(slices.Clone(w.replicas), lifecycle.Replica{Name: r.name, Heard: w.now})
	return r
}

func (w *world) use(r *replica) lifecycle.Use {
	use := lifecycle.Use{Last: r.last}
	for _, q := range w.requests {
		if q.at == r && q.pod == "" {
			use.Held++
		} else if q.at == r {
			use.Active++
		}
	}
	return use
}

func (w *world) publish(r *replica) {
	use := w.use(r)
	w.replicas = slices.Clone(w.replicas)
	w.replicas[slices.Index(w.dlx, r)] = lifecycle.Replica{
		Name: r.name, Ready: r.ready && r.draining.IsZero(), Draining: !r.draining.IsZero(),
		Heard: w.now, Started: r.started, Open: use.Held + use.Active, LastUse: use.Last, Agreed: r.agreed,
	}
}

// admit is the gate: it forwards or refuses what a replica holds, by the replica's own view.
func (w *world) admit(r *replica, before *app.Record) {
	record := r.workload.record
	admission := lifecycle.Admit(record, r.workload.size)
	newFailure := record != nil && record.Failed && before != nil && !record.Failure.At.Equal(before.Failure.At)
	backend := slices.IndexFunc(r.pods, func(pod *object.Pod) bool { return pod.Ready && lifecycle.Trusted(record, pod) })
	w.requests = slices.DeleteFunc(w.requests, func(q *request) bool {
		switch {
		case q.at != r || q.pod != "":
		case admission == lifecycle.Refuse || newFailure:
			w.checkRefusal(newFailure)
			return true
		case admission == lifecycle.Forward && backend >= 0 && w.pod(r.pods[backend].UID) != nil:
			q.pod = r.pods[backend].UID
		}
		return false
	})
}

// serve is a replica's worker. With fresh it first catches up on the workload.
func (w *world) serve(r *replica, fresh bool) {
	before := r.workload.record
	if fresh {
		r.workload = w.workload
	}
	w.admit(r, before)
	var wake bool
	r.agreed, wake = lifecycle.Answer(r.workload.record, r.workload.size, w.use(r))
	if wake {
		if w.save(r.workload, lifecycle.Wake(*r.workload.record, r.workload.size, "a request", w.now)) {
			w.wakes++
		}
		before, r.workload = r.workload.record, w.workload
		w.admit(r, before)
	}
}

// roll takes a rolling restart of the DLX one step further. It starts one if begin says so.
func (w *world) roll(begin bool) {
	oldest, newest := w.dlx[0], w.dlx[len(w.dlx)-1]
	switch use := w.use(oldest); {
	case len(w.dlx) == 2 && begin:
		w.addReplica()
	case len(w.dlx) == 2:
	case !newest.ready:
		if w.now.Sub(newest.started) > 2*lag {
			newest.ready = true
			w.publish(newest)
		}
	case oldest.draining.IsZero():
		oldest.draining = w.now
		w.publish(oldest)
	case slices.Contains(w.service.listed, oldest.name):
		oldest.unlisted = time.Time{}
	case oldest.unlisted.IsZero():
		oldest.unlisted = w.now
	case w.now.Sub(oldest.unlisted) >= settle && use.Held+use.Active == 0:
		w.dlx, w.replicas = w.dlx[1:], w.replicas[1:]
	}
}

func (w *world) arrive(pick int) {
	pods, replicas := w.endpoints()
	if len(pods)+len(replicas) == 0 {
		return
	}
	if pick %= len(pods) + len(replicas); pick < len(pods) {
		w.answered++
		return
	}
	for _, r := range w.dlx {
		if r.name == replicas[pick-len(pods)] {
			// No two things happen at one instant.
			w.now = w.now.Add(time.Microsecond)
			r.last, w.requests = w.now, append(w.requests, &request{at: r})
			w.admit(r, r.workload.record)
		}
	}
}

func (w *world) finishRequests() {
	w.requests = slices.DeleteFunc(w.requests, func(q *request) bool {
		if q.pod != "" {
			q.at.last = w.now
			w.answered++
		}
		return q.pod != ""
	})
}
