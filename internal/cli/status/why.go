package status

import (
	"context"
	"slices"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/netpol"
	"github.com/torpor/torpor/internal/core/stored"
)

// An Explanation is all that torpor why shows. Its JSON is a part of the CLI's contract.
type Explanation struct {
	App
	// Woke is what woke the app last, and Refused why the last request for sleep was refused.
	Woke        *Moment        `json:"woke,omitempty"`
	Refused     string         `json:"refused,omitempty"`
	RefusedCode keepawake.Code `json:"refusedCode,omitempty"`
	// Slept is when the app last went to zero. Its Detail says why, if that is known.
	Slept *Moment `json:"slept,omitempty"`
	// Timeline is what it has done in the last week, oldest first.
	Timeline []Span `json:"timeline"`
	// Routing is its way, if it has a Service, and RoutingCause says why that is a placeholder.
	Routing      string `json:"routing,omitempty"`
	RoutingCause string `json:"routingCause,omitempty"`
	Calls
	// Visited is a recent caller that has kept it up.
	Visited *Moment `json:"visited,omitempty"`
	// Departures count the callers that have left while they were held.
	Departures stored.Departures `json:"departures,omitzero"`
	// Addresses are where callers reach it.
	Addresses []string `json:"addresses"`
	// GaveWay is its last sleep that made room for another.
	GaveWay *Moment `json:"gaveWay,omitempty"`
	// Failure is the last failed start, and Diagnosis what is wrong with the pods now.
	Failure   *Moment    `json:"failure,omitempty"`
	Diagnosis *Diagnosis `json:"diagnosis,omitempty"`
	// Problems are settings that cannot be read, a query that fails, and things that this account may not read.
	Problems  []string           `json:"problems"`
	Pods      []Part             `json:"pods"`
	Services  []Part             `json:"services"`
	Ingresses []Part             `json:"ingresses"`
	Warnings  []diagnose.Warning `json:"warnings"`
	// MissingPolicies are the NetworkPolicies to add, so that the DLX can stand in for the app.
	MissingPolicies []*networkingv1.NetworkPolicy `json:"missingPolicies,omitempty"`
	// PortForward says how to reach a pod with kubectl, if a Service's name would not.
	PortForward string `json:"portForward,omitempty"`

	// WokeWithOther means that its last wake has followed another app's.
	WokeWithOther bool `json:"-"`

	// troubledPods are those whose warnings may still hold, and states the texts that hold of the app.
	troubledPods []types.UID
	states       []string
}

// A Moment is something that happened to the app.
type Moment struct {
	At     metav1.Time `json:"at"`
	Detail string      `json:"detail"`
}

// A Diagnosis says why a pod is not ready.
type Diagnosis struct {
	Class diagnose.Class `json:"class"`
	// Final means that waiting will not help.
	Final  bool   `json:"final"`
	Detail string `json:"detail"`
}

// A Part is one of the app's objects.
type Part struct {
	Name  string `json:"name"`
	State string `json:"state"`
}

