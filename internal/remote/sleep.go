package remote

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/cluster"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/object"
	"github.com/torpor/torpor/pkg/workload"
)

// A KeptUpError means that use, or a rule, kept an app from sleeping.
type KeptUpError struct {
	// App names the workload and its namespace.
	App, Reason string
}

func (e *KeptUpError) Error() string { return e.App + " stays up: " + e.Reason }

// SleepOptions say who asks for sleep, and how hard.
type SleepOptions struct {
	// Commanded means that a person asks, who thereby ends a hold and accepts the risks that can be accepted.
	Commanded bool
	// Force gives pods one second to stop.
	Force bool
	// Objection, if set, may give a reason to stay up.
	Objection func(*cluster.App) string
	// Outdated, if set, reports whether the app has moved on since it was judged idle. It sees the version that is written to.
	Outdated func(*object.Workload, *app.Record) bool
}

// Sleep asks for sleep, and returns once the app's pods are gone. If it fails or ctx ends, it withdraws its wish.
func (c *Client) Sleep(ctx context.Context, ref workload.Ref, options SleepOptions) (*cluster.App, error) {
	a, err := c.recorded(ctx, ref)
	if err != nil {
		return nil, err
	}
	w := a.Workload
	if a.Settings.Fault != "" && w.Size > 0 {
		return nil, &KeptUpError{w.Title(), a.Settings.Fault}
	}
	if options.Objection != nil && w.Size > 0 {
		if reason := options.Objection(a); reason != "" {
			return nil, &KeptUpError{w.Title(), reason}
		}
	}
	wish := app.Wish{ID: rand.Text()[:12], Commanded: options.Commanded}
	record, err := c.write(ctx, w, func(w *object.Workload, r app.Record, annotations map[string]*string) (lifecycle.Step, error) {
		if w.Size == 0 && (r.Phase == app.Asleep || r.Phase == app.Stopped) {
			return lifecycle.Step{}, nil
		}
		if options.Outdated != nil && options.Outdated(w, &r) {
			return lifecycle.Step{}, &KeptUpError{w.Title(), "it has been woken or updated since it was judged idle"}
		}
		if options.Commanded {
			annotations[app.AwakeUntilKey] = nil
		}
		return lifecycle.WishSleep(r, wish), nil
	})
	if err == nil {
		err = c.followSleep(ctx, a, record.Wish.ID, options.Force)
	}
	// A write that has failed may still have been made.
	if err != nil && record.Wish.ID == wish.ID {
		c.withdraw(ctx, w, wish.ID)
	}
	return a, err
}

// followSleep waits for the outcome of a wish, and keeps the app's record current.
func (c *Client) followSleep(ctx context.Context, a *cluster.App, wish string, force bool) error {
	forcing := c.newForcer(ctx, a.Workload)
	defer forcing.stop()
	return c.follow(ctx, a.Workload, "its pods to go", func(s sight) (turn, error) {
		if s.record != nil {
			a.Record = s.record
		}
		next, err := judgeSleep(s, wish)
		if err == nil && force && s.Size == 0 {
			err = forcing.delete(s.pods)
		}
		return next, err
	})
}

func judgeSleep(s sight, wish string) (turn, error) {
	r := s.record
	switch {
	case r == nil:
		return others, &KeptUpError{s.Title(), "it is no longer enrolled"}
	case s.Size == 0 && !r.Called.At.IsZero():
		return others, &KeptUpError{s.Title(), "it was woken by " + r.Called.Cause()}
	case s.Size == 0 && s.Observed && !slices.ContainsFunc(s.pods, (*object.Pod).Exists):
		return finished, nil
	case s.Size == 0:
		return others, nil
	case r.Wish.ID == wish && wish != "" && r.Wish.Accepted.IsZero():
		return reconciler, nil
	case r.Wish.ID == wish && wish != "":
		return others, nil
	case r.Refusal.ID == wish && wish != "":
		return others, &KeptUpError{s.Title(), r.Refusal.Reason}
	case r.Phase == app.Asleep:
		return others, &KeptUpError{s.Title(), "it was scaled up"}
	}
	return others, &KeptUpError{s.Title(), "it was woken by " + r.Woke.Cause()}
}

// withdraw takes back a wish that nobody waits for any more, so that the app does not sleep at some later surprise.
func (c *Client) withdraw(ctx context.Context, w *object.Workload, wish string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	// The wait's own error is the one to report.
	_, _ = c.write(ctx, w, func(_ *object.Workload, r app.Record, _ map[string]*string) (lifecycle.Step, error) {
		return lifecycle.Withdraw(r, wish, time.Now()), nil
	})
}

// Note records what an idle source has against sleep, for torpor why.
func (c *Client) Note(ctx context.Context, a *cluster.App, note string) error {
	_, err := c.write(ctx, a.Workload, func(_ *object.Workload, r app.Record, _ map[string]*string) (lifecycle.Step, error) {
		if r.Note == note || r.Blocker != "" {
			return lifecycle.Step{}, nil
		}
		r.Note = note
		return lifecycle.Step{Action: lifecycle.Save, Record: r}, nil
	})
	return err
}
