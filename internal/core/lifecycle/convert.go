package lifecycle

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file converts between a record and its stored format.

// ReadRecord returns the workload's record. It returns nil if there is none, or if it is damaged, another workload's or a
// copy. A record of a newer format is an error, and must be left as it is.
func ReadRecord(workload metav1.ObjectMeta) (*Record, error) {
	s, err := stored.ReadRecord(workload)
	if s == nil {
		return nil, err
	}
	return new(FromStored(*s)), nil
}

// FromStored returns the record that s stands for. Anyone who can edit a workload can edit its record, so s may have
// any mix of flags. Those that do not fit its phase are dropped.
func FromStored(s stored.Record) Record {
	r := Record{
		state: loadState(s), Since: s.Since, Install: s.Install, UID: s.UID,
		Release: Release{Template: s.Template, Revision: s.Revision, Seen: s.Updated, Unproven: s.Unproven},
		Size:    s.Size, WakeTo: s.WakeTo, IdleSince: s.IdleSince, OldPods: s.OldPods,
		Refusal: Refusal{s.Refusal.ID, readReason(s.Refusal.Code, s.Refusal.Reason)}, Answered: s.Answered,
		LastWake: s.LastWake, LastSleep: s.LastSleep, LastStarted: s.Started, LastFailure: s.LastFailure, ScaleConflict: s.ScaleConflict,
		Rule: readReason(s.RuleCode, s.KeptAwakeByRule), Evidence: readReason(s.EvidenceCode, s.KeptAwakeByEvidence),
		Savings: s.Savings, DryRun: s.DryRun, MissingPolicies: s.MissingPolicies, QueryFault: s.QueryFault, Overdue: s.Overdue,
		WarmSince: s.WarmSince, GaveWay: s.GaveWay, Queue: s.Queue, Originals: s.Originals, SizeGuessed: s.SizeGuessed,
		Resume: s.Resume, Partition: s.Partition, Lingers: s.Lingers, PutBack: s.PutBack,
		Routing: s.Routing, Proof: s.Proof, Awaits: s.Awaits,
		Callers: s.Callers, LastVisit: s.LastVisit, Departures: s.Departures, Defaults: s.Defaults,
		PausedPods: s.PausedPods, Seat: s.Seat, EndedHold: s.EndedHold,
	}
	if request := s.SleepRequest; request.ID != "" && request.ID != stored.PausedID {
		r.Request = SleepRequest{
			ID: request.ID, Manual: request.Manual, IdleFor: request.IdleFor.Duration, Made: request.Made,
			For: request.For, EndsTurn: request.EndsTurn, AwaitsProbe: request.AwaitsProbe, LosesData: request.LosesData,
			ForPlace: request.ForPlace,
		}
	}
	return r
}

