package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has the changes of state that more than one state makes.

// enter returns the record in a state of a new phase. A change within a phase only sets the state.
func (r Record) enter(state State, now time.Time) Record {
	if state.Phase() == stored.PhaseWaking {
		r = r.cutShort(now)
	}
	r.state, r.Since, r.Evidence, r.Overdue = state, now, keepawake.Reason{}, ""
	switch state.Phase() {
	case stored.PhaseAwake, stored.PhaseDrowsy:
		r.Savings, r.IdleSince = r.Savings.Close(now).Mark(stored.Up, now), now
	case stored.PhaseStopped:
		r.Savings, r.IdleSince = r.Savings.Close(now).Mark(stored.Halted, now), now
	case stored.PhaseWaking:
		r.Savings = r.Savings.Wake(now).Mark(stored.Up, now)
	case stored.PhaseAsleep:
		r.Savings = r.Savings.Mark(stored.Sleeping, now)
	case stored.PhaseClosing, stored.PhasePaused:
	}
	if state.Phase() != stored.PhaseAsleep {
		r.Seat.Tenure = ""
	}
	if _, watched := r.Watch(); !watched {
		r.WarmSince = time.Time{}
	}
	return r
}

// cutShort has a wake counted that comes before the pods are gone, and so before the savings have begun.
func (r Record) cutShort(now time.Time) Record {
	if s, asleep := r.state.(Asleep); asleep && s.PodsRemain && !s.DetachedFromGroup && r.Savings.From.IsZero() {
		r.Savings = r.Savings.Open(now, model.Requests{})
	}
	return r
}

// beginSaving opens the savings of a sleep once its pods are gone.
func (d *decision) beginSaving(r Record) Record {
	if !r.AwaitsStart() && !r.Sleep().DetachedFromGroup && r.Savings.From.IsZero() && !slices.ContainsFunc(d.Pods, (*model.Pod).Exists) {
		r.Savings = r.Savings.Open(d.now, d.Workload.Requests.Times(float64(r.Size)))
	}
	return r
}

func (r Record) toAwake(now time.Time) Record {
	return r.enter(Awake{HandingBack: r.Redirected(), Rollout: r.StartBegan()}, now)
}

func (r Record) toDrowsy(now time.Time) Record {
	watch, _ := r.Watch()
	return r.enter(Drowsy{Watch{FullyRedirected: watch.FullyRedirected, Rollout: r.StartBegan()}}, now)
}

func (r Record) toStopped(now time.Time) Record {
	r.Resume = stored.Resume{}
	return r.enter(Stopped{HandingBack: r.Redirected()}, now)
}

// toWaking begins a wake, for an app whose size is above zero already.
func (r Record) toWaking(by string, now time.Time) Record {
	r = r.enter(Waking{Began: now}, now).refuse(wokenBy(by))
	r.LastWake = stored.WakeCause{At: now, By: by}
	return r
}

func wokenBy(by string) keepawake.Reason { return keepawake.Woken.Because("it was woken by " + by) }

// wakeTo raises the size in the same write that begins the wake.
func wakeTo(r Record, size int32, by string, now time.Time) Step {
	r = r.toWaking(by, now)
	r.ScaleConflict = stored.ScaleConflict{}
	return Step{Action: Save, Record: r, Size: new(max(size, 1))}
}

func (d *decision) wakeSize(r Record) int32 {
	if d.Workload.Kind.Sleep.Exists() {
		return max(r.Size, 1) // Its switch leaves the size as it is.
	}
	return max(cmp.Or(d.Settings.WakeReplicas, r.Size), d.MinSize, 1)
}

// toSleep returns the record that goes with a size of zero. It fulfils the request for sleep, if there is one.
func (d *decision) toSleep(r Record, sleep Sleep, because string) Record {
	r.LastSleep = (stored.SleepCause{At: d.now, Because: because})
	if r.Request.Manual {
		sleep.Manual = true
		hours := d.Settings
		hours.AwakeUntil = time.Time{}
		sleep.SkipHoursUntil, _ = hours.HeldUntil(d.now)
		if d.Settings.AwakeUntil.After(d.now) {
			r.EndedHold = d.Settings.AwakeUntil
		}
	}
	sleep.PodsRemain, sleep.HasDependencies = true, d.hasDependencies()
	r = r.enter(r.withSleep(sleep), d.now)
	if r.Request.For != "" {
		r.GaveWay = r.Request.gaveWay(d.now)
	}
	if r.Request.For != "" && !r.Request.ForPlace {
		r.Queue = stored.Queue{Behind: true, Noted: d.now} // Its next caller must not take the room back.
	}
	r = d.beginSaving(r)
	r.Answered, r.Request, r.Rule = Latest(r.Answered, r.Request.Made), SleepRequest{}, keepawake.Reason{}
	r.WakeTo, r.OldPods = d.wakeSize(r), d.existingPods()
	r.Lingers = len(r.OldPods) > 0 && d.runsAlone(r.Size)
	return d.holdReleases(r)
}

// existingPods includes those that an earlier sleep is still stopping, since a DLX pod that lags may take them for ready.
func (seen *Observation) existingPods() (uids []types.UID) {
	for _, pod := range seen.Pods {
		if pod.Exists() {
			uids = append(uids, pod.UID)
		}
	}
	return uids
}

// withSleep returns the state at zero that follows from the present one. Whoever waits for a start goes on waiting.
func (r Record) withSleep(sleep Sleep) State {
	switch {
	case r.RetryWanted():
		return Restarting{sleep}
	case r.QueuedWake().Exists():
		return WakeQueued{Sleep: sleep, AfterFailure: r.StartHasFailed(), Cause: r.QueuedWake()}
	}
	return Asleep{Sleep: sleep, AfterFailure: r.StartHasFailed()}
}

// scaleToZero is the only write that stops an app's running pods. It comes once every DLX has agreed to a Closing.
func (d *decision) scaleToZero(because string) Step {
	r := d.record
	r.Size = d.Workload.Size
	step := Step{Action: Save, Record: d.toSleep(r, Sleep{}, because), Size: new(int32(0))}
	return step.saying("Asleep", fmt.Sprintf("Scaled from %d to zero, because %s", r.Size, because))
}
