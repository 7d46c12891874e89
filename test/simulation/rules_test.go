package simulation

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/object"
	"github.com/torpor/torpor/internal/route"
)

// excuses say where someone else has done the harm.
type excuses struct {
	// stopped means that a person has scaled the running app to zero, and nobody has asked for it since.
	stopped     bool
	everStopped bool
	everBroken  bool
	// reset means that a deploy has undone the redirect, and repaired is when the Service was last put right.
	reset    bool
	repaired time.Time
	// forgotten are the pods from when a deploy dropped the record.
	forgotten     []types.UID
	everForgotten bool
}

// tally shows that the schedules reach what they are meant to.
type tally struct{ sleeps, wakes, answered int }

func (w *world) checkWrite(step lifecycle.Step) {
	before := w.workload.record
	switch {
	case step.Size == nil:
	case *step.Size > 0 && w.stopped:
		w.fail("rule 5: Torpor woke an app that a person had stopped")
	case *step.Size > 0:
	case before == nil || before.Phase != app.Closing:
		w.fail("rule 2: a write to zero did not come from Closing")
	case !before.Failed && before.Wish.Accepted.IsZero():
		w.fail("rule 3: an app went to zero that nobody had found idle")
	case w.workload.risky || w.workload.optedOut:
		w.fail("rule 6: an app at risk, or one that has opted out, went to zero")
	default:
		w.sleeps++
	}
}

func (w *world) checkRefusal(failedStart bool) {
	if failedStart && !w.everBroken || !failedStart && !w.everStopped {
		w.fail("rule 2: a request was refused")
	}
}

func (w *world) checkRules() {
	if w.everStopped {
		return
	}
	for _, q := range w.requests {
		if pod := w.pod(q.pod); q.pod != "" && (pod == nil || !pod.Live()) && !slices.Contains(w.forgotten, q.pod) {
			w.fail("rule 2: a request is at work in a pod that was taken away")
		}
	}
	if r := w.workload.record; w.reset && r != nil &&
		(w.service.position == route.Diverted || r.Phase == app.Awake && w.replicaSetSize > 0 && w.workload.observed && w.serving() && w.replicaSetSize == w.workload.size) {
		w.reset, w.repaired = false, w.now
	}
	if w.reset || w.now.Sub(w.repaired) <= settle {
		return
	}
	pods, replicas := w.endpoints()
	if len(pods)+len(replicas) == 0 && !w.everBroken && !w.everForgotten {
		w.fail("rule 1: the Service leads nowhere")
	}
	for _, uid := range pods {
		if pod := w.pod(uid); (pod == nil || !pod.Live()) && !slices.Contains(w.forgotten, uid) {
			w.fail("rule 1: the Service leads to a pod that was taken away")
		}
	}
	for _, name := range replicas {
		if !slices.ContainsFunc(w.dlx, func(r *replica) bool { return r.name == name }) {
			w.fail("rule 1: the Service leads to a DLX that is gone")
		}
	}
}

func (w *world) serving() bool { return slices.ContainsFunc(w.pods, (*object.Pod).Serving) }

// checkRest checks a world in which nothing moves any more.
func (w *world) checkRest() {
	r, size, position := w.workload.record, w.workload.size, w.service.position
	switch {
	case len(w.requests) > 0 && !w.everStopped && !w.everBroken:
		w.fail("a request is held for good")
	case w.stopped && size != 0:
		w.fail("rule 5: a stopped app runs")
	case w.workload.optedOut && (r != nil || position != route.Direct || size == 0 && !w.everStopped):
		w.fail("rule 4: an app that has opted out is not restored")
	case w.workload.optedOut:
	case r == nil || r.Wish.ID != "" || r.Phase == app.Closing || r.Phase == app.Waking && !r.Failed:
		w.fail("the app is stranded between phases")
	case r.Phase == app.Asleep && (size != 0 || position == route.Direct || w.workload.risky):
		w.fail("rules 1 and 6: a sleeping app runs, cannot be woken, or is at risk")
	case r.Phase == app.Stopped && (!w.everStopped || position != route.Direct):
		w.fail("rules 4 and 5: an app is stopped that nobody stopped, or is not restored")
	case r.Phase == app.Awake && position != route.Direct && w.serving():
		w.fail("rule 4: an Awake app is not handed back")
	case r.Phase == app.Drowsy && position != route.Diverted:
		w.fail("rule 1: a Drowsy app is not redirected")
	}
}
