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

// The codes. Catalogue says what each means.
const (
	InUse           Code = "in-use"
	Busy            Code = "busy"
	Traffic         Code = "traffic"
	CPU             Code = "cpu"
	Processes       Code = "processes"
	Session         Code = "session"
	BusyProbe       Code = "busy-probe"
	Uncounted       Code = "uncounted"
	Query           Code = "query"
	NoMetric        Code = "no-metric"
	Group           Code = "group"
	Autoscaler      Code = "autoscaler"
	Backup          Code = "backup"
	CannotPause     Code = "cannot-pause"
	Never           Code = "never"
	HeldAwake       Code = "held-awake"
	Warm            Code = "warm"
	DryRun          Code = "dry-run"
	Starting        Code = "starting"
	Unfinished      Code = "unfinished-release"
	Risk            Code = "risk"
	BadSetting      Code = "bad-setting"
	Unsupported     Code = "unsupported"
	CannotRedirect  Code = "cannot-redirect"
	RedirectUndone  Code = "redirect-undone"
	NoDLX           Code = "no-dlx"
	ForeignDLX      Code = "foreign-dlx"
	DLXNotListening Code = "dlx-not-listening"
	DLXSilent       Code = "dlx-silent"
	NoPort          Code = "no-port"
	CannotWake      Code = "cannot-wake"
	CannotRead      Code = "cannot-read"
	WriteRefused    Code = "write-refused"
	Overdue         Code = "overdue"
	OriginalLost    Code = "original-lost"
	ScaleConflict   Code = "scale-conflict"
	Restoring       Code = "restoring"
	Woken           Code = "woken"
	NewRelease      Code = "new-release"
	ScaledByHand    Code = "scaled-by-hand"
	Ended           Code = "ended"
	Withdrawn       Code = "withdrawn"
	Other           Code = "other"
)

// Faults returns the codes of the rules that stand for something to mend.
func Faults() []Code {
	return []Code{
		Risk, BadSetting, Unsupported, CannotRedirect, CannotPause, NoDLX, ForeignDLX, DLXNotListening, NoPort, CannotWake, OriginalLost, ScaleConflict,
		CannotRead,
	}
}

// IsFault reports whether the reason's code is among Faults.
func (r Reason) IsFault() bool { return slices.Contains(Faults(), r.Code) }

// IsBlind reports whether the reason is that the evidence of use is missing.
func (r Reason) IsBlind() bool { return r.Code == Uncounted || r.Code == NoMetric }

// An Entry is one code, as the reference describes it. Meaning is Markdown.
type Entry struct {
	Code    Code
	Meaning string
}

// Catalogue returns every code, in the order of the reference.
func Catalogue() []Entry {
	return []Entry{
		{InUse, "A request or a connection is open, or came while the app was going to sleep"},
		{Busy, "A pod receives more than `torpor/busy-bytes`"},
		{Traffic, "A pod has [traffic](idleness.md#traffic) that does not pass the DLX, and that its probes do not explain"},
		{CPU, "A pod uses more [CPU](idleness.md#cpu-and-processes) than an idle one"},
		{Processes, "A pod runs more [processes](idleness.md#cpu-and-processes) than it does at rest"},
		{Session, "A [`kubectl exec` or `port-forward`](idleness.md#kubectl-exec-and-port-forward) is open, and may lead to one of its pods"},
		{BusyProbe, "`torpor/busy-probe` says that it is at work, or gives no usable answer"},
		{Uncounted, "The kubelet gives no traffic counters, so Torpor cannot tell whether the app is idle"},
		{Query, "`torpor/query` is above 0, or gives no usable answer"},
		{NoMetric, "A metric of its `torpor/metrics` has no value"},
		{Group, "Another app or a Job of its group stays up"},
		{Autoscaler, "Its [ScaledObject or HPA](autoscalers.md) asks for pods, has not taken it to zero, or has been paused at a size"},
		{Backup, "A [backup of its operator's](operators.md#cloudnativepg) has not ended"},
		{CannotPause, "The API server has refused Torpor's change to its autoscaler or its ScheduledBackup, or KEDA has not confirmed it"},
		{Never, "`torpor/idle-after` is `never`"},
		{HeldAwake, "It is within `torpor/awake` or `torpor/awake-until`"},
		{Warm, "It is idle, and [stays up](room.md#staying-warm) for its `torpor/keep-warm`"},
		{DryRun, "`torpor/dry-run` is set"},
		{Starting, "A start or a rollout is under way, or a rollout has stalled and its deadline has not passed"},
		{Unfinished, "Its newest release has not taken over, and a sleep would [end the older one for good](releases.md)"},
		{Risk, "Sleep could harm it: see [risks](settings.md#risks)"},
		{BadSetting, "A setting cannot be read"},
		{Unsupported, "It is of a custom kind, and has no size, no selector, or no pod template that Torpor can read"},
		{CannotRedirect, "Its routing does not suit it, the API server has refused the redirect, or a pod behind its headless Service does not get ready"},
		{RedirectUndone, "A tool has undone its redirect or replaced its record in the last half minute"},
		{NoDLX, "No DLX pod is ready"},
		{ForeignDLX, "The DLX is another project's, and needs header routing and a Service on its port"},
		{DLXNotListening, "A DLX pod does not listen on the app's ports"},
		{DLXSilent, "A DLX pod has not agreed to the sleep in two minutes"},
		{NoPort, "The DLX has [no port left](operating.md#limits) for one of its Services"},
		{CannotWake, "It is at zero, and a connection would not wake it: a Service of it has no DLX port, no listener, or no redirect"},
		{CannotRead, "Another project's kind cannot be listed, and its autoscaler or a risk may be of that kind"},
		{WriteRefused, "The API server [refuses Torpor's writes](operating.md#deadlines) to its workload"},
		{Overdue, "Something that Torpor waits for has passed its [deadline](operating.md#deadlines)"},
		{OriginalLost, "A Service of it selects the DLX, and [nothing says what it selected before](operating.md#damaged-state)"},
		{ScaleConflict, "Something else has undone three sleeps in a row, each within a minute"},
		{Restoring, "It has opted out, or Torpor is being uninstalled"},
		{Woken, "Someone woke it while it was going to sleep, or another project's DLX still takes it for ready"},
		{NewRelease, "Its pod template changed while it was going to sleep"},
		{ScaledByHand, "Someone else changed its size"},
		{Ended, "The workload was deleted, or is a Job that has finished"},
		{Withdrawn, "Whoever asked for sleep gave up"},
		{Other, "The reason was stored without a code"},
	}
}
