// Package status is what commands show of apps: their phase, why they are up, and what their sleep has saved.
package status

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// What is said of a member of a group whose work may show nowhere.
const (
	SilentWorker    = "it has no Service, so Torpor may miss its work if that uses little CPU, and stop it with its group"
	SilentWorkerFix = "set torpor/busy-probe or torpor/query"
)

// PhaseFailed is shown for an app whose start has failed, and whose pods are still there. It is stored as Waking or Closing.
const PhaseFailed stored.Phase = "Failed"

// An App is one app at a glance. Its JSON is a part of the CLI's contract.
type App struct {
	Namespace string       `json:"namespace"`
	Name      string       `json:"name"`
	Kind      string       `json:"kind"`
	Group     string       `json:"group,omitempty"`
	Phase     stored.Phase `json:"phase"`
	Since     time.Time    `json:"since,omitzero"`
	Size      int32        `json:"size"`
	// IdleSince is zero while the app is in use, or nobody can tell.
	IdleSince time.Time `json:"idleSince,omitzero"`
	// Next says what happens to the app next, or what keeps it as it is.
	Next string `json:"next"`
	// Reason is why a running app stays up. It is left out while the app wakes, is on its way to sleep, or is at zero,
	// unless it is why a connection would not wake the app, or a deadline has passed.
	Reason keepawake.Reason `json:"reason,omitzero"`
	// Queue is left out unless the app waits for room.
	Queue *Queue `json:"queue,omitempty"`
	// Caution says how sleep could end work of the app that Torpor cannot see.
	Caution string `json:"caution,omitempty"`

	// Guess says what Torpor has had to guess.
	Guess string `json:"guess,omitempty"`
	// UnknownKeys has a warning for each key that looks like a setting, and is none.
	UnknownKeys []string `json:"unknownKeys,omitempty"`
	// HeldUntil is the end of the hold that torpor wake --for has set, while that lasts.
	HeldUntil time.Time `json:"heldUntil,omitzero"`

	// namesBadSetting means that Next names the setting that cannot be read, if there is one.
	namesBadSetting bool
}

// Title names the app in a message.
func (s App) Title() string { return model.KindName(s.Kind, s.Name) + " in " + s.Namespace }

// Cautions returns what its owner must be warned of.
func (s App) Cautions() []string {
	return slices.DeleteFunc(append([]string{s.Caution, s.Guess}, s.UnknownKeys...), func(text string) bool { return text == "" })
}

// A Queue is an app's wait for room.
type Queue struct {
	// Place counts from 1, and is left out if no app's sleep would help.
	Place int `json:"place,omitempty"`
	// For says what the app lacks, and what has that.
	For string `json:"for"`
}

// Describe describes apps of a survey. If the account may not read the DLX's reports, it knows only of the use that is in the records.
func Describe(ctx context.Context, clients *kube.Clients, survey *lookup.Survey, apps []*app.App) []App {
	reports := map[string][]stored.Report{}
	statuses, refusals := make([]App, len(apps)), ReadRefusals(ctx, clients, survey, apps)
	for i, a := range apps {
		around := surroundings{lacksService: survey.LacksService(a), refusal: refusals.Of(a, time.Now())}
		if a.Workload.Size > 0 || around.lacksService {
			around.Group = survey.GroupOf(a)
		}
		if a.Record != nil && a.Record.WaitsForPlace() {
			around.pool = survey.Cluster().Rivals(survey.Cluster().PoolOf(a))
		}
		var use stored.AppUse
		for _, member := range append(slices.Clip(around.Apps), a) {
			r := member.Record
			if r == nil || r.Phase() != stored.PhaseDrowsy {
				continue
			}
			if _, read := reports[r.Install]; !read {
				reports[r.Install] = readReports(ctx, clients, r.Install)
			}
			use.LastUse = lifecycle.Latest(use.LastUse, r.IdleSince)
			for _, report := range reports[r.Install] {
				one := report.Use(member.Workload.UID)
				use.Open, use.LastUse = use.Open+one.Open, lifecycle.Latest(use.LastUse, one.LastUse, report.Started)
			}
		}
		statuses[i] = describe(a, around, use, time.Now())
		if survey.IsSilentWorker(a) {
			statuses[i].Caution = SilentWorker + ": " + SilentWorkerFix
		}
	}
	return statuses
}

func readReports(ctx context.Context, clients *kube.Clients, home string) []stored.Report {
	list, err := clients.Typed.Coordination.Leases(home).List(ctx, metav1.ListOptions{LabelSelector: install.ReportSelector})
	if err != nil {
		return nil
	}
	reports := make([]stored.Report, len(list.Items))
	for i := range list.Items {
		reports[i], _ = install.ReadReport(&list.Items[i], time.Now())
	}
	return reports
}

