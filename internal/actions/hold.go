package actions

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/pkg/workload"
)

// This file holds an app awake, through its torpor/awake-until.

// A hold that WhileUp sets lapses soon after its process is killed, and outlasts a few failed renewals.
const shortHold, renewEvery = 3 * time.Minute, time.Minute

func holdValue(until time.Time) *string { return new(until.UTC().Format(time.RFC3339)) }

func describeHold(a *app.App) string {
	return "the hold of " + a.Workload.Title() + " until " + *holdValue(a.Settings.AwakeUntil)
}

// describeHolds describes those of an app's group that the command has not come across yet.
func (c *Client) describeHolds(ctx context.Context, a *app.App) (holds []string) {
	group, _ := c.GroupOf(ctx, a) // It has the app itself all the same.
	for _, member := range group {
		if member.Settings.AwakeUntil.After(time.Now()) && c.found.isFirst(describing, member.Workload) {
			holds = append(holds, describeHold(member))
		}
	}
	return holds
}

// EndHold ends an app's hold, and leaves it awake or asleep as it is.
func (c *Client) EndHold(ctx context.Context, ref workload.Ref) (*app.App, error) {
	a, err := c.recorded(ctx, ref)
	if err != nil {
		return nil, err
	}
	defaults, err := c.Defaults(ctx, ref.Namespace)
	if err != nil {
		return nil, err
	}
	var ended *string
	if settings.Read(metav1.ObjectMeta{}, defaults).AwakeUntil.After(time.Now()) {
		ended = holdValue(time.Now()) // That overrules the Namespace's.
	}
	err = c.replaceSharedHold(ctx, a, ended)
	if err != nil {
		return nil, err
	}
	_, _, err = c.write(ctx, a.Workload,
		func(_ *model.Workload, _ lifecycle.Record, annotations map[string]*string) (lifecycle.Step, error) {
			annotations[settings.AwakeUntilKey] = ended
			return lifecycle.Step{}, nil
		})
	return a, err
}

// replaceSharedHold gives a new hold, or none for nil, to the others of an app's group that have the same hold as the app.
// One command has set that for all, and they would keep the app up until its end.
func (c *Client) replaceSharedHold(ctx context.Context, a *app.App, value *string) error {
	old := a.Workload.Annotations[settings.AwakeUntilKey]
	if old == "" || old == ptr.Deref(value, "") || !a.Settings.AwakeUntil.After(time.Now()) {
		return nil
	}
	group, err := c.GroupOf(ctx, a)
	if err != nil {
		return err
	}
	for _, other := range group[1:] {
		if other.Workload.Annotations[settings.AwakeUntilKey] != old || !c.found.isFirst(replacing, other.Workload) {
			continue
		}
		_, _, err := c.write(ctx, other.Workload,
			func(w *model.Workload, _ lifecycle.Record, annotations map[string]*string) (lifecycle.Step, error) {
				if w.Annotations[settings.AwakeUntilKey] == old {
					annotations[settings.AwakeUntilKey] = value
				}
				return lifecycle.Step{}, nil
			})
		if err != nil {
			return err
		}
	}
	return nil
}

// WhileUp wakes an app, and keeps it up while use runs with one of its ready pods. It shortens no hold that the app has.
func (c *Client) WhileUp(ctx, waking context.Context, ref workload.Ref, by string, use func(pod string) error) error {
	a, err := c.recorded(waking, ref)
	if err != nil {
		return err
	}
	var pod string
	until := lifecycle.Latest(a.Settings.AwakeUntil, time.Now().Add(shortHold))
	_, err = c.Wake(waking, ref, WakeOptions{By: by, Until: until, Reached: func(name string) { pod = name }})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var renewing wait.Group
	defer renewing.Wait()
	defer stop()
	renewing.Start(func() { wait.UntilWithContext(ctx, func(ctx context.Context) { c.renew(ctx, a) }, renewEvery) })
	return use(pod)
}

func (c *Client) renew(ctx context.Context, a *app.App) {
	_, _, err := c.write(ctx, a.Workload,
		func(w *model.Workload, r lifecycle.Record, annotations map[string]*string) (lifecycle.Step, error) {
			// Whoever has asked for its sleep meanwhile has the last word.
			held, until := settings.Read(w.ObjectMeta, metav1.ObjectMeta{}).AwakeUntil, time.Now().Add(shortHold)
			if r.Runs() && !r.Request.Manual && (until.Sub(held) > renewEvery/2 || held.Equal(r.EndedHold)) {
				annotations[settings.AwakeUntilKey] = holdValue(until)
			}
			return lifecycle.Step{}, nil
		})
	if err != nil && ctx.Err() == nil && c.Warn != nil {
		c.Warn(fmt.Sprint("it may fall asleep, since its hold cannot be renewed: ", err))
	}
}
