package lifecycle

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// Asleep is an app at zero whose Services lead to the DLX. A caller wakes it with a write of the DLX's own. The
// controller wakes it for everything else: its group, its hours, a risk, or the end of its enrolment.
type Asleep struct {
	Sleep
	// AfterFailure means that it went to zero because its start had failed.
	AfterFailure bool
}

// Phase is a part of State.
func (Asleep) Phase() stored.Phase { return stored.PhaseAsleep }

func (Asleep) advance(d *decision) Step {
	return d.wakeIfCaused(d.groupWake(), d.callerWake(), d.scheduledWake(), d.backupWake())
}

func (Asleep) position(d *decision, r Route) routing.Position { return d.withoutPods(r) }

func (Asleep) admit() (caller, own Admission) { return WakeFirst, Hold }

func (s Asleep) store(into *stored.Record) {
	s.Sleep.store(into)
	into.StartFailed = s.AfterFailure
}

// wakeIfCaused wakes a sleeping app if it must not sleep, or for the first of causes that exists.
func (d *decision) wakeIfCaused(causes ...stored.WakeCause) Step {
	if step := d.wakeIfUnsafe(); step.Action != Wait {
		return step
	}
	// A caller's wake comes before the clock's, which is paced.
	first := slices.IndexFunc(causes, func(cause stored.WakeCause) bool { return cause.Exists() && !cause.Scheduled })
	if first < 0 {
		first = slices.IndexFunc(causes, stored.WakeCause.Exists)
	}
	if first < 0 {
		return d.sleepOn(d.record)
	}
	step := d.wakeInOrder(d.record, causes[first])
	if step.Size == nil {
		return d.sleepOn(step.Record)
	}
	return step
}

// wakeIfUnsafe wakes an app that is no longer enrolled, or whose callers its sleep has come to put at risk.
func (d *decision) wakeIfUnsafe() Step {
	r := d.record
	var step Step
	switch risks := d.risks(r.Sleep().Manual); {
	case d.lingers():
		return Step{}
	case !d.Enrolled:
		step = wakeTo(r, max(r.Size, d.MinSize), restoredBy, d.now)
	case len(risks) > 0 && d.passed(d.RiskySince, d.Settle):
		// The pause lets a Service be deleted and made again.
		step = wakeTo(r, r.WakeTo, fmt.Sprintf("risk %s", risks[0].Name), d.now)
	case d.needsPodsForProof() && d.passed(d.RiskySince, d.Settle):
		step = wakeTo(r, r.WakeTo, "Torpor, which must prove the way to its pods", d.now)
	case d.lacksPlaceholder():
		step = wakeTo(r, r.WakeTo, "Torpor, since its placeholder is gone", d.now)
	case d.NoPort != "" && !r.Sleep().Manual:
		step = wakeTo(r, r.WakeTo, "Torpor, whose proxy has no port left for it", d.now)
	default:
		return Step{}
	}
	step.Paced = true
	return d.inPlace(step)
}

// sleepOn keeps up to date what a DLX needs in order to wake the app by itself.
func (d *decision) sleepOn(r Record) Step {
	sleep := r.Sleep()
	sleep.HasDependencies = d.hasDependencies()
	sleep.PodsRemain = sleep.PodsRemain && (!d.Workload.Observed || slices.ContainsFunc(d.Pods, (*model.Pod).Exists))
	r.state, r.Request, r.WakeTo = r.withSleep(sleep), SleepRequest{}, d.wakeSize(r)
	if d.record.Sleep().PodsRemain && !sleep.PodsRemain {
		r = d.beginSaving(r)
	}
	if r = d.holdReleases(r); reflect.DeepEqual(r, d.record) {
		return Step{}
	}
	return save(r)
}
