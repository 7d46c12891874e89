package simulation

import (
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// excuses say where someone else has done the harm. Each covers that harm alone, and ends with it.
type excuses struct {
	// stopped means that a person has scaled the running app to zero, and nobody has asked for it since.
	stopped bool
	// reset means that a deploy has undone the redirect, and down that someone may have left the app without a pod.
	reset, down bool
	// repaired is when the Service was last put right, and recovered when the app was last up again.
	repaired, recovered time.Time
	// taken are the pods that a person has scaled away, and those that giveUpPods excuses.
	taken []types.UID
}

// giveUpPods excuses the loss of the pods that there are, until the app is up again.
func (w *world) giveUpPods() {
	w.down = true
	for _, pod := range w.pods {
		w.taken = append(w.taken, pod.UID)
	}
}

// tally shows that the schedules reach what they are meant to.
type tally struct {
	sleeps, wakes, answered int
	// afterStop counts the times that every rule was checked after a person's scale to zero.
	afterStop int
	// busyTurns counts the turns that have ended while callers were held.
	busyTurns, stepsBack int
}

func (w *world) checkWrite(step lifecycle.Step) {
	before := w.workload.record
	switch {
	case step.Action == lifecycle.Save && step.Record.Phase() == stored.PhaseStopped && (before == nil || before.Phase() != stored.PhaseStopped) && !w.workload.zeroByHand():
		w.fail("rule 4: an app is stopped that nobody stopped")
	case step.Action == lifecycle.Save && !reflect.DeepEqual(lifecycle.FromStored(step.Record.Stored()), step.Record):
		w.fail("a record is not the same once it has been stored")
	case step.Size == nil:
	case *step.Size > 0 && w.stopped:
		w.fail("rule 5: Torpor woke an app that a person had stopped")
	case *step.Size > 0:
	case step.Record.QueuedWake().Exists() && before.Phase() == stored.PhaseWaking && before.Queue.Behind:
		w.stepsBack++
	case before == nil || before.Phase() != stored.PhaseClosing:
		w.fail("rule 2: a write to zero did not come from Closing")
	case before.IsPaused():
	case !before.StartHasFailed() && !before.RequestAccepted():
		w.fail("rule 3: an app went to zero that nobody had found idle")
	case w.workload.risky || w.workload.optedOut:
		w.fail("rule 6: an app at risk, or one that has opted out, went to zero")
	default:
		if w.sleeps++; before.EndsTurn() && len(w.requests) > 0 {
			w.busyTurns++
		}
	}
}

// checkRefusal goes by what the replica has seen, which may be old.
func (w *world) checkRefusal(by *replica, refusal *gate.Refusal) {
	failed := by.workload.record != nil && by.workload.record.StartHasFailed() && refusal.Cause == string(diagnose.Image)
	if !failed && (refusal.Cause != "stopped" || !by.workload.zeroByHand()) {
		w.fail("rule 2: a request was refused, as " + refusal.Cause)
	}
}

func (w *world) checkRules() {
	for _, q := range w.requests {
		if pod := w.pod(q.pod); q.pod != "" && (pod == nil || !pod.Live()) && !slices.Contains(w.taken, q.pod) {
			w.fail("rule 2: a request is at work in a pod that was taken away")
		}
	}
	up := w.replicaSetSize > 0 && w.workload.observed && w.serving() && w.replicaSetSize == w.workload.size
	if w.down && up && !w.broken {
		w.down, w.recovered = false, w.now
		w.taken = slices.DeleteFunc(w.taken, func(uid types.UID) bool { return w.pod(uid) != nil && w.pod(uid).Live() })
	}
	if r := w.workload.record; w.reset && r != nil && (w.service.position == routing.ProxyOnly || r.Phase() == stored.PhaseAwake && up) {
		w.reset, w.repaired = false, w.now
	}
	if w.reset || w.now.Sub(w.repaired) <= settle {
		return
	}
	down := w.down || w.now.Sub(w.recovered) <= settle
	if !down && w.everStopped {
		w.afterStop++
	}
	pods, replicas := w.endpoints()
	if len(pods)+len(replicas) == 0 && !down {
		w.fail("rule 1: the Service leads nowhere")
	}
	for _, uid := range pods {
		if pod := w.pod(uid); (pod == nil || !pod.Live()) && !slices.Contains(w.taken, uid) {
			w.fail("rule 1: the Service leads to a pod that was taken away")
		}
	}
	for _, name := range replicas {
		if !slices.ContainsFunc(w.dlx, func(r *replica) bool { return r.name == name }) {
			w.fail("rule 1: the Service leads to a DLX that is gone")
		}
	}
}

func (w *world) serving() bool { return slices.ContainsFunc(w.pods, (*model.Pod).Serving) }

func (w *world) startFails() bool {
	return slices.ContainsFunc(w.pods, func(pod *model.Pod) bool { return pod.Finding.Final })
}

// checkRest checks a world in which nothing moves any more.
func (w *world) checkRest() {
	r, size, position := w.workload.record, w.workload.size, w.service.position
	switch {
	case len(w.requests) > 0 && !w.workload.zeroByHand() && !w.startFails():
		w.fail("a request is held for good")
	case w.stopped && size != 0:
		w.fail("rule 5: a stopped app runs")
	case w.workload.optedOut && (r != nil || position != routing.PodsOnly || size == 0 && !w.workload.byHand):
		w.fail("rule 4: an app that has opted out is not restored")
	case w.workload.optedOut:
	case r == nil || r.Request.ID != "" || r.ShownPhase() == stored.PhaseClosing || r.AwaitsStart() && w.pool != nil || r.Phase() == stored.PhaseWaking && !r.StartHasFailed():
		w.fail("the app is stranded between phases")
	case r.Phase() == stored.PhaseAsleep && (size != 0 || position == routing.PodsOnly || w.workload.risky):
		w.fail("rules 1 and 6: a sleeping app runs, cannot be woken, or is at risk")
	case r.Phase() == stored.PhaseStopped && (!w.workload.zeroByHand() || position != routing.PodsOnly):
		w.fail("rules 4 and 5: an app is stopped that nobody stopped, or is not restored")
	case r.Phase() == stored.PhaseAwake && position != routing.PodsOnly && w.serving():
		w.fail("rule 4: an Awake app is not handed back")
	case r.Phase() == stored.PhaseDrowsy && position != routing.ProxyOnly:
		w.fail("rule 1: a Drowsy app is not redirected")
	}
}
