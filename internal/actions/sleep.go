package actions

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/pkg/workload"
)

// A KeptUpError means that use, or a rule, kept an app from sleeping.
type KeptUpError struct {
	// App names the workload and its namespace.
	App, Reason string
}

func (e *KeptUpError) Error() string { return e.App + " stays up: " + e.Reason }

// ErrLosesData is a KeptUpError of an app whose sleep would delete data, in itself or in its group.
var ErrLosesData = errors.New("a sleep would delete data")

// Is reports whether the error is ErrLosesData. A refusal is stored with no more than its code and its message.
func (e *KeptUpError) Is(target error) bool {
	return target == ErrLosesData && strings.Contains(e.Reason, "risk "+string(risk.LosesData)+":")
}

// SleepOptions say who asks for sleep, and how hard.
type SleepOptions struct {
	// Manual means that a person asks, who thereby overrules the app's hours and accepts the risks that can be accepted. The
	// holds of the app's group end as it goes to zero.
	Manual bool
	// LosesData accepts that risk too.
	LosesData bool
	// Force gives pods one second to stop.
	Force bool
	// IdleFor is for how long the app was found idle, if its traffic was judged.
	IdleFor time.Duration
	// KeepAwake, if set, may give a reason to stay up.
	KeepAwake func(*app.App) keepawake.Reason
	// Outdated, if set, reports whether the app has moved on since it was judged idle. It sees the version that is written to.
	Outdated func(*model.Workload, *lifecycle.Record) bool
}

// Sleep asks for sleep, and returns once the app's pods are gone. If it fails or ctx ends, it withdraws its request.
func (c *Client) Sleep(ctx context.Context, ref workload.Ref, options SleepOptions) (*app.App, error) {
	a, err := c.recorded(ctx, ref)
	if err != nil {
		return nil, err
	}
	w := a.Workload
	if a.Settings.Invalid != "" && w.Size > 0 {
		return nil, &KeptUpError{w.Title(), a.Settings.Invalid}
	}
	if options.KeepAwake != nil && w.Size > 0 {
		if reason := options.KeepAwake(a); reason.Exists() {
			return nil, &KeptUpError{w.Title(), reason.Message}
		}
	}
	c.sleeps.Add(1)
	defer c.sleeps.Add(-1)
	rule := a.Record.Rule
	request := lifecycle.SleepRequest{ID: rand.Text()[:12], Manual: options.Manual, LosesData: options.LosesData, IdleFor: options.IdleFor}
	written, record, err := c.write(ctx, w, func(w *model.Workload, r lifecycle.Record, _ map[string]*string) (lifecycle.Step, error) {
		if w.Size == 0 && !r.Runs() {
			return lifecycle.Step{}, nil
		}
		if options.Outdated != nil && options.Outdated(w, &r) {
			return lifecycle.Step{}, &KeptUpError{w.Title(), "it has been woken or updated since it was judged idle"}
		}
		return lifecycle.RequestSleep(r, request), nil
	})
	var holds []string
	if err == nil && options.Manual && c.Warn != nil && record.Request.Exists() {
		holds = c.describeHolds(ctx, a)
	}
	if a.Workload = written; err == nil {
		err = c.followSleep(ctx, a, record.Request.ID, options)
	}
	for i := 0; err == nil && i < len(holds); i++ {
		c.Warn("the sleep has ended " + holds[i])
	}
	if err == nil && rule.Code == keepawake.Risk && c.Warn != nil {
		c.Warn("it sleeps in spite of " + rule.Message)
	}
	// A write that has failed may still have been made.
	if err != nil && record.Request.ID == request.ID {
		c.withdraw(ctx, w, request.ID)
	}
	return a, err
}

// followSleep waits for the outcome of a request, and keeps the app's record current.
func (c *Client) followSleep(ctx context.Context, a *app.App, request string, options SleepOptions) error {
	forcing := c.newForcer(ctx, a.Workload)
	defer forcing.stop()
	return c.follow(ctx, a.Workload, "its pods to go", func(s snapshot) (turn, error) {
		if s.record != nil {
			a.Record = s.record
		}
		next, err := judgeSleep(s, request)
		switch {
		case err != nil || s.Size > 0:
		case options.Force:
			err = forcing.delete(s.pods)
		case next != finished && s.record.Sleep().PodsRemain && s.record.Overdue != "":
			err = fmt.Errorf("%s is at zero, but %s", s.Title(), s.record.Overdue)
		}
		return next, err
	})
}

func judgeSleep(s snapshot, request string) (turn, error) {
	r := s.record
	switch {
	case r == nil:
		return othersTurn, &KeptUpError{s.Title(), "it is no longer enrolled"}
	case s.Size == 0 && r.QueuedWake().Exists():
		return othersTurn, &KeptUpError{s.Title(), "it was woken by " + r.QueuedWake().Describe()}
	case s.Size == 0 && s.Observed && !slices.ContainsFunc(s.pods, (*model.Pod).Exists):
		return finished, nil
	case s.Size == 0:
		return othersTurn, nil
	case r.Request.ID == request && request != "" && !r.RequestAccepted():
		return controllersTurn, nil
	case r.Request.ID == request && request != "":
		return othersTurn, nil
	case r.Refusal.ID == request && request != "":
		return othersTurn, &KeptUpError{s.Title(), r.Refusal.Reason.Message}
	case r.Phase() == stored.PhaseAsleep:
		return othersTurn, &KeptUpError{s.Title(), "it was scaled up"}
	}
	return othersTurn, &KeptUpError{s.Title(), "it was woken by " + r.LastWake.Describe()}
}

// withdraw takes back a request that nobody waits for any more, so that the app does not sleep at some later surprise.
func (c *Client) withdraw(ctx context.Context, w *model.Workload, request string) {
	// An interrupt brings all of a command's sleeps here at once, and they take turns.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second+time.Duration(c.sleeps.Load())*50*time.Millisecond)
	defer cancel()
	// The wait's own error is the one to report.
	_, _, _ = c.write(ctx, w, func(_ *model.Workload, r lifecycle.Record, _ map[string]*string) (lifecycle.Step, error) {
		return lifecycle.Withdraw(r, request, time.Now()), nil
	})
}

// RecordEvidence records what a source of evidence has against sleep, for torpor why.
func (c *Client) RecordEvidence(ctx context.Context, a *app.App, reason keepawake.Reason) error {
	_, _, err := c.write(ctx, a.Workload, func(_ *model.Workload, r lifecycle.Record, _ map[string]*string) (lifecycle.Step, error) {
		return lifecycle.RecordEvidence(r, reason), nil
	})
	return err
}
