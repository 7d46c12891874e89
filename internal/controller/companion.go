package controller

import (
	"context"
	"time"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/companion"
	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/lifecycle"
)

// setSwitch makes a SetSwitch step.
func (c *controller) setSwitch(ctx context.Context, a *app.App, m *memory, one *companion.Companion) error {
	err := c.cache.SaveSwitch(ctx, one, true)
	if err == nil {
		c.events.Publish(&one.Workload, lifecycle.Event{Reason: "Suspended", Message: "Torpor has set " + one.Switch.String() + " for " + one.Target})
	} else if isRefusal(err) {
		m.switchRefusal = "the change of " + one.String() + " was refused: see the chart's pauseAutoscalers and kinds: " + fault.Cut(err.Error(), 500)
		m.refusedAt, m.refusedRequest = time.Now(), requestID(a)
	}
	return err
}

func (c *controller) restoreSwitch(ctx context.Context, one *companion.Companion) error {
	err := c.cache.SaveSwitch(ctx, one, false)
	if err == nil && one.Undo.Exists() {
		c.events.Publish(&one.Workload, lifecycle.Event{Reason: "Resumed", Message: "Torpor has put it back as it was"})
	}
	return err
}

// tidy puts back the switch of a companion whose app is gone, and takes Torpor out of any companion's managedFields.
func (c *controller) tidy(ctx context.Context, one *companion.Companion, orphan bool) error {
	switch {
	case one.Unreadable != nil:
		return nil //nolint:nilerr // Its app reports it, and trying again cannot help.
	case orphan && one.Mark != nil:
		return c.restoreSwitch(ctx, one)
	}
	return kube.DisownWorkload(ctx, c.cache.Clients, &one.Workload)
}
