package lifecycle

import (
	"time"

	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// A State is where an app is in its life cycle, with what matters only there. A change of state builds a new value, so
// nothing of the last one is left to clear. Other packages can read a record's state, and cannot set it.
type State interface {
	// Phase is the name that users see.
	Phase() stored.Phase

	// advance returns the controller's next step toward another state, or the zero Step to stay.
	advance(d *decision) Step
	// position returns where a Service should lead next.
	position(d *decision, r Route) routing.Position
	// admit returns what a DLX does with a caller, and with one that is a pod of the app's own group.
	admit() (caller, own Admission)
	// store sets the flags of the stored format that stand for the state. loadState is its reverse.
	store(into *stored.Record)
}

// A Watch is what the states have in common in which the DLX sees the callers of a running app: Drowsy, Settling and
// Closing.
type Watch struct {
	// FullyRedirected means that no Service leads past the DLX.
	FullyRedirected bool
	// Gap is when something last undid the redirect or, once that is repaired, when it was.
	Gap time.Time
	// Rollout is when a rollout began that has not ended, or zero.
	Rollout time.Time
}

func (w Watch) store(into *stored.Record) {
	into.Redirected, into.FullyRedirected, into.Gap, into.StartBegan = true, w.FullyRedirected, w.Gap, w.Rollout
}

// A Sleep is what the states have in common in which Torpor keeps the size at zero: Asleep, WakeQueued and Restarting.
type Sleep struct {
	// Manual means that a person put the app to sleep, and so accepted the risks that can be accepted.
	Manual bool
	// SkipHoursUntil is the end of the awake hours that this person has overruled.
	SkipHoursUntil time.Time
	// PodsRemain means that pods from before the sleep still exist.
	PodsRemain bool
	// PodsUnseen means that it stepped back with a pod missing. One that was made just then is doomed like the others, so
	// the next wake waits until it would show.
	PodsUnseen bool
	// HasDependencies means that its group has apps of a lower order, which must start first.
	HasDependencies bool
	// DetachedFromGroup means that it came to zero while its group ran: it was enrolled so, or an autoscaler took it there.
	// Its group does not wake it.
	DetachedFromGroup bool
	// ByAutoscaler means that an autoscaler wrote the zero.
	ByAutoscaler bool
}

func (s Sleep) store(into *stored.Record) {
	into.Redirected, into.Manual, into.SkipHoursUntil, into.ByAutoscaler = true, s.Manual, s.SkipHoursUntil, s.ByAutoscaler
	into.PodsRemain, into.PodsUnseen = s.PodsRemain, s.PodsUnseen
	into.HasDependencies, into.DetachedFromGroup = s.HasDependencies, s.DetachedFromGroup
}
