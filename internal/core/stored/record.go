package stored

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/ownership"
)

// RecordKey is the annotation of a workload that holds its record.
const RecordKey = model.RecordKey

// RecordVersion is the format of the records that this Torpor writes.
const RecordVersion = 1

// A Phase is where an app is in its life cycle, as users see it. Several of package lifecycle's states share one.
type Phase string

// The phases.
const (
	PhaseAwake   Phase = "Awake"
	PhaseDrowsy  Phase = "Drowsy"
	PhaseClosing Phase = "Closing"
	PhaseAsleep  Phase = "Asleep"
	PhaseWaking  Phase = "Waking"
	PhaseStopped Phase = "Stopped"
)

// A Record is lifecycle.Record as it is stored, with the state spread over flags. Only the conversion in that package
// reads the fields, and it says what they mean.
type Record struct {
	Version int       `json:"version"`
	Install string    `json:"install"`
	UID     types.UID `json:"uid"`
	Phase   Phase     `json:"phase"`
	Since   time.Time `json:"since"`

	Template string `json:"template"`
	Revision string `json:"revision,omitempty"`
	// Previous is in the records of 0.1.0, and decides nothing.
	Previous string   `json:"previous,omitempty"`
	Unproven Unproven `json:"unproven,omitempty"`

	Size   int32 `json:"size"`
	WakeTo int32 `json:"wakeTo,omitempty"`

	Updated    time.Time `json:"updated"`
	Started    time.Time `json:"started,omitzero"`
	StartBegan time.Time `json:"starting,omitzero"`
	IdleSince  time.Time `json:"idleSince"`

	Redirected      bool      `json:"redirected,omitempty"`
	FullyRedirected bool      `json:"watched,omitempty"`
	Gap             time.Time `json:"gap,omitzero"`

	SleepRequest SleepRequest `json:"wish,omitzero"`
	Refusal      Refusal      `json:"refusal,omitzero"`
	Answered     time.Time    `json:"answered,omitzero"`
	EndedHold    time.Time    `json:"endedHold,omitzero"`
	ClosingID    string       `json:"token,omitempty"`
	StepBackID   string       `json:"stepBack,omitempty"`

	Manual            bool        `json:"commanded,omitempty"`
	SkipHoursUntil    time.Time   `json:"waived,omitzero"`
	HasDependencies   bool        `json:"waits,omitempty"`
	QueuedWake        WakeCause   `json:"called,omitzero"`
	DetachedFromGroup bool        `json:"aside,omitempty"`
	ByAutoscaler      bool        `json:"byAutoscaler,omitempty"`
	PodsRemain        bool        `json:"stopping,omitempty"`
	PodsUnseen        bool        `json:"podsUnseen,omitempty"`
	OldPods           []types.UID `json:"suspects,omitempty"`

	LastWake      WakeCause     `json:"woke,omitzero"`
	LastFailure   Failure       `json:"failure,omitzero"`
	StartFailed   bool          `json:"failed,omitempty"`
	RetryWanted   bool          `json:"retry,omitempty"`
	ScaleConflict ScaleConflict `json:"fight,omitzero"`

	KeptAwakeByRule     string         `json:"blocker,omitempty"`
	RuleCode            keepawake.Code `json:"blockerCode,omitempty"`
	KeptAwakeByEvidence string         `json:"note,omitempty"`
	EvidenceCode        keepawake.Code `json:"noteCode,omitempty"`

	MissingPolicies []MissingPolicy `json:"missingPolicies,omitempty"`
	QueryFault      string          `json:"queryFault,omitempty"`
	Overdue         string          `json:"overdue,omitempty"`

	Routing Routing `json:"routing,omitzero"`
	Proof   Proof   `json:"proof,omitzero"`
	Awaits  string  `json:"awaits,omitempty"`

	WarmSince time.Time `json:"warmSince,omitzero"`
	GaveWay   GaveWay   `json:"gaveWay,omitzero"`
	Queue     Queue     `json:"queue,omitzero"`

	PausedPods []PausedPod `json:"pausedPods,omitempty"`
	Seat       Seat        `json:"seat,omitzero"`

	Originals   []Original `json:"originals,omitempty"`
	SizeGuessed time.Time  `json:"sizeGuessed,omitzero"`

	LastSleep SleepCause `json:"slept,omitzero"`

	Callers    Callers    `json:"callers,omitempty"`
	LastVisit  Visit      `json:"visit,omitzero"`
	Departures Departures `json:"departures,omitzero"`
	Defaults   Defaults   `json:"defaults,omitempty"`

	Resume    Resume    `json:"resume,omitzero"`
	Partition Partition `json:"partition,omitzero"`
	// The chart's admission policy looks for this key too.
	Lingers bool      `json:"lingers,omitempty"`
	PutBack time.Time `json:"putBack,omitzero"`

	Savings Savings `json:"ledger,omitzero"`
	DryRun  Savings `json:"trial,omitzero"`
}

