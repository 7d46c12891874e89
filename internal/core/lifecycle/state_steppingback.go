package lifecycle

import (
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// SteppingBack is a waking app whose pods have no node, and could be given the room that another has waited longer for.
// It takes them back, and waits at zero. One may have started meanwhile, so every DLX pod must agree first. Its callers
// stay held. It is stored as Waking.
type SteppingBack struct {
	Began time.Time
	// ID is what the DLX pods agree to.
	ID string
}

// Phase is a part of State.
func (SteppingBack) Phase() stored.Phase { return stored.PhaseWaking }

func (s SteppingBack) advance(d *decision) Step {
	r := d.record
	switch {
	case !d.stepsBack() || r.Request.Exists():
		r.state = Waking{Began: s.Began}
		return save(r)
	case d.awaitedDLX(s.ID, d.agreed) != "" || !d.Workload.Observed:
		return Step{}
	}
	cause := r.LastWake
	cause.Announced, r.Size = true, d.Workload.Size
	r.state = WakeQueued{Cause: cause}
	r = d.toSleep(r, Sleep{PodsUnseen: model.Count(d.Pods, (*model.Pod).Live) < r.Size}, "it had to wait for room")
	return Step{Action: Save, Record: r, Size: new(int32(0))}
}

func (SteppingBack) position(d *decision, r Route) routing.Position { return Waking{}.position(d, r) }

func (SteppingBack) admit() (caller, own Admission) { return Hold, Hold }

func (s SteppingBack) store(into *stored.Record) {
	Waking{Began: s.Began}.store(into)
	into.StepBackID = s.ID
}

// stepsBack reports whether a waking app should wait at zero. It does not if that would undo the scale-up of a person or
// an autoscaler, make a release look rolled out, or take an operator through a shutdown.
func (d *decision) stepsBack() bool {
	r := d.record
	return d.standsBehind() && r.LastWake.Exists() && d.onlyProxied() && !d.keepAwake(false).Exists() && !d.foreignDLX() &&
		r.ScaleConflict.By == "" && len(d.Companions) == 0 && r.Release.Unproven != stored.InRollout && !d.Workload.Kind.Operated() &&
		!slices.ContainsFunc(d.Pods, func(pod *model.Pod) bool { return pod.Live() && (pod.Node != "" || pod.Ready) })
}

// onlyProxied reports whether no caller could reach a pod that has started unseen. A headless Service lists such a pod, so
// that it can find its peers.
func (d *decision) onlyProxied() bool {
	return !slices.ContainsFunc(d.Routes, func(r Route) bool {
		return r.Wanted && (r.Position == routing.PodsOnly || !r.Intact || !r.Headless && d.unsettled(r))
	})
}
