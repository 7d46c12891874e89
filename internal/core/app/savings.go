package app

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has what reports need of an app.

// The labels that Torpor adds to those of every app. A WorkloadLabel is NAMESPACE/KIND/NAME.
const (
	NamespaceLabel = corev1.LabelMetadataName
	WorkloadLabel  = model.Prefix + "workload"
	GroupLabel     = settings.GroupKey
)

// ID returns the value of the app's WorkloadLabel.
func (a *App) ID() string { return a.Workload.Namespace + "/" + a.Workload.String() }

// Labels returns those that an app is selected and grouped by: its Namespace's, overruled by its workload's.
func (a *App) Labels() labels.Set {
	all := labels.Merge(a.namespaceLabels, maps.Collect(a.Workload.AllLabels.All()))
	if all[NamespaceLabel], all[WorkloadLabel] = a.Workload.Namespace, a.ID(); a.Settings.Group != "" {
		all[GroupLabel] = a.Settings.Group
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
