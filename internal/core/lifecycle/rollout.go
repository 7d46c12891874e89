package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// defaultDeadline is a Deployment's default, and serves for the kinds that have none.
const defaultDeadline = 10 * time.Minute

// awaitsDeadline reports whether a rollout has stalled, and its deadline has yet to pass. At zero it would count as
// complete, and whoever waits for it would take a broken release for a good one.
func (d *decision) awaitsDeadline() bool {
	r, w := d.record, d.Workload
	inRollout := r.Release.Unproven == stored.InRollout
	if r.Starting() || w.Size == 0 || w.RolledOut && d.serving() || w.Deadline.Passed {
		return false
	}
	// A Deployment counts no deadline for a release that came while it was at zero.
	return w.Deadline.Running && (inRollout || r.LastFailure.Exists()) ||
		inRollout && !d.passed(r.Release.Seen, cmp.Or(w.Deadline.Span, defaultDeadline))
}

// followRollout ends a start that an enrolment or a release began while the app was Awake or Drowsy.
func (d *decision) followRollout() Step {
	r := d.record
	if d.Workload.RolledOut && d.serving() {
		if !r.Starting() && !r.LastFailure.Exists() && r.Release.Unproven == "" {
			return Step{}
		}
		r.Release.Unproven = ""
		return save(r.endRollout(stored.Failure{}, d.now))
	}
	// A Drowsy app has callers to answer, whenever its pods break.
	if !r.Starting() && (r.Phase() != stored.PhaseDrowsy || d.serving()) {
		return Step{}
	}
	failure := d.failure()
	if !failure.Exists() {
		return Step{}
	}
	switch reason := d.keepAwake(false); {
	case d.Workload.Unfinished && d.serving() && d.finding().Detail == "":
		return save(r.endRollout(stored.Failure{}, d.now)) // It is paused, or waits to be promoted.
	case !d.serving() && (!reason.Exists() || reason.Code == keepawake.Starting):
		return d.fail(failure)
	case r.Starting():
		return save(r.endRollout(failure, d.now)).warning("StartFailed", failure.Detail)
	}
	return Step{}
}

func (r Record) endRollout(failure stored.Failure, now time.Time) Record {
	switch s := r.state.(type) {
	case Awake:
		r.state = Awake{HandingBack: s.HandingBack}
	case Drowsy:
		r.state = Drowsy{Watch{FullyRedirected: s.FullyRedirected}}
	}
	r.LastFailure, r.IdleSince = failure, now
	if failure.Exists() {
		r.Savings = r.Savings.Mark(failure.Condition(), now)
	} else {
		r.Savings = r.Savings.Mark(stored.Up, now)
	}
	return r
}

// toRollout returns the record of an app that a deploy has left with its pods.
func (d *decision) toRollout(r Record, wasRedirected bool) Record {
	r = r.enter(Awake{HandingBack: d.redirected(), Rollout: d.now}, d.now)
	if wasRedirected && d.staysInPath() {
		r = r.toDrowsy(d.now)
	}
	return r
}

// The rest of this file makes a wake go on from where the sleep left off. No pod starts beside one that must have ended first. A
// release that comes during sleep is held back until the last one has been asked for again: the workload's controller
// then finds what it would have found without the sleep, and rolls out by its own rules.

// lingerPatience is how long a pod is waited for past its grace. By then its node is gone, and Kubernetes would replace it too.
const lingerPatience = time.Minute

// knowsRevision reports whether the workload's revision is that of its template. Each write of the record leaves the
// controller behind for a moment, which changes nothing about a release that has rolled out. But a backup brings a revision
// without its ReplicaSet, which the controller must first be seen to have made.
func (d *decision) knowsRevision(r Record) bool {
	w := d.Workload
	return w.Observed || r.Release.Unproven == "" && r.Release.Revision == w.Revision && r.Release.Template == w.Template
}

// holdReleases notes the release that an app has at zero or in a pause, once that is certain.
func (d *decision) holdReleases(r Record) Record {
	if w := d.Workload; !r.Resume.Exists() && d.knowsRevision(r) && w.Revision != "" && !d.Settings.DryRun {
		r.Resume = stored.Resume{Revision: w.Revision, Served: r.Release.Unproven == "" || d.serving()}
	}
	return r
}