// Why explains apps of a survey.
func Why(ctx context.Context, find *lookup.Finder, survey *lookup.Survey, apps []*app.App) ([]Explanation, error) {
	all, around := make([]Explanation, len(apps)), newNeighbourhood(ctx, find, survey, apps)
	for i, glance := range Describe(ctx, find.Clients, survey, apps) {
		all[i] = fromRecord(apps[i], glance, time.Now())
		all[i].Calls = callsOf(survey.Cluster(), apps[i])
		all[i].states = states(apps[i], &all[i])
		if err := around.addParts(&all[i], apps[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func fromRecord(a *app.App, glance App, now time.Time) Explanation {
	e := Explanation{
		App: glance, Timeline: timeline(a.Record, now),
		Problems: append([]string{}, a.Settings.Unknown...), Addresses: []string{}, Pods: []Part{}, Services: []Part{},
		Ingresses: []Part{}, Warnings: []diagnose.Warning{},
	}
	if a.Settings.Invalid != "" && !e.namesBadSetting {
		e.Problems = append(e.Problems, a.Settings.Invalid)
	}
	if r := a.Record; r != nil {
		if r.Proof.Of != "" {
			e.Routing, e.RoutingCause = r.Routing.Way, fault.Text(r.Routing.Because)
		}
		e.Refused, e.RefusedCode = fault.Text(r.Refusal.Reason.Message), r.Refusal.Reason.Code
		if r.QueryFault != "" && !strings.Contains(e.Next, fault.Text(r.QueryFault)) {
			e.Problems = append(e.Problems, fault.Text(r.QueryFault))
		}
		for _, missing := range r.MissingPolicies {
			if policy, err := netpol.Manifest(missing, r.Install); err == nil {
				e.MissingPolicies = append(e.MissingPolicies, policy)
			} else {
				e.Problems = append(e.Problems, fault.Text(err.Error()))
			}
		}
		if r.LastWake.Exists() {
			e.Woke = &Moment{metav1.NewTime(r.LastWake.At), fault.Text(r.LastWake.Describe())}
			e.WokeWithOther = r.LastWake.Via != "" || r.LastWake.For != ""
		}
		if e.Departures = r.Departures; r.Runs() && r.LastVisit.At.After(r.LastWake.At) {
			e.Visited = &Moment{metav1.NewTime(r.LastVisit.At), fault.Text(r.LastVisit.By)}
		}
		if slept := r.LastSleep; !slept.At.IsZero() {
			e.Slept = &Moment{metav1.NewTime(slept.At), fault.Text(slept.Because)}
		}
		if r.GaveWay.Exists() {
			e.GaveWay = &Moment{metav1.NewTime(r.GaveWay.At), fault.Text(r.GaveWay.Describe())}
		}
		if r.LastFailure.Exists() {
			e.Failure = &Moment{metav1.NewTime(r.LastFailure.At), fault.Text(r.LastFailure.Detail)}
		}
	}
	return e
}

// News returns the warnings that say more than the rest of the explanation does, each once.
func (e *Explanation) News() (news []diagnose.Warning) {
	told := e.Next + strings.Join(e.Problems, " ")
	if e.Failure != nil {
		told += e.Failure.Detail
	}
	if e.Diagnosis != nil {
		told += e.Diagnosis.Detail
	}
	for _, warning := range e.Warnings {
		// Torpor's own begin with a few words of their own, and a kubelet has several for one failure.
		_, cause, _ := strings.Cut(warning.Message, ": ")
		diagnosed := e.Diagnosis != nil &&
			slices.Contains([]string{"Failed", "BackOff", "FailedScheduling", "FailedCreate", "StartFailed"}, warning.Reason)
		if !diagnosed && !strings.Contains(told, warning.Message) &&
			(warning.Reason != "KeptUp" && warning.Reason != "Overdue" || !strings.Contains(told, cause)) {
			news, told = append(news, warning), told+warning.Message
		}
	}
	return news
}

// A Span is a time in which an app was Awake, Asleep, Stopped or Failed.
type Span struct {
	From  time.Time    `json:"from"`
	Until time.Time    `json:"until"`
	Phase stored.Phase `json:"phase"`
	// Class is that of a failed start.
	Class diagnose.Class `json:"class,omitempty"`
}

func phaseOf(condition stored.Condition) stored.Phase {
	switch {
	case condition.Failure() != "":
		return PhaseFailed
	case condition == stored.Sleeping:
		return stored.PhaseAsleep
	case condition == stored.Halted:
		return stored.PhaseStopped
	}
	return stored.PhaseAwake
}

// timeline returns the last week of a record, which may be nil.
func timeline(r *lifecycle.Record, now time.Time) []Span {
	spans := []Span{}
	if r == nil {
		return spans
	}
	marks := append(r.Savings.History.Marks(), stored.Mark{At: now})
	for i, mark := range marks[:len(marks)-1] {
		from := lifecycle.Latest(mark.At, now.Add(-stored.HistorySpan))
		if until := marks[i+1].At; !until.Before(from) {
			spans = append(spans, Span{from, until, phaseOf(mark.Condition), mark.Condition.Failure()})
		}
	}
	return spans
}
