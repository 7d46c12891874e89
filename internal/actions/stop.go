package actions

import (
	"context"
	"fmt"
	"time"

	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/pkg/workload"
)

// StopIfAsleep makes a sleeping app Stopped, as a scale to zero does a running one, and reports whether it was asleep.
func (c *Client) StopIfAsleep(ctx context.Context, ref workload.Ref) (bool, error) {
	a, err := c.Find(ctx, ref)
	if err != nil || a.Record == nil || a.Workload.Size == 0 && a.Record.Phase() != stored.PhaseAsleep {
		return false, nil //nolint:nilerr // It is no app, or the account may use only its scale subresource.
	}
	written, _, err := c.write(ctx, a.Workload, func(w *model.Workload, r lifecycle.Record, _ map[string]*string) (lifecycle.Step, error) {
		if w.Size > 0 {
			return lifecycle.Step{}, fmt.Errorf("%s has just been woken by %s: run this again", w.Title(), r.LastWake.Describe())
		}
		return lifecycle.StopByCommand(r, time.Now()), nil
	})
	if err != nil {
		return true, err
	}
	return true, c.follow(ctx, written, "its Services to be handed back", func(s snapshot) (turn, error) {
		switch r := s.record; {
		case r != nil && r.Sleep().ByAutoscaler:
			return finished, fmt.Errorf("%s is still asleep, since its autoscaler would undo a stop: pause that at zero", s.Title())
		case r != nil && r.Phase() == stored.PhaseStopped && r.Redirected():
			return controllersTurn, nil
		}
		return finished, nil
	})
}
