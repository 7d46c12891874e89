package lifecycle

import (
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// Restarting is an app that is at zero only until the pods of its failed start are on their way out. Someone waits for
// new ones. Users see the state as Asleep.
type Restarting struct{ Sleep }

// Phase is a part of State.
func (Restarting) Phase() stored.Phase { return stored.PhaseAsleep }

func (Restarting) advance(d *decision) Step {
	r := d.record
	if d.Enrolled && len(d.oldPods()) == 0 && !d.lingers() {
		return d.inPlace(wakeTo(r, r.WakeTo, r.LastWake.By, d.now))
	}
	return d.wakeIfCaused()
}

func (Restarting) position(d *decision, r Route) routing.Position { return d.withoutPods(r) }

func (Restarting) admit() (caller, own Admission) { return Hold, Hold }

func (s Restarting) store(into *stored.Record) {
	s.Sleep.store(into)
	into.StartFailed, into.RetryWanted = true, true
}
