package lifecycle

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// Memory knows how long what is observed has been so. Losing it is safe: every wait starts again. It needs no clock but
// the observer's own.
type Memory struct {
	routes []Route
	// last is the text of the last record. The cache has the same text, so it takes no memory of its own.
	last string
	// waits is nil while all of them are zero, as they are for the thousands of apps that sleep.
	waits *waits
	// sleptWith is the Metadata that the workload had at zero.
	sleptWith string
	// takenOut counts how often the pods have been taken out of each Service since the app reached stage.
	takenOut map[string]int
	stage    stage

	place place
	// refusal is nil unless the server has refused one of the app's steps.
	refusal *refusal
	// mutations counts Torpor's writes in a row with which the pod template has changed, and mutatedAt is the last.
	mutations int
	mutatedAt time.Time
}

// waits say since when conditions have held.
type waits struct {
	serving, risky, unbound, deployed, unanswered, deaf, unopposed, faulty, vacant time.Time
	// start is the record's time of the start that is under way, which another machine may have written.
	start, startSeen time.Time
	excusedRestarts  int32
	// queue is the record's time of its Queue, which another machine has written too.
	queue, queueSeen time.Time
	// members is when incomplete last changed.
	members    time.Time
	incomplete bool
}

// A stage tells apart the states that move an app's routes.
type stage struct {
	phase    stored.Phase
	accepted bool
}

// mostTakeOuts is how often in one stage the pods are taken out of a Service whose operator puts them back.
const mostTakeOuts = 4

// Rerouted notes a Reroute step that has been made.
func (m *Memory) Rerouted(r Route, to routing.Position) {
	if r.Operated && r.Position == routing.PodsAndProxy && r.Current && to == routing.ProxyOnly {
		if m.takenOut == nil {
			m.takenOut = map[string]int{}
		}
		m.takenOut[r.Service]++
	}
}

// Fill fills in the times of an observation.
func (m *Memory) Fill(seen *Observation, now time.Time) {
	switch {
	case !seen.Enrolled:
		m.last = ""
	case seen.Record != nil:
		m.last = seen.Workload.Annotations[stored.RecordKey]
	default:
		seen.Lost, _ = ReadRecord(metav1.ObjectMeta{UID: seen.Workload.UID, Annotations: map[string]string{stored.RecordKey: m.last}})
	}
	next := *cmp.Or(m.waits, &waits{})
	next.fill(seen, now)
	m.waits = nil
	if next != (waits{}) {
		m.waits = &next
	}
	if seen.Workload.Size == 0 {
		m.sleptWith = seen.Workload.Metadata
	}
	seen.Redeployed = m.sleptWith != "" && m.sleptWith != seen.Workload.Metadata
	m.followRoutes(seen, now)
}

func (w *waits) fill(seen *Observation, now time.Time) {
	since := func(start *time.Time, holds bool) time.Time {
		if !holds {
			*start = time.Time{}
		} else if start.IsZero() {
			*start = now
		}
		return *start
	}
	w.followStart(seen, now)
	if r := seen.Record; r != nil && !r.Queue.Noted.Equal(w.queue) {
		w.queue, w.queueSeen = r.Queue.Noted, now
	}
	seen.QueueSince = w.queueSeen
	seen.ServingSince = since(&w.serving, seen.serving())
	seen.RiskySince = since(&w.risky, len(seen.Risks) > 0 || seen.needsPodsForProof())
	seen.VacantSince = since(&w.vacant, seen.Workload.Size == 0 && seen.byPlaceholder() && !seen.Placeholders.Standing)
	if w.faulty.IsZero() {
		w.faulty = w.vacant // So the fault that has woken an app also keeps it up.
	}
	seen.FaultySince = since(&w.faulty, seen.Placeholders.Fault != "")
	seen.UnboundSince = since(&w.unbound, seen.dlxReady() && slices.ContainsFunc(seen.Routes,
		func(r Route) bool { return r.Wanted && !r.LacksPort && !r.Bound && r.Routing != routing.Placeholder }))
	seen.DeployedSince = since(&w.deployed, seen.amidDeploy())
	seen.DeafSince = since(&w.deaf, seen.isDeaf() && !seen.isStopping(now))
	seen.UnopposedSince = since(&w.unopposed, seen.Record != nil && seen.Record.Phase() == stored.PhaseDrowsy &&
		!seen.Record.Evidence.Exists())
	if seen.recreating(now) {
		w.unanswered = time.Time{}
	}
	seen.UnansweredSince = since(&w.unanswered, seen.unanswered())
	if w.incomplete != seen.incomplete() || w.incomplete && !seen.serving() {
		w.members, w.incomplete = now, seen.incomplete()
	}
	seen.MembersSince = w.members
}

func (m *Memory) followRoutes(seen *Observation, now time.Time) {
	if r := seen.Record; r != nil && m.stage != (stage{r.Phase(), r.RequestAccepted()}) {
		m.stage, m.takenOut = stage{r.Phase(), r.RequestAccepted()}, nil
	}
	for i := range seen.Routes {
		r := &seen.Routes[i]
		r.Since, r.ProxySince, r.BoundSince = now, now, now
		r.KeepsPods = r.KeepsPods || r.Position != routing.ProxyOnly && m.takenOut[r.Service] >= mostTakeOuts
		for _, old := range m.routes {
			if old.Service != r.Service {
				continue
			}
			if old.Bound == r.Bound && old.Routing == r.Routing {
				r.BoundSince = old.BoundSince
			}
			// A hand-back takes the DLX's side away in several writes, if it has two slices or two Ingresses. That must not
			// start its wait again.
			steady := old.Intact == r.Intact && old.Bound == r.Bound
			if old.Position == r.Position && old.AwaitsPod == r.AwaitsPod && (steady || r.Position == routing.PodsAndProxy) {
				r.Since = old.Since
			}
			// A deploy that puts the pods back leaves the DLX in place, so the repair has nothing to wait for.
			if steady && old.Position != routing.PodsOnly && old.Routing == r.Routing {
				r.ProxySince = old.ProxySince
			}
		}
	}
	m.routes = slices.Clone(seen.Routes)
}

func (w *waits) followStart(seen *Observation, now time.Time) {
	switch r := seen.Record; {
	case r == nil || !r.Starting():
		w.start, w.startSeen = time.Time{}, time.Time{}
	case !r.StartBegan().Equal(w.start):
		w.start, w.startSeen = r.StartBegan(), now
	}
	switch {
	case !slices.ContainsFunc(seen.trusted(), (*model.Pod).HasCrashed):
		w.excusedRestarts = 0
	case !w.serving.IsZero() && now.Sub(w.serving) >= steadyRun:
		w.excusedRestarts = seen.restarts() + provenRestarts
	default:
		if tries := seen.triesForNeighbours(); tries > 0 {
			w.excusedRestarts = max(w.excusedRestarts, seen.restarts()+tries)
		}
	}
	seen.StartSeen, seen.ExcusedRestarts = w.startSeen, w.excusedRestarts
}