// runsAlone reports whether a new pod must not start while an old one stops, which it never would without a sleep.
// Nor is there a place for both, and a paused pod is not worth saving.
func (d *decision) runsAlone(size int32) bool {
	return d.Workload.Takeover == model.Recreate || d.Workload.WritesClaim && size == 1 || d.Settings.Places.Exists() ||
		len(d.record.PausedPods) > 0
}

// lingers reports whether a pod from before the sleep is in the way of a new one.
func (d *decision) lingers() bool {
	return d.record.Lingers && slices.ContainsFunc(d.Pods, func(pod *model.Pod) bool {
		if pod.DeletionTimestamp == nil {
			// One that is not deleted soon after a scale-up has been saved by that.
			return pod.Live() && !Trusted(&d.record, pod) && (d.Workload.Size == 0 || !d.passed(d.StartSeen, d.Settle))
		}
		return !pod.Ended && !d.passed(pod.DeletionTimestamp.Time, lingerPatience)
	})
}

// resume lets an app that has been woken have its pods, and then its new release.
func (d *decision) resume() Step {
	r, w := d.record, d.Workload
	switch {
	case r.Lingers && !d.lingers():
		r.Lingers = false
		return save(r)
	case r.Lingers || r.IsPaused():
	case r.Resume.Exists() && w.Size > 0:
		return d.admitRelease()
	case r.Partition.Exists() && !r.Resume.Exists():
		return d.restorePartition()
	}
	return Step{}
}

// admitRelease ends the hold on releases. An ordinary wake needs no write for that, since its end takes the hold away. One
// that brings no pod may be held up by what Torpor has not taken for a release, such as a deleted ReplicaSet.
func (d *decision) admitRelease() Step {
	switch r := d.record; {
	case r.Release.Unproven == stored.InRollout || len(d.trusted()) == 0 && d.passed(d.StartSeen, d.Settle):
		return d.admitIfWoken(save(r))
	case r.Phase() != stored.PhaseWaking:
		r.Resume = stored.Resume{}
		return save(r)
	}
	return Step{}
}

// admitIfWoken has a Save also resume the last release and end the hold, if the app can have pods.
func (d *decision) admitIfWoken(step Step) Step {
	if r := &step.Record; d.Workload.Size > 0 && r.Resume.Exists() && !r.Lingers {
		step.Action, step.From, r.Resume = ResumeRelease, r.Resume, stored.Resume{}
	}
	return step
}

// keepLowerPods adds to the step that takes in a StatefulSet's release. Only its highest pod is to start with that.
func (d *decision) keepLowerPods(step Step) Step {
	r, w := &step.Record, d.Workload
	if w.Takeover != model.ByOrdinals || !r.Resume.Served || r.Partition.Exists() {
		return step
	}
	size := w.Size
	if size == 0 {
		size = d.wakeSize(*r)
	}
	if size > 1 && (w.Partition == nil || *w.Partition < size-1) {
		r.Partition = stored.Partition{Set: size - 1, Was: w.Partition}
		step.Switch = partitionSwitch(&r.Partition.Set)
	}
	return step
}

// restorePartition gives a StatefulSet its own partition back once the pods below Torpor's exist, or cannot start.
func (d *decision) restorePartition() Step {
	r, w := d.record, d.Workload
	ours := w.Partition != nil && *w.Partition == r.Partition.Set
	if ours && d.lacksLowerPod() && !r.LastFailure.Exists() && !d.leavesStart() {
		return Step{}
	}
	r.Partition = stored.Partition{}
	step := save(r)
	if ours {
		step.Switch = partitionSwitch(d.record.Partition.Was)
	}
	return step
}

func (d *decision) lacksLowerPod() bool {
	w, pods := d.Workload, d.trusted()
	for i := range min(d.record.Partition.Set, w.Size) {
		name := fmt.Sprint(w.Name, "-", w.Names.First+i)
		if !slices.ContainsFunc(pods, func(pod *model.Pod) bool { return pod.Name == name }) {
			return true
		}
	}
	return false
}

// lastReleaseMayServe reports whether a pod of it is still to be trusted again, or to be made beside those of a new one.
func (d *decision) lastReleaseMayServe() bool {
	return len(d.oldPods()) > 0 || !d.Workload.OneByOne && d.lacksLowerPod()
}

func partitionSwitch(partition *int32) model.Switch {
	const rollingUpdate = ".spec.updateStrategy.rollingUpdate"
	if partition == nil {
		return model.Switch{Path: rollingUpdate}
	}
	return model.Switch{Path: rollingUpdate + ".partition", Value: model.Scalar(fmt.Sprint(*partition))}
}