func loadState(s stored.Record) State {
	watch := Watch{FullyRedirected: s.FullyRedirected, Gap: s.Gap, Rollout: s.StartBegan}
	sleep := Sleep{
		Manual: s.Manual, SkipHoursUntil: s.SkipHoursUntil, ByAutoscaler: s.ByAutoscaler,
		PodsRemain: s.PodsRemain, PodsUnseen: s.PodsUnseen, HasDependencies: s.HasDependencies, DetachedFromGroup: s.DetachedFromGroup,
	}
	accepted := s.SleepRequest.ID != "" && !s.SleepRequest.Accepted.IsZero()
	// A Closing without an ID is none, since every DLX would seem to have agreed to it.
	closing := s.Phase == stored.PhaseClosing && s.ClosingID != ""
	switch {
	case s.Phase == stored.PhaseAwake:
		return Awake{HandingBack: s.Redirected, Rollout: s.StartBegan}
	case s.Phase == stored.PhaseStopped:
		return Stopped{HandingBack: s.Redirected}

	case s.Phase == stored.PhaseAsleep && s.StartFailed && s.RetryWanted:
		return Restarting{sleep}
	case s.Phase == stored.PhaseAsleep && s.QueuedWake.Exists():
		return WakeQueued{Sleep: sleep, AfterFailure: s.StartFailed, Cause: s.QueuedWake}
	case s.Phase == stored.PhaseAsleep:
		return Asleep{Sleep: sleep, AfterFailure: s.StartFailed}

	case closing && s.ClosingID == stored.PausedID:
		return Paused{Wake: s.QueuedWake}
	case closing && s.StartFailed:
		return ClosingFailed{ID: s.ClosingID, RetryWanted: s.RetryWanted}
	case s.Phase != stored.PhaseDrowsy && s.StartFailed:
		return StartFailed{RetryWanted: s.RetryWanted}
	case s.Phase == stored.PhaseWaking && s.StepBackID != "":
		return SteppingBack{Began: cmp.Or(s.StartBegan, s.Since), ID: s.StepBackID}
	case s.Phase == stored.PhaseWaking:
		return Waking{Began: cmp.Or(s.StartBegan, s.Since)}

	case closing && accepted:
		return Closing{Watch: watch, Accepted: s.SleepRequest.Accepted, ID: s.ClosingID}
	case accepted:
		return Settling{Watch: watch, Accepted: s.SleepRequest.Accepted, Awaits: s.SleepRequest.Awaits}
	}
	return Drowsy{watch}
}

// Stored returns the record in its stored format. It must have a state.
func (r Record) Stored() stored.Record {
	s := stored.Record{
		Version: stored.RecordVersion, Phase: r.Phase(), Since: r.Since, Install: r.Install, UID: r.UID,
		Template: r.Release.Template, Revision: r.Release.Revision, Updated: r.Release.Seen, Unproven: r.Release.Unproven,
		Size: r.Size, WakeTo: r.WakeTo, IdleSince: r.IdleSince, OldPods: r.OldPods,
		SleepRequest: stored.SleepRequest{
			ID: r.Request.ID, Manual: r.Request.Manual, IdleFor: metav1.Duration{Duration: r.Request.IdleFor}, Made: r.Request.Made,
			For: r.Request.For, EndsTurn: r.Request.EndsTurn, AwaitsProbe: r.Request.AwaitsProbe, LosesData: r.Request.LosesData,
			ForPlace: r.Request.ForPlace,
		},
		Refusal: stored.Refusal{ID: r.Refusal.ID, Reason: r.Refusal.Reason.Message, Code: r.Refusal.Reason.Code}, Answered: r.Answered,
		LastWake: r.LastWake, LastSleep: r.LastSleep, Started: r.LastStarted, LastFailure: r.LastFailure, ScaleConflict: r.ScaleConflict,
		KeptAwakeByRule: r.Rule.Message, RuleCode: r.Rule.Code, KeptAwakeByEvidence: r.Evidence.Message, EvidenceCode: r.Evidence.Code,
		Savings: r.Savings, DryRun: r.DryRun, MissingPolicies: r.MissingPolicies, QueryFault: r.QueryFault, Overdue: r.Overdue,
		WarmSince: r.WarmSince, GaveWay: r.GaveWay, Queue: r.Queue, Originals: r.Originals, SizeGuessed: r.SizeGuessed,
		Resume: r.Resume, Partition: r.Partition, Lingers: r.Lingers, PutBack: r.PutBack,
		Routing: r.Routing, Proof: r.Proof, Awaits: r.Awaits,
		Callers: r.Callers, LastVisit: r.LastVisit, Departures: r.Departures, Defaults: r.Defaults,
		PausedPods: r.PausedPods, Seat: r.Seat, EndedHold: r.EndedHold,
	}
	r.state.store(&s)
	return s
}

// String returns the record as JSON, for a message.
func (r Record) String() string {
	if r.state == nil {
		return "no record"
	}
	return r.Stored().String()
}

func readReason(code keepawake.Code, message string) keepawake.Reason {
	return cmp.Or(code, keepawake.Other).Because(message)
}
