package simulation

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has an app that takes turns. Whoever makes room may end its turn, or put it behind others, at any moment.

const turnSchedules = 1000

func (w *world) noteQueue(behind bool) {
	if r := w.workload.record; r != nil && r.Queue.Behind != behind {
		w.save(w.workload, lifecycle.NoteQueue(*r, stored.Queue{Behind: behind, Noted: w.now}))
	}
}

func turnMoves() []move {
	return []move{
		{"its turn is over", 6, func(w *world, _ int) {
			if r := w.workload.record; r != nil && w.workload.size > 0 && w.serving() {
				w.save(w.workload, lifecycle.RequestSleep(*r, lifecycle.SleepRequest{ID: w.name(), For: "another", EndsTurn: true}))
			}
		}},
		{"others have waited longer, or no more", 12, func(w *world, pick int) { w.noteQueue(pick%3 > 0) }},
		{"nobody waits any more", 1, func(w *world, _ int) {
			if r := w.workload.record; r != nil && r.Request.EndsTurn {
				w.save(w.workload, lifecycle.Withdraw(*r, r.Request.ID, w.now))
			}
		}},
		{"it waits for a node", 12, func(w *world, _ int) {
			w.noteQueue(w.workload.size > 0 && !w.serving())
			for range 2 {
				w.holder = cache{w.view, w.now}
				w.reconcile()
				w.runDeploymentController()
				for _, r := range w.dlx {
					w.serve(r, true)
					w.publish(r)
				}
			}
		}},
	}
}

func TestRulesHoldForAnAppThatTakesTurns(t *testing.T) {
	t.Parallel()
	ordinary := append(ordinaryMoves(), turnMoves()...)
	turns, plain := rapid.OneOf(anyTurns(ordinary), anyTurns(append(ordinary, outsideMoves()...))), anySchedule()
	// Each schedule begins with a release that has run, and then with some of the way to sleep.
	round, ask := turn{Move: move{"everything runs once", 1, func(w *world, _ int) { w.round() }}}, turn{Move: turnMoves()[0]}
	var total tally
	for seed := range turnSchedules {
		s := plain.Example(seed)
		s.Turns = slices.Concat(slices.Repeat([]turn{round}, 12), []turn{ask}, slices.Repeat([]turn{round}, s.Lead/3), turns.Example(seed))
		s.StayInPath, s.Turn, s.Lead = true, time.Second, 0
		w := s.run(t, false)
		if w.violation != nil {
			t.Fatalf("schedule %d: %v", seed, w.violation)
		}
		total.busyTurns, total.stepsBack = total.busyTurns+w.busyTurns, total.stepsBack+w.stepsBack
	}
	if t.Logf("%+v", total); total.busyTurns < turnSchedules/20 || total.stepsBack < turnSchedules/20 {
		t.Error("the schedules reach too little")
	}
}
