// Package app puts a workload together with its settings and its record, and apps into groups. It does no I/O.
package app

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/scaling"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// An App is a workload with its settings and its record. It need not be enrolled.
type App struct {
	Workload *model.Workload
	Settings settings.Settings
	// Record is nil if there is none, and if Unreadable says that a newer Torpor wrote it.
	Record     *lifecycle.Record
	Unreadable error
	// PartOf is KIND/NAME of the operator's object that sleeps in the workload's place, if there is one.
	PartOf string

	namespaceLabels labels.Set
}

// Read reads a workload's settings, with the defaults of its namespace, and its record. custom are the install's
// custom kinds.
func Read(w *model.Workload, namespace metav1.ObjectMeta, custom []model.Kind) *App {
	if w.Scrapes && !metav1.HasAnnotation(namespace, settings.StayInPathKey) {
		namespace.Annotations = labels.Merge(namespace.Annotations, labels.Set{settings.StayInPathKey: "true"})
	}
	a := &App{Workload: w, Settings: settings.Read(w.ObjectMeta, namespace), namespaceLabels: namespace.Labels}
	a.Settings.Unknown = append(a.Settings.Unknown, settings.Misplaced(w.PodKeys, w.ObjectMeta)...)
	if w.SharedClaim != "" {
		a.Settings.ShareClaim(w.SharedClaim)
	}
	a.Record, a.Unreadable = lifecycle.ReadRecord(w.ObjectMeta)
	if a.Record != nil && a.Record.EndedHold.Equal(a.Settings.AwakeUntil) {
		a.Settings.AwakeUntil = time.Time{}
	}
	owner, at := ownerAmong(w, custom)
	switch labelled := metav1.HasLabel(w.ObjectMeta, settings.EnabledKey) || metav1.HasAnnotation(w.ObjectMeta, settings.EnabledKey); {
	case at >= 0 && custom[at].Operated() && w.Job == nil:
		// An operator may copy its object's labels to what it makes.
		a.Settings.Enabled, a.PartOf = false, owner.String()
	case !labelled && (w.Job != nil || model.IsTorpor(w.PodLabels) || at >= 0):
		// A Namespace enrols no Job, since they come and go, and no part of Torpor or of an app of a custom kind.
		a.Settings.Enabled = false
	}
	return a
}

// ReadAsRecorded is Read for whoever may not read the install. It takes that one's defaults from the record.
func ReadAsRecorded(w *model.Workload, namespace metav1.ObjectMeta, custom []model.Kind) *App {
	a := Read(w, namespace, custom)
	if a.Record == nil || len(a.Record.Defaults) == 0 {
		return a
	}
	return Read(w, settings.WithDefaults(namespace, a.Record.Defaults), custom)
}

// ownerAmong returns a workload's owner with the index of its kind, which is -1 unless that is among kinds.
func ownerAmong(w *model.Workload, kinds []model.Kind) (scaling.Owner, int) {
	if len(kinds) > 0 {
		if owner, owned := scaling.OwnerOf(w); owned {
			return owner, slices.IndexFunc(kinds, owner.Is)
		}
	}
	return scaling.Owner{}, -1
}

// Known reports whether the app is enrolled, or was and is not restored yet.
func (a *App) Known() bool {
	return a.Settings.Enabled && !a.Workload.Finished() || a.Record != nil || a.Unreadable != nil || stored.HasCopy(a.Workload.ObjectMeta)
}

// Enrollable reports whether a command may enrol the workload without being given its name.
func (a *App) Enrollable() bool {
	return a.PartOf == "" && a.Workload.Job == nil && !model.IsTorpor(a.Workload.PodLabels)
}

// In reports whether the app is in a namespace. "*" stands for all.
func (a *App) In(namespace string) bool { return namespace == "*" || a.Workload.Namespace == namespace }

// A Problem is the kind of thing that Torpor cannot do for an app. Most are the code of a reason.
type Problem string

// The problems that keep no app up.
const (
	NewerFormat Problem = "newer-format"
	SizeGuessed Problem = "size-guessed"
)

// Problems returns every one.
func Problems() []Problem {
	all := []Problem{NewerFormat, SizeGuessed}
	others := []keepawake.Code{keepawake.Query, keepawake.Uncounted, keepawake.NoMetric, keepawake.Overdue, keepawake.WriteRefused}
	for _, code := range append(others, keepawake.Faults()...) {
		all = append(all, Problem(code))
	}
	return all
}

// Problem returns the app's gravest, or "".
func (a *App) Problem() Problem {
	switch r := a.Record; {
	case a.Unreadable != nil:
		return NewerFormat
	case r != nil && r.Rule.IsFault():
		return Problem(r.Rule.Code)
	case a.Settings.Invalid != "":
		return Problem(keepawake.BadSetting)
	case r == nil:
	case r.Overdue != "":
		return Problem(keepawake.Overdue)
	case r.QueryFault != "":
		return Problem(keepawake.Query)
	case r.Evidence.IsBlind():
		return Problem(r.Evidence.Code)
	case !r.SizeGuessed.IsZero():
		return SizeGuessed
	}
	return ""
}

// The rest of this file has what reports need of an app.

// The labels that Torpor adds to those of every app. A WorkloadLabel is NAMESPACE/KIND/NAME.
const (
	NamespaceLabel = corev1.LabelMetadataName
	WorkloadLabel  = model.Prefix + "workload"
	GroupLabel     = settings.GroupKey
)

// ID returns the value of the app's WorkloadLabel.
func (a *App) ID() string { return idOf(a.Workload) }

func idOf(w *model.Workload) string { return w.Namespace + "/" + w.String() }

// Labels returns those that an app is selected and grouped by: its Namespace's, overruled by its workload's.
func (a *App) Labels() labels.Set { return a.Tags().Labels() }

// Tags are what an app's Labels follow from. They take no memory beside the cache's.
type Tags struct {
	workload  *model.Workload
	namespace labels.Set
	group     string
}

// Tags returns the app's.
func (a *App) Tags() Tags { return Tags{a.Workload, a.namespaceLabels, a.Settings.Group} }

// Labels returns those of its app.
func (t Tags) Labels() labels.Set {
	all := labels.Merge(t.namespace, maps.Collect(t.workload.AllLabels.All()))
	all[NamespaceLabel], all[WorkloadLabel] = t.workload.Namespace, idOf(t.workload)
	if t.group != "" {
		all[GroupLabel] = t.group
	}
	return all
}

// Savings returns the app's until now, or the estimate if it is in a dry run. It must have a record.
func (a *App) Savings(now time.Time) stored.Savings {
	saved := a.Record.Savings
	if a.Settings.DryRun {
		saved = a.Record.DryRun
	}
	if saved.Since.IsZero() {
		saved.Since = now
	}
	return saved.Close(now)
}
