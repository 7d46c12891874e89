package lifecycle

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/stored"
)

// A Record is Torpor's memory of one app: its state, and what outlasts any state. It is stored as an annotation of the
// workload, so that a change of state and of size is one write. The zero value has no state, and stands for no record.
type Record struct {
	state State
	// Since is when the app entered its phase.
	Since time.Time

	// Install is the namespace of the install that manages the app.
	Install string
	// UID tells the workload's own record from one that was copied with a manifest.
	UID     types.UID
	Release Release
	// Size is the size before sleep, and WakeTo the size to wake to.
	Size, WakeTo int32
	// IdleSince is the earliest time from which the app can count as idle.
	IdleSince time.Time
	// OldPods are the pods that the write to zero may have doomed. They get no traffic, however Ready they look.
	OldPods []types.UID
	// Lingers means that no new pod may start until those have ended.
	Lingers   bool
	Resume    stored.Resume
	Partition stored.Partition
	// PutBack is when the record was last written again in place of a copy. By this change the write takes the
	// annotation from that copy's field manager.
	PutBack time.Time

	// Request is the request for sleep that is under way, and Refusal the answer to the last one that was refused.
	Request SleepRequest
	Refusal Refusal
	// Answered is when the last request was made that the app has refused or fulfilled.
	Answered time.Time
	// EndedHold is the torpor/awake-until that a manual sleep has ended. That may be the Namespace's, or come back with each deploy,
	// so it is left where it is, and counts for nothing.
	EndedHold time.Time

	LastWake  stored.WakeCause
	LastSleep stored.SleepCause
	// LastStarted is when the last wake ended with a ready pod.
	LastStarted time.Time
	// LastFailure is the last failed start. One that succeeds clears it.
	LastFailure   stored.Failure
	ScaleConflict stored.ScaleConflict

	// Rule is why the controller keeps the app awake, and Evidence why the autoscaler last did.
	Rule, Evidence keepawake.Reason
	// QueryFault is why its torpor/query gives no usable answer.
	QueryFault string
	// Overdue says which wait has passed its deadline. It decides nothing.
	Overdue string
	Routing stored.Routing
	Proof   stored.Proof
	// Awaits says what evidence its sleep waits for. It decides nothing.
	Awaits string
	// MissingPolicies are the NetworkPolicies for torpor why to print.
	MissingPolicies []stored.MissingPolicy

	// Callers are the apps that call it. LastVisit is a recent caller of any kind, which decides nothing.
	Callers    stored.Callers
	LastVisit  stored.Visit
	Departures stored.Departures
	// Defaults are a copy of the install's, for the commands of those who may not read that.
	Defaults stored.Defaults

	// WarmSince is when the judge found it idle, and left it up for its torpor/keep-warm. It decides nothing.
	WarmSince time.Time
	GaveWay   stored.GaveWay
	Queue     stored.Queue

	// PausedPods get no traffic, whatever the state.
	PausedPods []stored.PausedPod
	Seat       stored.Seat
	// Originals are a second copy of what selector routing has replaced in its Services.
	Originals []stored.Original
	// SizeGuessed is when Size was set to 1, since the record that had the true size was damaged.
	SizeGuessed time.Time

	// Savings add up its sleeps, and DryRun those that a dry run would have made.
	Savings, DryRun stored.Savings
}

// A Release is one pod template of the app.
type Release struct {
	// Template is its hash. Revision is its name by the workload's controller, once that has acted on it.
	Template, Revision string
	// Seen is when it was first seen, or when the app was enrolled.
	Seen     time.Time
	Unproven stored.Unproven
}

// State returns the app's state.
func (r Record) State() State { return r.state }

// Phase returns the name that users see for the state, or "" for no record.
func (r Record) Phase() stored.Phase {
	if r.state == nil {
		return ""
	}
	return r.state.Phase()
}

// ShownPhase is Phase, but tells a paused app from one that is Closing.
func (r Record) ShownPhase() stored.Phase {
	if r.IsPaused() {
		return stored.PhasePaused
	}
	return r.Phase()
}

// Runs reports whether the app should have pods.
func (r Record) Runs() bool {
	return r.Phase() != stored.PhaseAsleep && r.Phase() != stored.PhaseStopped
}

// Redirected reports whether a Service may lead to the DLX.
func (r Record) Redirected() bool {
	switch s := r.state.(type) {
	case Awake:
		return s.HandingBack
	case Stopped:
		return s.HandingBack
	}
	return r.state != nil
}

// Watch returns the state's Watch, and whether it has one.
func (r Record) Watch() (Watch, bool) {
	switch s := r.state.(type) {
	case Drowsy:
		return s.Watch, true
	case Settling:
		return s.Watch, true
	case Closing:
		return s.Watch, true
	}
	return Watch{}, false
}

// Sleep returns the state's Sleep, or the zero value if it has none.
func (r Record) Sleep() Sleep {
	switch s := r.state.(type) {
	case Asleep:
		return s.Sleep
	case WakeQueued:
		return s.Sleep
	case Restarting:
		return s.Sleep
	}
	return Sleep{}
}

// StartBegan returns when a wake or a rollout began that has neither ended nor failed, or zero.
func (r Record) StartBegan() time.Time {
	switch s := r.state.(type) {
	case Awake:
		return s.Rollout
	case Waking:
		return s.Began
	case SteppingBack:
		return s.Began
	}
	watch, _ := r.Watch()
	return watch.Rollout
}

// Starting reports whether a wake or a rollout is under way.
func (r Record) Starting() bool { return !r.StartBegan().IsZero() }

// StartHasFailed reports whether the last start has failed, and no other has begun.
func (r Record) StartHasFailed() bool {
	switch s := r.state.(type) {
	case StartFailed, ClosingFailed, Restarting:
		return true
	case Asleep:
		return s.AfterFailure
	case WakeQueued:
		return s.AfterFailure
	}
	return false
}

// RetryWanted reports whether someone waits for new pods in place of those that have failed.
func (r Record) RetryWanted() bool {
	switch s := r.state.(type) {
	case StartFailed:
		return s.RetryWanted
	case ClosingFailed:
		return s.RetryWanted
	case Restarting:
		return true
	}
	return false
}

// QueuedWake returns the wake that waits for the controller, if there is one.
func (r Record) QueuedWake() stored.WakeCause {
	if paused, is := r.state.(Paused); is {
		return paused.Wake
	}
	queued, _ := r.state.(WakeQueued)
	return queued.Cause
}

// AwaitsStart reports whether someone waits for the controller to start the app.
func (r Record) AwaitsStart() bool { return r.RetryWanted() || r.QueuedWake().Exists() }

// KeptAwake returns the recorded reason why the app stays up, if there is one.
func (r Record) KeptAwake() keepawake.Reason {
	return cmp.Or(r.Rule, keepawake.Unproven.Because(r.Awaits), r.Evidence)
}
