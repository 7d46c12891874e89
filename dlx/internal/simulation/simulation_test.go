package simulation

import (
	"errors"
	"flag"
	"fmt"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

const schedules = 10000

// A move is one thing that can happen next. pick chooses among replicas, pods or endpoints.
type move struct {
	name   string
	weight int
	make   func(w *world, pick int)
}

func (m move) GoString() string { return m.name }

func (w *world) replica(pick int) *replica { return w.dlx[pick%len(w.dlx)] }

func ordinaryMoves() []move {
	return []move{
		{"time passes", 8, func(w *world, _ int) { w.passTime() }},
		{"everything runs once", 12, func(w *world, _ int) { w.round() }},
		{"a request arrives", 6, (*world).arrive},
		{"requests end", 2, func(w *world, _ int) { w.finishRequests() }},
		{"the holder steps", 16, func(w *world, _ int) { w.reconcile() }},
		{"the holder catches up", 6, func(w *world, _ int) { w.holder = cache{w.view, w.now} }},
		{"the holder sees the workload", 4, func(w *world, _ int) { w.holder.workload = w.workload }},
		{"the holder crashes, or loses the Lease", 1, func(w *world, _ int) { w.crash() }},
		{"the proxy catches up", 2, func(w *world, _ int) { w.proxy = cache{w.view, w.now} }},
		{"a DLX works", 3, func(w *world, pick int) { w.serve(w.replica(pick), false) }},
		{"a DLX sees the workload", 6, func(w *world, pick int) { w.serve(w.replica(pick), true) }},
		{"a DLX sees the pods", 3, func(w *world, pick int) { w.replica(pick).pods = w.pods; w.show(w.replica(pick)) }},
		{"a DLX reports", 6, func(w *world, pick int) { w.publish(w.replica(pick)) }},
		{"the DLX is rolled", 1, func(w *world, _ int) { w.roll(true) }},
		{"the Deployment's controller runs", 8, func(w *world, _ int) { w.runDeploymentController() }},
		{"the ReplicaSet's controller runs", 4, func(w *world, _ int) { w.runReplicaSetController() }},
		{"the kubelet runs", 3, (*world).runKubelet},
		{"the autoscaler judges", 4, func(w *world, pick int) { w.judge(pick == 0) }},
		{"someone asks for sleep", 4, func(w *world, _ int) { w.requestSleep(true) }},
	}
}

func outsideMoves() []move {
	return []move{
		{"someone asks for a wake", 1, func(w *world, _ int) {
			if r := w.workload.record; r != nil {
				w.stopped = false
				w.save(w.workload, lifecycle.WakeByCommand(*r, w.workload.size, 0, "a person", w.now))
			}
		}},
		{"someone scales up", 1, func(w *world, _ int) {
			w.stopped = false
			w.edit(func(stored *workload) { stored.size, stored.byHand = min(stored.size+1, 3), true })
		}},
		{"someone scales to zero", 1, func(w *world, _ int) {
			if r := w.workload.record; w.workload.size > 0 {
				// Until Torpor has seen that the app runs, zero pods mean what they meant before.
				w.stopped, w.everStopped = r != nil && r.Phase() != stored.PhaseAsleep, true
				w.giveUpPods()
				w.edit(func(stored *workload) { stored.size, stored.byHand = 0, true })
			}
		}},
		{"a release comes", 1, func(w *world, _ int) { w.edit(func(stored *workload) { stored.template++ }) }},
		{"a deploy drops the record", 1, func(w *world, _ int) {
			w.stopped = false
			w.giveUpPods()
			w.edit(func(stored *workload) {
				stored.record, stored.size, stored.byHand = nil, max(stored.size, 1), stored.byHand || stored.size == 0
			})
		}},
		{"a deploy resets the Service", 1, func(w *world, _ int) {
			if w.service.position == routing.ProxyOnly {
				w.service.version++
				w.service.position, w.reset = map[routing.Name]routing.Position{routing.Selector: routing.PodsOnly, routing.Slice: routing.PodsAndProxy}[w.routing], true
			}
		}},
		{"the owner opts in or out", 1, func(w *world, _ int) {
			w.stopped = w.stopped && !w.workload.optedOut
			w.edit(func(stored *workload) { stored.optedOut = !stored.optedOut })
		}},
		{"a risk comes or goes", 1, func(w *world, _ int) { w.edit(func(stored *workload) { stored.risky = !stored.risky }) }},
		{"the image breaks or is mended", 1, func(w *world, _ int) { w.broken, w.down = !w.broken, true }},
	}
}

// round gives every part one turn, with fresh views.
func (w *world) round() {
	w.passTime()
	w.proxy, w.holder = cache{w.view, w.now}, cache{w.view, w.now}
	w.work()
}

// work gives every part one turn.
func (w *world) work() {
	w.reconcile()
	w.checkRules()
	w.runCompanionsController(true)
	w.runDeploymentController()
	w.runReplicaSetController()
	w.checkRules()
	for i := len(w.pods) - 1; i >= 0; i-- {
		w.runKubelet(i)
	}
	for _, r := range w.dlx {
		r.pods = w.pods
		w.serve(r, true)
		w.publish(r)
	}
	w.roll(false)
	w.checkRules()
	w.finishRequests()
}

type turn struct {
	Move move
	Pick int
}

type schedule struct {
	Routing            routing.Name
	StayInPath, Sticky bool
	// Lead is the number of orderly rounds toward sleep that come first, so that the turns start at any stage of it.
	Lead  int
	Turns []turn
	// Neighbour is the zero value for an app with no companion.
	Neighbour neighbour
	// Turn is the app's torpor/turn.
	Turn time.Duration
}

func anyTurns(moves []move) *rapid.Generator[[]turn] {
	var weighted []turn
	for _, m := range moves {
		for i := range m.weight * 6 {
			weighted = append(weighted, turn{m, i % 6})
		}
	}
	// rapid favours small numbers, which the multiplication spreads over all moves.
	return rapid.SliceOfN(rapid.Map(rapid.Uint32(), func(n uint32) turn { return weighted[int(n*2654435761>>8)%len(weighted)] }), 40, 160)
}

func anySchedule() *rapid.Generator[schedule] {
	calm, wild := anyTurns(ordinaryMoves()), anyTurns(append(ordinaryMoves(), outsideMoves()...))
	return rapid.Custom(func(t *rapid.T) schedule {
		return schedule{
			rapid.SampledFrom([]routing.Name{routing.Slice, routing.Selector}).Draw(t, "routing"), rapid.Bool().Draw(t, "stay in path"), rapid.Bool().Draw(t, "sticky"),
			rapid.IntRange(0, 24).Draw(t, "lead"), rapid.OneOf(calm, wild).Draw(t, "turns"), neighbour{}, 0,
		}
	})
}

// run plays a schedule, and then lets the world come to rest.
func (s schedule) run(t *testing.T, withoutAgreement bool) (w *world) {
	synctest.Test(t, func(*testing.T) { w = s.play(withoutAgreement) })
	return w
}

func (s schedule) play(withoutAgreement bool) *world {
	w := newWorld(s.Routing, s.StayInPath)
	w.withoutAgreement, w.sticky, w.neighbour, w.turn = withoutAgreement, s.Sticky, s.Neighbour, s.Turn
	for i := range s.Lead {
		if w.round(); i == 1 {
			w.requestSleep(true)
		}
	}
	for i, next := range s.Turns {
		w.sleep(time.Microsecond)
		next.Move.make(w, next.Pick)
		if w.checkRules(); w.violation != nil {
			w.violation = fmt.Errorf("turn %d (%s): %w", i, next.Move.name, w.violation)
			return w
		}
	}
	for rounds, still := 0, 0; still <= int(2*settle/tick) && w.violation == nil; rounds++ {
		before := w.writes
		w.noteQueue(false)
		if w.round(); w.writes == before && len(w.dlx) == 2 || w.writes == before && len(w.requests) > 0 {
			still++
		} else if still = 0; rounds > 100 {
			w.fail("it never comes to rest")
		}
	}
	w.checkRest()
	w.checkCompanionAtRest()
	return w
}

func TestRulesHoldUnderAnySchedule(t *testing.T) {
	t.Parallel()
	var total tally
	runs, generator := 0, anySchedule()
	rapid.Check(t, func(check *rapid.T) {
		w := generator.Draw(check, "schedule").run(t, false)
		if w.violation != nil {
			check.Fatal(w.violation)
		}
		runs, total = runs+1, tally{sleeps: total.sleeps + w.sleeps, wakes: total.wakes + w.wakes, answered: total.answered + w.answered, afterStop: total.afterStop + w.afterStop}
	})
	t.Logf("%d schedules: %+v", runs, total)
	if !t.Failed() && (runs < schedules || total.sleeps < runs/4 || total.wakes < runs/4 || total.afterStop < runs) {
		t.Error("the schedules reach too little")
	}
}

func TestSimulationFailsWithoutTheClosingAgreement(t *testing.T) {
	t.Parallel()
	generator := anySchedule()
	for seed := range schedules {
		if s := generator.Example(seed); s.run(t, true).violation != nil && s.run(t, false).violation == nil {
			t.Logf("schedule %d: %v", seed, s.run(t, true).violation)
			return
		}
	}
	t.Error("no schedule loses a request")
}

func TestMain(m *testing.M) {
	// Every run plays the same schedules. To search further, give -rapid.seed=0 and more -rapid.checks.
	if err := errors.Join(flag.Set("rapid.checks", strconv.Itoa(schedules)), flag.Set("rapid.seed", "1")); err != nil {
		panic(err)
	}
	m.Run()
}
