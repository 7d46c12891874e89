package simulation

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/torpor/torpor/internal/core/companion"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file gives the app a companion, so that a sleep or a wake is two writes to two objects.

const (
	companionSchedules = 2000
	raisersMinimum     = 2
)

// A second is the companion as it is stored.
type second struct {
	version int
	// set means that Torpor's value is in the switch, and byOwner that the owner's is.
	set, marked, byOwner bool
	// paused and wantsPods are its status.
	paused, wantsPods bool
}

// A neighbour is the companion's controller. It has no role if there is none.
type neighbour struct {
	role        companion.Role
	ownZeroOnly bool
	// sees is what it last read, at seenAt.
	sees   second
	seenAt time.Time
	// ownersPause is what the owner has last asked for.
	ownersPause bool
	// inOneGo is the fault that the simulation must find: the second write is made only by whoever made the first.
	inOneGo, owesNothing bool
	// cutOff counts the crashes that came between the two writes.
	cutOff int
}

func (w *world) addCompanion(o *lifecycle.Observation, s second) {
	if w.role == companion.Bystander {
		return
	}
	c := &companion.Companion{}
	own := model.Switch{Annotation: "paused", Value: `"True"`}
	if s.marked {
		c.Mark = &stored.Switched{Switch: own}
	}
	if s.marked && s.set {
		c.Undo = own.To("")
	}
	if !s.byOwner {
		c.Role, c.Switch, c.OwnZeroOnly, c.WantsPods = w.role, own, w.ownZeroOnly, s.wantsPods
		c.Unconfirmed = w.role == companion.Raiser && !s.paused
	}
	if o.Companions = []*companion.Companion{c}; w.role == companion.Raiser {
		o.MinSize = raisersMinimum
	}
}

func (w *world) editSecond(change func(*second)) {
	change(&w.second)
	w.second.version++
	w.writes++
}

func (w *world) saveSwitch(set bool) {
	if w.holder.second.version == w.second.version && !w.owesNothing {
		w.editSecond(func(s *second) { s.set, s.marked = set, set })
		w.holder.second = w.second
	}
}

// owesSwitch reports whether the holder's next step is the second write.
func (w *world) owesSwitch() bool {
	seen, memory := w.observe(w.view), w.memory
	memory.Fill(&seen, w.now)
	action := lifecycle.Next(seen, w.now).Action
	return action == lifecycle.SetSwitch || action == lifecycle.RestoreSwitch
}

// crash loses all that the holder of the Lease knows.
func (w *world) crash() {
	if w.role != companion.Bystander && w.owesSwitch() {
		w.cutOff++
		w.owesNothing = w.inOneGo
	}
	w.memory, w.remembered = lifecycle.Memory{}, nil
}

// runCompanionsController acts on what it has read, which lags no more than routing does.
func (w *world) runCompanionsController(fresh bool) {
	if fresh || w.now.Sub(w.seenAt) >= lag {
		w.sees, w.seenAt = w.second, w.now
	}
	size, off := w.workload.size, w.sees.set || w.sees.byOwner
	resize := func(to int32) { w.edit(func(stored *workload) { stored.size, stored.byHand = to, true }) }
	switch {
	case w.role == companion.Raiser && off != w.second.paused:
		w.editSecond(func(s *second) { s.paused = off })
	case w.role == companion.Raiser && !off && size < raisersMinimum:
		resize(raisersMinimum)
	case w.role != companion.Zeroer || w.sees.byOwner:
	case w.second.wantsPods && size == 0:
		resize(1)
	case !w.second.wantsPods && !off && size > 0 && (!fresh || w.ownZeroOnly && w.workload.record != nil && w.workload.record.Phase() == stored.PhaseClosing):
		// It asks nobody, so whatever is lost with the pods is its doing.
		w.giveUpPods()
		w.reset = true
		resize(0)
	}
}

func (w *world) checkCompanion(step lifecycle.Step) {
	w.owesNothing = false
	switch s := w.holder.second; {
	case w.role == companion.Bystander:
	case step.Action == lifecycle.Forget && s.marked:
		w.fail("the record went before the companion was put back")
	case step.Size == nil || s.byOwner:
	case *step.Size == 0 && w.ownZeroOnly && !w.workload.record.StartHasFailed():
		w.fail("Torpor wrote a zero from which the autoscaler would not start the app")
	case *step.Size == 0 && !s.set && !w.ownZeroOnly && !s.wantsPods:
		w.fail("the app went to zero before its companion was held")
	case *step.Size > 0 && w.role == companion.Raiser && *step.Size < raisersMinimum:
		w.fail("the app woke to less than its autoscaler's minimum")
	}
}

