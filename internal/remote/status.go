package remote

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/cluster"
	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/install"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/object"
)

// A Status is one app at a glance. Its JSON is a part of the CLI's contract.
type Status struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Kind      string    `json:"kind"`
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
	reports := map[string][]install.Report{}
	statuses := make([]Status, len(apps))
	for i, a := range apps {
		var use install.AppUse
		if r := a.Record; r != nil && r.Phase == app.Drowsy {
			if _, read := reports[r.Install]; !read {
				reports[r.Install] = c.reports(ctx, r.Install)
			}
			for _, report := range reports[r.Install] {
				one := report.Apps[a.Workload.UID]
				use.Open += one.Open
				use.LastUse = latest(use.LastUse, latest(one.LastUse, report.Started))
			}
		}
		statuses[i] = status(a, use, time.Now())
	}
	return statuses
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (c *Client) reports(ctx context.Context, home string) []install.Report {
	list, err := c.Clients.Typed.CoordinationV1().Leases(home).List(ctx, metav1.ListOptions{LabelSelector: install.ReportSelector})
	if err != nil {
		return nil
	}
	reports := make([]install.Report, len(list.Items))
	for i := range list.Items {
		reports[i] = install.ReadReport(&list.Items[i])
	}
	return reports
}

func status(a *cluster.App, use install.AppUse, now time.Time) Status {
	w, r := a.Workload, a.Record
	s := Status{Namespace: w.Namespace, Name: w.Name, Kind: w.Kind.Name, Phase: app.Awake, Size: w.Size}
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
	if r.Phase == app.Asleep || r.Phase == app.Drowsy && use.Open == 0 && r.Note == "" {
		s.IdleSince = latest(r.IdleSince, use.LastUse)
	}
	s.Next = fault.Text(next(a, s.IdleSince, now))
	return s
}

func next(a *cluster.App, idleSince, now time.Time) string {
	r, settings := a.Record, a.Settings
	switch {
	case r.Phase == app.Stopped:
		return "stays at zero until someone scales or wakes it"
	case r.Phase == app.Asleep && settings.Fault != "":
		return fmt.Sprintf("wakes to %d on a connection; %s", r.WakeTo, settings.Fault)
	case r.Phase == app.Asleep:
		return fmt.Sprintf("wakes to %d on a connection", r.WakeTo)
	case r.Failed:
		return "its start failed, and the next caller tries again: " + r.Failure.Detail
	case r.Phase == app.Waking:
		return "callers are held until a pod is ready"
	case settings.Fault != "":
		return "stays up: " + settings.Fault
	case r.Wish.ID != "":
		return "goes to zero, unless it is used first"
	case r.Blocker != "" || r.Note != "":
		return "stays up: " + r.Blocker + r.Note
	case !r.Starting.IsZero():
		return "stays up until its rollout has ended"
	case len(settings.Metrics) > 0:
		var limits []string
		for _, metric := range settings.Metrics {
			limits = append(limits, fmt.Sprintf("%s is at most %dm", metric.GetKubernetesMetricName(), metric.Threshold))
		}
		return "sleeps once " + strings.Join(limits, " and ")
	case settings.IdleAfter == app.Never:
		return "stays up: torpor/idle-after is never"
	case r.Phase == app.Drowsy && idleSince.IsZero():
		return "stays up: it is in use"
	case r.Phase == app.Drowsy:
		return "sleeps in " + app.FormatDuration(max(idleSince.Add(settings.IdleAfter).Sub(now), time.Second)) + ", unless it is used"
	}
	return "sleeps after " + app.FormatDuration(settings.IdleAfter) + " without use"
}

// Watch calls changed at the start and after each change of a workload, until ctx ends or changed fails.
func (c *Client) Watch(ctx context.Context, namespace string, changed func() error) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	signal := kube.NewSignal()
	for i, kind := range object.Kinds() {
		mirror := kube.NewMirror(c.Clients.Dynamic.Resource(kind.Resource).Namespace(namespace), kube.Source[*unstructured.Unstructured, *object.Workload]{
			What:     kind.Resource.Resource,
			Keep:     func(raw *unstructured.Unstructured) *object.Workload { return object.ReadWorkload(kind, raw) },
			OnChange: func(_, _ *object.Workload) { signal.Raise() },
		})
		if err := mirror.Start(ctx, &running); err != nil && (i == 0 || !apierrors.IsForbidden(err)) {
			return err
		}
	}
	for {
		if err := changed(); err != nil && ctx.Err() == nil {
			return err
		}
		select {
		case <-signal:
		case <-ctx.Done():
			return nil
		}
	}
}
