package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/companion"
	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// An Observation is all that is known of one app at one moment.
type Observation struct {
	// Install is the namespace of the install that observes.
	Install string
	// Settle is how long a change of routing takes to reach every caller.
	Settle time.Duration
	// DNSCache is how much longer that takes for a headless Service.
	DNSCache time.Duration
	Workload *model.Workload
	// Record is nil until the app is enrolled.
	Record   *Record
	Settings settings.Settings
	// Enrolled is false once the owner has opted out, or the install restores all of its apps.
	Enrolled bool
	// Leaving means that the install restores all of its apps.
	Leaving bool
	// Unread says why some other project's kind cannot be listed.
	Unread string
	// ForeignPort is the port on which another project's DLX dials every Service, or 0 if that is not known.
	ForeignPort int32
	Hearsay     Hearsay
	// Callers are those that call it. GoneCallers are in its record, and no longer exist.
	Callers     []Caller
	GoneCallers []types.UID
	Stack       Stack
	// Defaults are what the install gives it.
	Defaults stored.Defaults
	// Routing is its way, and Question what the DLX must prove of that.
	Routing      stored.Routing
	Question     stored.Question
	Placeholders Placeholders
	// CannotRedirect says why the app's routing cannot be changed.
	CannotRedirect string
	// LacksHelper means that the helper of a headless Service of it is to be written.
	LacksHelper bool
	// NoPort says why a Service of it gets no DLX port.
	NoPort string
	// Stranded names a Service of it that selects the DLX, and whose original is lost.
	Stranded string
	// RedirectedForIt means that some object carries a redirect in this very workload's name.
	RedirectedForIt bool
	// Originals are those of its Services that select the DLX.
	Originals []stored.Original
	Risks     []risk.Risk
	// MissingPolicies would take away the risk network-policy.
	MissingPolicies []stored.MissingPolicy
	// Companions are its autoscalers and backups. CannotSwitch says why the server has refused to set the switch of one.
	Companions   []*companion.Companion
	CannotSwitch string
	// MinSize is the greatest minimum among them.
	MinSize  int32
	Pods     []*model.Pod
	Routes   []Route
	Replicas []Replica
	Group    Group
	// Pool has the app itself too.
	Pool     Pool
	LastCall Outcome
	// Neighbours are the other pods of its namespace. They are left out unless one of its own has crashed.
	Neighbours []*model.Pod
	// LendsTemplate means that another workload runs its pod template.
	LendsTemplate bool
	// Headless means that a headless Service selects its pods.
	Headless bool
	// HasAffinity means that each of its callers is to be kept on one pod.
	HasAffinity bool
	// PastHours means that PastHours holds for the app, or for another of its group.
	PastHours bool
	// NextClosingID is random, and names the next Closing. It must not be empty.
	NextClosingID string

	// These say how long a condition has held. Memory fills them in.
	ServingSince, RiskySince, UnboundSince, DeployedSince, UnansweredSince time.Time
	// FaultySince is since when its placeholders have a Fault, and VacantSince since when it sleeps without them. Memory
	// fills them in.
	FaultySince, VacantSince time.Time
	// DeafSince is when a pod of an app at zero was last seen stopping. Memory fills it in.
	DeafSince time.Time
	// UnopposedSince is since when a Drowsy app's record has had no evidence of use. Memory fills it in.
	UnopposedSince time.Time
	// MembersSince is when a Route last became Incomplete, or all ceased to be. Memory fills it in.
	MembersSince time.Time
	// QueueSince is when the record's Queue was last written. Memory fills it in.
	QueueSince time.Time
	// Redeployed means that the workload's labels or annotations are not those that it slept with. Memory fills it in.
	Redeployed bool
	// StartSeen is when the start that is under way was first observed. Memory fills it in.
	StartSeen time.Time
	// ExcusedRestarts is the count of restarts below which a crash may not be the app's own fault. Memory fills it in.
	ExcusedRestarts int32
	// Lost is the record that the workload had before a deploy dropped or replaced it, or nil. Memory fills it in.
	Lost *Record
}

// A Route is where one Service leads.
type Route struct {
	Service  string
	Routing  routing.Name
	Position routing.Position
	// Port is the Service's first.
	Port int32
	// Wanted is false for what is left of a redirect that the app no longer needs.
	Wanted bool
	// Borrowed means that the Service is shared, and another app moves it.
	Borrowed bool
	// Objector names another app behind the Service that must not be redirected, and says why.
	Objector string
	// Headless means that callers learn of a change through the DNS. Incomplete means that not all pods behind such a
	// Service are ready.
	Headless, Incomplete bool
	// ListsDoomed means that without Torpor's change, the Service would lead to a pod that is Doomed.
	ListsDoomed bool
	// Operated means that an operator may put the Service's selector back at any time, even for a write of the record. Such
	// a route counts as redirected once it has the DLX's side.
	Operated bool
	// KeepsPods means that the pods cannot be taken out of the Service, so it stays at PodsAndProxy. Memory sets it too,
	// for an Operated one that is put back each time.
	KeepsPods bool
	// AwaitsPod means that the Service selects by a role or an ordinal, which none of the ready pods has yet.
	AwaitsPod bool
	// PublishesUnready means that the Service sends traffic to pods that are not ready.
	PublishesUnready bool
	// Allocated means that each port has a DLX port, and Bound that every ready replica listens on those.
	Allocated, Bound bool
	// Standing is for placeholders: each app behind the Service has them. Bound then means that they are taken up too, and Lag
	// is how much longer than the settle their front doors need for a change.
	Standing bool
	Lag      time.Duration
	// Misrouted means that the route keeps a way that is no longer the app's, until it is handed back.
	Misrouted bool
	// LacksPort means that it is not Allocated for want of a DLX port, and not of a helper alone.
	LacksPort bool
	// Intact means that callers go where Position says, and Current that the DLX's addresses are up to date too.
	Intact, Current bool
	// Since is when Position last changed. A change of Intact or Bound counts too, except at PodsAndProxy. ProxySince is
	// when the DLX's side was last put in place, and BoundSince when Bound last changed. Memory fills them in.
	Since, ProxySince, BoundSince time.Time
}

