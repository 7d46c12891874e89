package actions

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/pkg/workload"
)

// WakeOptions say how to wake an app.
type WakeOptions struct {
	// By says who asks.
	By string
	// Size is 0 for the size that the app would wake to by itself.
	Size int32
	// FirstPod ends the wait with one ready pod, however many the app has.
	FirstPod bool
	// Reached, if set, ends the wait as soon as a pod is Ready, and is told its name.
	Reached func(pod string)
	// Until, unless zero, holds the app awake until then, in place of any earlier hold.
	Until time.Time
}

// Wake wakes an app, and returns once its pods are Ready and its Services are handed back. A start that fails gives a
// *workload.WaitError.
func (c *Client) Wake(ctx context.Context, ref workload.Ref, options WakeOptions) (*app.App, error) {
	a, err := c.recorded(ctx, ref)
	if err != nil {
		return nil, err
	}
	if w := a.Workload; options.Size > 0 && w.Kind.Sleep.Exists() {
		return nil, fmt.Errorf("%s is woken through its operator, which sets its size: "+
			"wake it without a size, and change that in its spec", w.Title())
	}
	if !options.Until.IsZero() {
		err := c.replaceSharedHold(ctx, a, holdValue(options.Until))
		if err != nil {
			return nil, err
		}
	}
	written, before, err := c.write(ctx, a.Workload,
		func(w *model.Workload, r lifecycle.Record, annotations map[string]*string) (lifecycle.Step, error) {
			if w.Finished() {
				return lifecycle.Step{}, fmt.Errorf("%s has finished (%s), so it cannot wake: create a new Job", w.Title(), w.Job.End)
			}
			if !options.Until.IsZero() {
				annotations[settings.AwakeUntilKey] = holdValue(r.NewHold(options.Until))
			}
			return lifecycle.WakeByCommand(r, w.Size, options.Size, options.By, time.Now()), nil
		})
	if err != nil {
		return nil, err
	}
	if held := a.Settings.AwakeUntil; !options.Until.IsZero() && held.After(options.Until) && c.Warn != nil {
		c.Warn("this shortens " + describeHold(a))
	}
	return a, c.follow(ctx, written, "it to wake", func(s snapshot) (turn, error) {
		a.Workload = s.Workload
		if at := slices.IndexFunc(s.pods, s.serves); at >= 0 && s.Size > 0 && options.Reached != nil {
			options.Reached(s.pods[at].Name)
			return finished, nil
		}
		return judgeWake(s, before, a.Settings.StayInPath, options.FirstPod)
	})
}

func judgeWake(s snapshot, before lifecycle.Record, staysInPath, firstPod bool) (turn, error) {
	r := s.record
	if r == nil {
		r = new(lifecycle.FromStored(stored.Record{Phase: stored.PhaseAwake})) // It has been restored, so only its pods matter.
	}
	failure := &workload.WaitError{Ref: lookup.Ref(s.Workload), Class: string(r.LastFailure.Class),
		Final: !r.LastFailure.TimedOut, Detail: r.LastFailure.Detail}
	finding := model.Diagnose(s.Workload, s.pods)
	enough := s.serving() > 0 && s.Observed &&
		(firstPod || s.serving() >= s.Size || s.Job != nil && s.RolledOut && s.serving() >= s.Job.Active)
	switch {
	case s.Finished():
		return othersTurn, fmt.Errorf("%s has finished (%s) during the wake", s.Title(), s.Job.End)
	case r.QueuedWake().Exists() && !r.QueuedWake().Announced:
		return controllersTurn, nil
	case r.AwaitsStart():
		return othersTurn, nil
	case s.Size == 0:
		return othersTurn, fmt.Errorf("%s was scaled to zero during the wake: run torpor why %s", s.Title(), s.Workload)
	case !enough && r.LastFailure.Exists() && !r.LastFailure.At.Equal(before.LastFailure.At):
		return othersTurn, failure
	case !enough && lifecycle.Final(r, finding) && s.Observed && r.Phase() != stored.PhaseWaking:
		failure.Class, failure.Final, failure.Detail = string(finding.Class), true, finding.Detail
		return othersTurn, failure
	case !enough:
		return othersTurn, nil
	case r.Phase() == stored.PhaseWaking:
		return controllersTurn, nil
	case !r.Redirected() || staysInPath || r.Phase() != stored.PhaseAwake:
		return finished, nil
	}
	return othersTurn, nil
}