// Departures count the callers that have left while they were held, since the app was enrolled.
type Departures struct {
	// Lost are those whose request never reached a pod, and Delivered those whose request did.
	Lost      int       `json:"lost,omitempty"`
	Delivered int       `json:"delivered,omitempty"`
	Last      time.Time `json:"last"`
}

// Plus returns the sum.
func (d Departures) Plus(more Departures) Departures {
	if more.Last.After(d.Last) {
		d.Last = more.Last
	}
	return Departures{d.Lost + more.Lost, d.Delivered + more.Delivered, d.Last}
}

// Unproven says why a release has never had all of its pods ready. It is empty for one that has.
type Unproven string

const (
	// InRollout is a release that was deployed with pods, and for which someone may be waiting.
	InRollout Unproven = "rollout"
	// NeverStarted is one that was enrolled at zero.
	NeverStarted Unproven = "unstarted"
)

// A SleepRequest is lifecycle.SleepRequest, with the time at which it was accepted.
type SleepRequest struct {
	ID       string          `json:"id"`
	Manual   bool            `json:"commanded,omitempty"`
	Made     time.Time       `json:"made,omitzero"`
	Accepted time.Time       `json:"accepted,omitzero"`
	IdleFor  metav1.Duration `json:"idleFor,omitzero"`

	For         string `json:"for,omitempty"`
	EndsTurn    bool   `json:"endsTurn,omitempty"`
	ForPlace    bool   `json:"forPlace,omitempty"`
	AwaitsProbe bool   `json:"awaitsProbe,omitempty"`
	LosesData   bool   `json:"losesData,omitempty"`
	Awaits      string `json:"awaits,omitempty"`
}

// A Refusal is lifecycle.Refusal.
type Refusal struct {
	ID     string         `json:"id"`
	Reason string         `json:"reason"`
	Code   keepawake.Code `json:"code,omitempty"`
}

// A WakeCause says what has woken an app. The zero value means that nothing has.
type WakeCause struct {
	At time.Time `json:"at"`
	By string    `json:"by"`
	// Via is the app of its group that was woken first, if that was another.
	Via string `json:"via,omitempty"`
	// For is the app that calls this one, and whose wake has started it.
	For types.UID `json:"for,omitempty"`
	// ByCaller means that someone waits for an answer, of this app or of the one that was woken first.
	ByCaller bool `json:"byCaller,omitempty"`
	// Scheduled means that the clock caused the wake, and no caller waits for it.
	Scheduled bool `json:"planned,omitempty"`
	// Announced means that the controller has seen the wake.
	Announced bool `json:"announced,omitempty"`
}

// Exists reports whether anything has woken the app.
func (w WakeCause) Exists() bool { return !w.At.IsZero() }

// Describe says what woke the app.
func (w WakeCause) Describe() string {
	if w.Via == "" {
		return w.By
	}
	return w.By + ", by way of " + w.Via
}

// A Failure is a start that has failed. The zero value means that none has.
type Failure struct {
	At     time.Time      `json:"at"`
	Class  diagnose.Class `json:"class"`
	Detail string         `json:"detail"`
	// TimedOut means that the start ran out of time, with no final cause.
	TimedOut bool `json:"timedOut,omitempty"`
	// Repeats counts the failed starts in a row before this one.
	Repeats int `json:"repeats,omitempty"`
}