// A Replica is one DLX pod, and what it reports about the app.
type Replica struct {
	Name string
	// Ready means that it takes new connections, and Draining that it may still get some.
	Ready, Draining bool
	// Foreign means that it is another project's DLX, which publishes no report.
	Foreign bool
	// Heard is when its report last changed. All times are by the observer's clock, which the replica's lags by Behind.
	Heard, Started time.Time
	Open           int
	LastUse        time.Time
	Behind         time.Duration
	IgnoredBytes   int64
	// Agreed is the ID of the Closing that it has agreed to.
	Agreed string
}

// WithUseOf adds what the pod reports about an app that takes the callers of a shared Service.
func (r Replica) WithUseOf(leader Replica) Replica {
	r.Open, r.LastUse, r.IgnoredBytes = r.Open+leader.Open, Latest(r.LastUse, leader.LastUse), r.IgnoredBytes+leader.IgnoredBytes
	return r
}

// Doomed reports whether a pod is about to be stopped for a sleep, or has been.
func Doomed(record *Record, pod *model.Pod) bool {
	return record != nil && pod.Exists() && (record.RequestAccepted() || record.distrusts(pod))
}

// Trusted reports whether a pod may get traffic as soon as it is ready.
func Trusted(record *Record, pod *model.Pod) bool {
	return pod.Live() && (record == nil || !record.distrusts(pod))
}

func (r *Record) distrusts(pod *model.Pod) bool {
	return slices.Contains(r.OldPods, pod.UID) || r.mayBePaused(pod)
}

func (seen *Observation) trusted() []*model.Pod {
	return slices.DeleteFunc(slices.Clone(seen.Pods), func(pod *model.Pod) bool { return !Trusted(seen.Record, pod) })
}

func (seen *Observation) serving() bool {
	return slices.ContainsFunc(seen.Pods, func(pod *model.Pod) bool { return pod.Ready && Trusted(seen.Record, pod) })
}

// oldPods returns the pods from before the sleep that are not terminating yet.
func (seen *Observation) oldPods() []types.UID {
	var uids []types.UID
	for _, pod := range seen.Pods {
		if pod.Live() && seen.Record != nil && slices.Contains(seen.Record.OldPods, pod.UID) {
			uids = append(uids, pod.UID)
		}
	}
	return uids
}

func (seen *Observation) finding() diagnose.Finding {
	return cmp.Or(model.Diagnose(seen.Workload, seen.trusted()), seen.Hearsay.Refusal)
}

func (seen *Observation) dlxReady() bool {
	return slices.ContainsFunc(seen.Replicas, func(r Replica) bool { return r.Ready })
}

func (seen *Observation) foreignDLX() bool {
	return slices.ContainsFunc(seen.Replicas, func(r Replica) bool { return r.Ready && r.Foreign })
}

func (seen *Observation) redirected() bool {
	return slices.ContainsFunc(seen.Routes, func(r Route) bool { return r.Position != routing.PodsOnly && !r.Borrowed })
}

func (seen *Observation) hasRoutes() bool {
	return slices.ContainsFunc(seen.Routes, func(r Route) bool { return r.Wanted })
}

func (seen *Observation) incomplete() bool {
	return slices.ContainsFunc(seen.Routes, func(r Route) bool { return r.Incomplete })
}

// proxyOnly reports whether every Service leads to a listening DLX and, unless it is Operated, nowhere else.
func (seen *Observation) proxyOnly() bool {
	return !slices.ContainsFunc(seen.Routes, func(r Route) bool {
		return r.Wanted && (r.Position == routing.PodsOnly || r.Position == routing.PodsAndProxy && !r.Operated || !r.Intact || !r.Bound)
	})
}

// idlesByTraffic reports whether the app has a Drowsy phase in which to wait for idle-after.
func (seen *Observation) idlesByTraffic() bool {
	return len(seen.Settings.Metrics) == 0 && seen.IdleAfter() != settings.Never && !seen.foreignDLX()
}

func (seen *Observation) staysInPath() bool {
	return (seen.Settings.StayInPath || seen.sticky()) && !seen.foreignDLX()
}

// neverBypassed reports whether not even the first callers of a new pod may pass the DLX by. The end of a turn could not
// hold the requests on their connections.
func (seen *Observation) neverBypassed() bool { return seen.sticky() || seen.Settings.HoldsRequests() }

// sticky reports whether the DLX must choose every caller's pod. Neither kube-proxy nor an ingress tells which it has
// chosen, so each redirect and each hand-back would move callers to another.
func (seen *Observation) sticky() bool {
	return seen.HasAffinity && seen.Workload.Size > 1 && (seen.Settings.IdleAfter != settings.Never || len(seen.Settings.Awake) > 0)
}
