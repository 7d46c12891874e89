package lifecycle

import (
	"time"

	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// Awake is a running app whose callers go straight to its pods. The judge makes it Drowsy once its traffic is low.
type Awake struct {
	// HandingBack means that a Service may still lead to the DLX.
	HandingBack bool
	// Rollout is when a rollout began that has not ended, or zero.
	Rollout time.Time
}

// Phase is a part of State.
func (Awake) Phase() stored.Phase { return stored.PhaseAwake }

func (Awake) advance(d *decision) Step {
	r := d.record
	if r.Request.Exists() {
		return d.answerRequest()
	}
	if !d.Enrolled && d.redirected() && !d.serving() && d.dlxReady() && !r.LastFailure.Exists() && !d.leavesStart() {
		// Its callers are held until it has a pod to be handed back to, or its start fails.
		return save(r.toWaking(restoredBy, d.now))
	}
	if d.Settings.SharesRoom() && r.Queue.For != "" && !d.serving() && !d.keepAwake(false).Exists() {
		// Its callers are held, as those of an app that waits for room after a sleep are.
		return save(r.toWaking("a pod of its own that waits for room", d.now))
	}
	if reason := d.keepAwake(false); d.staysInPath() && (d.serving() || d.neverBypassed()) && allowsDLX(reason) {
		r = r.toDrowsy(d.now)
		r.Size = d.Workload.Size
		return save(r)
	}
	return d.followRollout()
}

func (Awake) position(d *decision, r Route) routing.Position { return d.towardPods(r) }

func (Awake) admit() (caller, own Admission) { return Forward, Forward }

func (s Awake) store(into *stored.Record) {
	into.Redirected, into.StartBegan = s.HandingBack, s.Rollout
}
