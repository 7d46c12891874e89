package remote

import (
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/cluster"
	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/install"
	"github.com/torpor/torpor/internal/lifecycle"
)

// A Status is one app at a glance. Its JSON is a part of the CLI's contract.
type Status struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Kind      string    `json:"kind"`
	Group     string    `json:"group,omitempty"`
	Phase     app.Phase `json:"phase"`
	Since     time.Time `json:"since,omitzero"`
	Size      int32     `json:"size"`
	// IdleSince is zero while the app is in use, or nobody can tell.
	IdleSince time.Time `json:"idleSince,omitzero"`
	// Next says what happens to the app next, or what keeps it as it is.
	Next string `json:"next"`
}

// Statuses describes apps. Without leave to read the DLX's reports, it knows only of the use that is in the records.
func (c *Client) Statuses(ctx context.Context, apps []*cluster.App) []Status {
	reports, groups := map[string][]install.Report{}, map[string]func(string) cluster.Group{}
	statuses := make([]Status, len(apps))
	for i, a := range apps {
		var group cluster.Group
		if namespace := a.Workload.Namespace; a.Settings.Group != "" && a.Workload.Size > 0 {
			if _, read := groups[namespace]; !read {
				groups[namespace], _ = c.groups(ctx, namespace) // Without its group, an app is described on its own.
			}
			if find := groups[namespace]; find != nil {
				group = find(a.Settings.Group)
			}
		}
		var use install.AppUse
		for _, member := range append(group.Apps, a) {
			r := member.Record
			if r == nil || r.Phase != app.Drowsy {
				continue
			}
			if _, read := reports[r.Install]; !read {
				reports[r.Install] = c.reports(ctx, r.Install)
			}
			use.LastUse = lifecycle.Latest(use.LastUse, r.IdleSince)
			for _, report := range reports[r.Install] {
				one := report.Apps[member.Workload.UID]
				use.Open, use.LastUse = use.Open+one.Open, lifecycle.Latest(use.LastUse, one.LastUse, report.Started)
			}
		}
		statuses[i] = status(a, group, use, time.Now())
	}
	return statuses
}

func (c *Client) reports(ctx context.Context, home string) []install.Report {
	list, err := c.Clients.Typed.Coordination.Leases(home).List(ctx, metav1.ListOptions{LabelSelector: install.ReportSelector})
	if err != nil {
		return nil
	}
	reports := make([]install.Report, len(list.Items))
	for i := range list.Items {
		reports[i] = install.ReadReport(&list.Items[i])
	}
	return reports
}

func status(a *cluster.App, group cluster.Group, use install.AppUse, now time.Time) Status {
	w, r := a.Workload, a.Record
	s := Status{Namespace: w.Namespace, Name: w.Name, Kind: w.Kind.Name, Group: a.Settings.Group, Phase: app.Awake, Size: w.Size}
	if r == nil {
		if w.Size == 0 {
			s.Phase = app.Asleep
		}
		s.Next = "no Torpor manages it yet: check that one runs, and serves this namespace"
		if a.Unreadable != nil {
			s.Next = a.Unreadable.Error()
		} else if a.Settings.Fault != "" {
			s.Next = "stays up: " + a.Settings.Fault
		}
		return s
	}
	s.Phase, s.Since = r.Phase, r.Since
	if !r.Called.At.IsZero() {
		s.Phase, s.Since = app.Waking, r.Called.At
	}
	if s.Phase == app.Asleep || r.Phase == app.Drowsy && use.Open == 0 && r.Note == "" {
		s.IdleSince = lifecycle.Latest(r.IdleSince, use.LastUse)
	}
	s.Next = fault.Text(next(a, keeper(a, group), s.IdleSince, now))
	return s
}

// wakesOn says what would wake a sleeping app.
func wakesOn(a *cluster.App, now time.Time) string {
	text := fmt.Sprintf("wakes to %d on a connection", a.Record.WakeTo)
	if a.Settings.Group != "" && !a.Record.Aside {
		text += " to its group"
	}
	if next := a.Settings.Awake.At(now).Next; !next.IsZero() && !a.Record.Aside {
		text += ", or at " + next.UTC().Format(time.RFC3339)
	}
	if a.Settings.Fault != "" {
		text += "; " + a.Settings.Fault
	}
	return text
}

// next says what happens to an app next. keeper is what in its group keeps it up.
func next(a *cluster.App, keeper string, idleSince, now time.Time) string {
	r, settings := a.Record, a.Settings
	switch {
	case r.Phase == app.Stopped:
		return "stays at zero until someone scales or wakes it"
	case !r.Called.At.IsZero():
		return "starts once the lower orders of its group have"
	case r.Phase == app.Asleep:
		return wakesOn(a, now)
	case r.Failed:
		return "its start failed, and the next caller tries again: " + r.Failure.Detail
	case r.Phase == app.Waking:
		return "callers are held until a pod is ready"
	case settings.Fault != "":
		return "stays up: " + settings.Fault
	case r.Wish.ID != "":
		return "goes to zero, unless it is used first"
	case settings.DryRun && !r.Trial.From.IsZero():
		return "stays up: torpor/dry-run is set, or it would have slept for " + app.FormatDuration(now.Sub(r.Trial.From))
	case r.Blocker != "" || r.Note != "":
		return "stays up: " + r.Blocker + r.Note
	case keeper != "":
		return "stays up with its group: " + keeper
	case !r.Starting.IsZero():
		return "stays up until its rollout has ended"
	case len(settings.Metrics) > 0:
		var limits []string
		for _, metric := range settings.Metrics {
			limits = append(limits, fmt.Sprintf("%s is at most %dm", metric.CustomName(), metric.Threshold))
		}
		return "sleeps once " + strings.Join(limits, " and ")
	case settings.IdleAfter == app.Never && len(settings.Awake) > 0:
		return "sleeps when the hours of its torpor/awake next end"
	case settings.IdleAfter == app.Never:
		return "stays up: torpor/idle-after is never"
	case r.Phase == app.Drowsy && idleSince.IsZero():
		return "stays up: it is in use"
	case r.Phase == app.Drowsy:
		return "sleeps in " + app.FormatDuration(max(idleSince.Add(settings.IdleAfter).Sub(now), time.Second)) + ", unless it is used"
	}
	return "sleeps after " + app.FormatDuration(settings.IdleAfter) + " without use"
}
