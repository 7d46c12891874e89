package remote

import (
	"context"
	"fmt"
	"time"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/cluster"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/object"
	"github.com/torpor/torpor/pkg/workload"
)

// WakeOptions say how to wake an app.
type WakeOptions struct {
	// By says who asks.
	By string
	// Size is 0 for the size that the app would wake to by itself.
	Size int32
	// For, unless 0, holds the app awake that long.
	For time.Duration
}

// Wake wakes an app, and returns once its pods are Ready and its Services are handed back. A start that fails gives a
// *workload.WaitError.
func (c *Client) Wake(ctx context.Context, ref workload.Ref, options WakeOptions) (*cluster.App, error) {
	a, err := c.recorded(ctx, ref)
	if err != nil {
		return nil, err
	}
	before, err := c.write(ctx, a.Workload, func(w *object.Workload, r app.Record, annotations map[string]*string) (lifecycle.Step, error) {
		if w.Finished() {
			return lifecycle.Step{}, fmt.Errorf("%s has finished (%s), so it cannot wake: create a new Job", w.Title(), w.Job.End)
		}
		now := time.Now()
		if options.For > 0 {
			annotations[app.AwakeUntilKey] = new(now.Add(options.For).UTC().Format(time.RFC3339))
		}
		return lifecycle.Command(r, w.Size, options.Size, options.By, now), nil
	})
	if err != nil {
		return nil, err
	}
	return a, c.follow(ctx, a.Workload, "it to wake", func(s sight) (turn, error) {
		a.Workload = s.Workload
		return judgeWake(s, before, a.Settings.StayInPath)
	})
}

func judgeWake(s sight, before app.Record, staysInPath bool) (turn, error) {
	r := s.record
	if r == nil {
		r = &app.Record{Phase: app.Awake} // It was released, so only its pods matter.
	}
	failure := &workload.WaitError{Ref: cluster.Ref(s.Workload), Class: string(r.Failure.Class), Final: !r.Failure.TimedOut, Detail: r.Failure.Detail}
	finding := object.Diagnose(s.Workload, s.pods)
	enough := s.serving() > 0 && s.Observed && (s.serving() >= s.Size || s.Job != nil && s.RolledOut && s.serving() >= s.Job.Active)
	switch {
	case s.Finished():
		return others, fmt.Errorf("%s has finished (%s) during the wake", s.Title(), s.Job.End)
	case !r.Called.At.IsZero() && !r.Called.Announced:
		return reconciler, nil
	case r.Wanted():
		return others, nil
	case s.Size == 0:
		return others, fmt.Errorf("%s was scaled to zero during the wake: run torpor why %s", s.Title(), s.Workload)
	case !enough && !r.Failure.At.IsZero() && !r.Failure.At.Equal(before.Failure.At):
		return others, failure
	case !enough && finding.Final && s.Observed && r.Phase != app.Waking:
		failure.Class, failure.Final, failure.Detail = string(finding.Class), true, finding.Detail
		return others, failure
	case !enough:
		return others, nil
	case r.Phase == app.Waking:
		return reconciler, nil
	case !r.Redirected || staysInPath || r.Phase != app.Awake:
		return finished, nil
	}
	return others, nil
}