// surroundings are what bears on an app beside its own workload.
type surroundings struct {
	app.Group
	lacksService bool
	refusal      keepawake.Reason
	// pool is left out unless the app waits for a place.
	pool lifecycle.Pool
}

func describe(a *app.App, around surroundings, use stored.AppUse, now time.Time) App {
	w, r := a.Workload, a.Record
	s := App{Namespace: w.Namespace, Name: w.Name, Kind: w.Kind.Name, Group: a.Settings.Group, Phase: stored.PhaseAwake, Size: w.Size}
	switch {
	case r == nil && w.Size == 0:
		s.Phase = stored.PhaseAsleep
	case r == nil:
	case r.QueuedWake().Exists():
		s.Phase, s.Since = stored.PhaseWaking, r.QueuedWake().At
	case r.Runs() && r.StartHasFailed() && !r.RetryWanted():
		s.Phase, s.Since = PhaseFailed, r.LastFailure.At
	default:
		s.Phase, s.Since = r.ShownPhase(), r.Since
		if s.Phase == stored.PhaseAsleep || r.IsPaused() || s.Phase == stored.PhaseDrowsy && use.Open == 0 && !r.Evidence.Exists() {
			s.IdleSince = lifecycle.Latest(r.IdleSince, use.LastUse)
		}
	}
	s.UnknownKeys = a.Settings.Unknown
	if a.Settings.AwakeUntil.After(now) {
		s.HeldUntil = a.Settings.AwakeUntil
	}
	if r != nil && !r.SizeGuessed.IsZero() {
		s.Guess = lifecycle.SizeGuess
	}
	if r != nil && waitsForRoom(r) {
		s.Queue = &Queue{r.Queue.Place, fault.Text(r.Queue.For)}
	}
	if queue := placeQueue(a, around.pool); queue.Place > 0 {
		s.Queue = &Queue{queue.Place, fault.Text(queue.For)}
	}
	next := forecast(a, around, s.IdleSince, now)
	s.Next, s.Reason = fault.Text(next.text), next.reason.Code.Because(fault.Text(next.reason.Message))
	s.namesBadSetting = s.Reason.Code == keepawake.BadSetting || s.Phase == stored.PhaseAsleep && r != nil
	return s
}

// The rest of this file tells which Warning Events still hold.

// Refusals has the newest Event about a refused write to each workload. Such a fault cannot be in the record.
type Refusals map[types.UID]corev1.Event

// ReadRefusals reads those of some apps of a survey.
func ReadRefusals(ctx context.Context, clients *kube.Clients, survey *lookup.Survey, apps []*app.App) Refusals {
	found := Refusals{}
	if len(apps) == 0 {
		return found
	}
	for _, event := range survey.Refusals(ctx, clients, scopeOf(apps)) {
		if diagnose.LastSeen(*event).After(diagnose.LastSeen(found[event.InvolvedObject.UID])) {
			found[event.InvolvedObject.UID] = *event
		}
	}
	return found
}

// scopeOf returns the namespace of some apps, which is empty unless they have one.
func scopeOf(apps []*app.App) string {
	if len(apps) == 0 || slices.ContainsFunc(apps, func(a *app.App) bool { return !a.In(apps[0].Workload.Namespace) }) {
		return metav1.NamespaceAll
	}
	return apps[0].Workload.Namespace
}

// Of returns the refusal that holds for an app, if one does: it is recent, and no write has changed the phase since.
func (r Refusals) Of(a *app.App, now time.Time) keepawake.Reason {
	event, found := r[a.Workload.UID]
	at := diagnose.LastSeen(event)
	if !found || event.Namespace != a.Workload.Namespace || now.Sub(at) > diagnose.RefusalLasts ||
		a.Record != nil && a.Record.Since.After(at) {
		return keepawake.Reason{}
	}
	return keepawake.WriteRefused.Because("the API server refuses Torpor's writes: " + event.Message)
}

// isPast reports whether an Event of Torpor's own tells of a state that the app is no longer in. present has the text of
// every state that it is in.
func isPast(event corev1.Event, present []string) bool {
	if event.Source.Component != "torpor" || slices.Contains([]string{"Repaired", "DamagedRecord", "TemplateMutated"}, event.Reason) {
		return false
	}
	return !slices.ContainsFunc(present, func(state string) bool {
		return state != "" && (strings.HasSuffix(event.Message, state) || strings.HasSuffix(state, event.Message))
	})
}

// states returns the text of all that is wrong with an app now.
func states(a *app.App, e *Explanation) []string {
	all := append([]string{a.Settings.Invalid, e.Next}, a.Settings.Unknown...)
	if r := a.Record; r != nil {
		all = append(all, r.Rule.Message, r.Evidence.Message, r.Overdue, r.QueryFault, r.LastFailure.Detail, r.Queue.For)
	}
	return all
}