func (w *world) checkCompanionAtRest() {
	s, r := w.second, w.workload.record
	switch asleep := r != nil && r.Phase() == stored.PhaseAsleep; {
	case w.role == companion.Bystander:
	case s.byOwner != w.ownersPause:
		w.fail("a person's pause was not kept")
	case s.marked != s.set || s.set && (r == nil || s.byOwner):
		w.fail("a companion is left changed")
	case s.byOwner:
	case w.role != companion.Zeroer && s.set != asleep:
		w.fail("a companion is paused while its app runs, or runs while that sleeps")
	case w.role == companion.Zeroer && r != nil && w.workload.size == 0 && !asleep:
		w.fail("an autoscaler's zero was taken for a person's")
	case w.role == companion.Zeroer && s.wantsPods && w.workload.size == 0:
		w.fail("the autoscaler's own trigger woke nothing")
	}
}

func companionMoves() []move {
	kept := slices.DeleteFunc(outsideMoves(), func(m move) bool {
		return !slices.Contains([]string{"someone asks for a wake", "a release comes", "a deploy drops the record", "the owner opts in or out"}, m.name)
	})
	return slices.Concat(ordinaryMoves(), kept, []move{
		{"the holder crashes between two writes", 3, func(w *world, _ int) {
			for rounds := 0; rounds < 8 && !w.owesSwitch(); rounds++ {
				w.round()
			}
			if w.owesSwitch() {
				w.crash()
			}
		}},
		{"the companion's controller runs", 3, func(w *world, _ int) { w.runCompanionsController(false) }},
		{"its trigger changes", 1, func(w *world, _ int) {
			w.editSecond(func(s *second) { s.wantsPods = !s.wantsPods && w.role != companion.Schedule })
		}},
		{"a person pauses it, or resumes it", 1, func(w *world, _ int) {
			w.ownersPause = !w.ownersPause && !w.ownZeroOnly
			w.editSecond(func(s *second) { s.byOwner, s.set = w.ownersPause, s.set && !w.ownersPause })
		}},
	})
}

func anyCompanionSchedule() *rapid.Generator[schedule] {
	turns := anyTurns(companionMoves())
	neighbours := []neighbour{{role: companion.Raiser}, {role: companion.Schedule}, {role: companion.Zeroer}, {role: companion.Zeroer, ownZeroOnly: true}}
	return rapid.Custom(func(t *rapid.T) schedule {
		return schedule{
			Routing: routing.Slice, StayInPath: rapid.Bool().Draw(t, "stay in path"), Lead: rapid.IntRange(0, 30).Draw(t, "lead"),
			Turns: turns.Draw(t, "turns"), Neighbour: rapid.SampledFrom(neighbours).Draw(t, "companion"),
		}
	})
}

func TestCrashBetweenTheTwoWritesStrandsNothing(t *testing.T) {
	t.Parallel()
	generator, sleeps, cutOff := anyCompanionSchedule(), 0, 0
	for seed := range companionSchedules {
		s := generator.Example(seed)
		w := s.run(t, false)
		if w.violation != nil {
			t.Fatalf("schedule %d, with the role %d and %+v: %v", seed, w.role, w.second, w.violation)
		}
		sleeps, cutOff = sleeps+w.sleeps, cutOff+w.cutOff
	}
	if t.Logf("%d sleeps, and %d crashes between two writes", sleeps, cutOff); sleeps < companionSchedules/8 || cutOff < companionSchedules/8 {
		t.Error("the schedules reach too little")
	}
}

func TestSimulationFailsIfBothWritesNeedOneHolder(t *testing.T) {
	t.Parallel()
	generator := anyCompanionSchedule()
	for seed := range companionSchedules {
		sound := generator.Example(seed)
		faulty := sound
		faulty.Neighbour.inOneGo = true
		if violation := faulty.run(t, false).violation; violation != nil && sound.run(t, false).violation == nil {
			t.Logf("schedule %d: %v", seed, violation)
			return
		}
	}
	t.Error("no schedule strands anything")
}