// Exists reports whether a start has failed.
func (f Failure) Exists() bool { return !f.At.IsZero() }

// A ScaleConflict counts the sleeps in a row that someone else undid at once. By may have undone the last one later.
type ScaleConflict struct {
	Undone int    `json:"undone"`
	By     string `json:"by,omitempty"`
	// Until is the end of Torpor's back-off.
	Until time.Time `json:"until,omitzero"`
}

// ReadRecord returns the workload's record. It returns nil if there is none, or if it is damaged, another workload's or a
// copy; the controller then writes a new one. A record of a newer format is an error, and must be left as it is.
func ReadRecord(workload metav1.ObjectMeta) (*Record, error) {
	record, err := readText(workload)
	if record != nil && writtenByAnother(workload) {
		return nil, nil
	}
	return record, err
}

// HasCopy reports whether something other than Torpor has written a record of this very workload, which may be of any age.
func HasCopy(workload metav1.ObjectMeta) bool {
	if !writtenByAnother(workload) {
		return false
	}
	record, _ := readText(workload)
	return record != nil
}

func writtenByAnother(workload metav1.ObjectMeta) bool {
	return len(ownership.OfAnnotation(workload.ManagedFields, RecordKey)) > 0
}

func readText(workload metav1.ObjectMeta) (*Record, error) {
	var record Record
	readable, err := decode(workload.Annotations[RecordKey], RecordVersion, RecordKey, &record)
	if !readable || record.UID != workload.UID || !record.isSound() {
		return nil, err
	}
	switch record.Phase {
	case PhaseAwake, PhaseDrowsy, PhaseClosing, PhaseAsleep, PhaseWaking, PhaseStopped:
		return &record, nil
	default:
		return nil, nil
	}
}

// isSound reports whether Torpor can go on from a record, which anyone may have edited: it has no sum that is about to
// overflow, and no time that cannot be written again.
func (r *Record) isSound() bool {
	_, err := json.Marshal(r)
	return err == nil && r.Size >= 0 && r.WakeTo >= 0 && r.Savings.isSound() && r.DryRun.isSound()
}

// String returns the record as JSON.
func (r Record) String() string { return Encode(r) }

// For returns the annotation that replaces a workload's present record with r.
func (r Record) For(workload metav1.ObjectMeta) string {
	if own, _ := readText(workload); own == nil {
		return Encode(r)
	}
	return Rewrite(workload.Annotations[RecordKey], r)
}

// A Resume is in the record from a sleep until the app runs again. While it is, the chart's admission policy lets no new
// release roll out. The policy looks for the key, so that must never be written for nothing.
type Resume struct {
	// Revision is that of the release with which the app fell asleep.
	Revision string `json:"revision"`
	// Served means that this release has worked, and so must go on serving until another does.
	Served bool `json:"served,omitempty"`
}

// Exists reports whether releases are held back.
func (r Resume) Exists() bool { return r.Revision != "" }

// A Partition is the one that Torpor has given a StatefulSet, so that its lower pods start with the last release.
type Partition struct {
	Set int32 `json:"set"`
	// Was is the owner's, or nil if the StatefulSet had no rollingUpdate.
	Was *int32 `json:"was,omitempty"`
}

// Exists reports whether Torpor has set one.
func (p Partition) Exists() bool { return p.Set > 0 }

// A MissingPolicy is a NetworkPolicy that must be added before the DLX can stand in for an app.
type MissingPolicy struct {
	Namespace string `json:"namespace"`
	// Pods is its selector, as text. It is that of the policy Beside, so that it isolates no pod that was not isolated.
	Pods   string `json:"pods,omitempty"`
	Beside string `json:"beside"`
	// Ingress admits Torpor to those pods, and Egress lets them reach the DLX.
	Ingress bool `json:"ingress,omitempty"`
	Egress  bool `json:"egress,omitempty"`
	// OfTorpor means that it selects a part of Torpor instead. Ingress then admits callers, and Egress lets it reach apps.
	OfTorpor bool `json:"ofTorpor,omitempty"`
	// AllPorts means that the app has a DLX port outside the main range.
	AllPorts bool `json:"allPorts,omitempty"`
}
