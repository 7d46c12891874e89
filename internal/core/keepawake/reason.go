// Package keepawake has the one type that says why an app stays up.
package keepawake

import "slices"

// A Reason is why an app stays up, or why a request for sleep was refused. The zero value means that there is none.
// Programs branch on the code. The message is for people, and may change in any release.
type Reason struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

// Exists reports whether there is a reason.
func (r Reason) Exists() bool { return r != Reason{} }

// A Code is the kind of a reason. Codes are stored in records and printed by -o json, so none is ever renamed.
type Code string

// Because returns a reason of this kind, or none for an empty message.
func (c Code) Because(message string) Reason {
	if message == "" {
		return Reason{}
	}
	return Reason{c, message}
}

// The codes. make reference copies their comments into the docs.
const (
	InUse           Code = "in-use"             // A request or a connection is open, or came while the app was going to sleep
	Busy            Code = "busy"               // A pod receives more than `torpor/busy-bytes`
	Traffic         Code = "traffic"            // A pod has traffic that bypasses the DLX, and is no probe or scrape
	CPU             Code = "cpu"                // A pod uses more CPU than an idle one
	Processes       Code = "processes"          // A pod runs more processes than it does at rest
	Session         Code = "session"            // A `kubectl exec` or `port-forward` may lead to one of its pods
	BusyProbe       Code = "busy-probe"         // `torpor/busy-probe` says that it is at work, or gives no usable answer
	Uncounted       Code = "uncounted"          // The kubelet gives no traffic counters
	Query           Code = "query"              // `torpor/query` is above 0, or gives no usable answer
	NoMetric        Code = "no-metric"          // A metric of its `torpor/metrics` has no value
	Group           Code = "group"              // Another app or a Job of its group stays up
	Called          Code = "called"             // An app that calls it is up
	Autoscaler      Code = "autoscaler"         // Its ScaledObject or HPA asks for pods, or is paused at a size
	Backup          Code = "backup"             // A backup of its operator's has not ended
	CannotPause     Code = "cannot-pause"       // Its autoscaler or its ScheduledBackup cannot be paused
	Never           Code = "never"              // `torpor/idle-after` is `never`
	HeldAwake       Code = "held-awake"         // It is within `torpor/awake` or `torpor/awake-until`
	Warm            Code = "warm"               // It is idle, and within its `torpor/keep-warm`
	DryRun          Code = "dry-run"            // `torpor/dry-run` is set
	Starting        Code = "starting"           // A start or a rollout is under way
	Unfinished      Code = "unfinished-release" // Pods of an older release remain
	Risk            Code = "risk"               // Sleep could harm it
	BadSetting      Code = "bad-setting"        // A setting cannot be read
	Unsupported     Code = "unsupported"        // Torpor cannot read its size, its selector or its pod template
	CannotRedirect  Code = "cannot-redirect"    // One of its Services cannot be led to the DLX
	Unreachable     Code = "unreachable"        // The DLX does not reach its pods, or its placeholder does not run
	Unproven        Code = "unproven"           // A load balancer is not yet known to lead to its placeholder
	NewRouting      Code = "new-routing"        // Its way of routing changes
	RedirectUndone  Code = "redirect-undone"    // A tool has just reset its Service or its record
	NoDLX           Code = "no-dlx"             // No DLX pod is ready
	ForeignDLX      Code = "foreign-dlx"        // Another project's DLX cannot serve it
	DLXNotListening Code = "dlx-not-listening"  // A DLX pod does not listen on the app's ports
	DLXSilent       Code = "dlx-silent"         // A DLX pod has not agreed to the sleep in two minutes
	NoPort          Code = "no-port"            // The DLX has no port left for it
	CannotWake      Code = "cannot-wake"        // It is at zero, and a connection would not wake it
	CannotRead      Code = "cannot-read"        // Another project's kind cannot be listed
	WriteRefused    Code = "write-refused"      // The API server refuses Torpor's writes to its workload
	Overdue         Code = "overdue"            // Something that Torpor waits for has passed its deadline
	OriginalLost    Code = "original-lost"      // Nothing says what one of its Services selected before the redirect
	ScaleConflict   Code = "scale-conflict"     // A tool has undone three sleeps in a row
	Restoring       Code = "restoring"          // It has opted out, or Torpor is being uninstalled
	Woken           Code = "woken"              // Someone woke it while it was going to sleep
	NewRelease      Code = "new-release"        // Its pod template changed while it was going to sleep
	ScaledByHand    Code = "scaled-by-hand"     // Someone else changed its size
	Ended           Code = "ended"              // The workload was deleted, or is a Job that has finished
	Withdrawn       Code = "withdrawn"          // Whoever asked for sleep gave up
	Other           Code = "other"              // The reason was stored without a code
)

// Faults returns the codes of the rules that stand for something to mend.
func Faults() []Code {
	return []Code{
		Risk, BadSetting, Unsupported, CannotRedirect, CannotPause, NoDLX, ForeignDLX, DLXNotListening, NoPort,
		CannotWake, OriginalLost, ScaleConflict,
		CannotRead, Unreachable,
	}
}

// IsFault reports whether the reason's code is among Faults.
func (r Reason) IsFault() bool { return slices.Contains(Faults(), r.Code) }

// IsBlind reports whether the reason is that the evidence of use is missing.
func (r Reason) IsBlind() bool { return r.Code == Uncounted || r.Code == NoMetric }
