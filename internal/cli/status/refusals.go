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
	"github.com/torpor/torpor/internal/core/keepawake"
)

// This file tells which Warning Events still hold.

// Refusals has the newest Event about a refused write to each workload. Such a fault cannot be in the record.
type Refusals map[types.UID]corev1.Event

// ReadRefusals reads those of some apps of a survey.
func ReadRefusals(ctx context.Context, clients *kube.Clients, survey *lookup.Survey, apps []*app.App) Refusals {
	found := Refusals{}
	if len(apps) == 0 {
		return found
	}
	namespace := apps[0].Workload.Namespace
	if slices.ContainsFunc(apps, func(a *app.App) bool { return a.Workload.Namespace != namespace }) {
		namespace = metav1.NamespaceAll
	}
	for _, event := range survey.Refusals(ctx, clients, namespace) {
		if diagnose.LastSeen(*event).After(diagnose.LastSeen(found[event.InvolvedObject.UID])) {
			found[event.InvolvedObject.UID] = *event
		}
	}
	return found
}

// Of returns the refusal that holds for an app, if one does: it is recent, and no write has changed the phase since.
func (r Refusals) Of(a *app.App, now time.Time) keepawake.Reason {
	event, found := r[a.Workload.UID]
	at := diagnose.LastSeen(event)
	if !found || event.Namespace != a.Workload.Namespace || now.Sub(at) > diagnose.RefusalLasts || a.Record != nil && a.Record.Since.After(at) {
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
