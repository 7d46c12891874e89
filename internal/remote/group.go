package remote

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/cluster"
	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/object"
	"github.com/torpor/torpor/pkg/workload"
)

// IsGroup reports whether a reference is group/NAME.
func IsGroup(ref workload.Ref) bool { return strings.EqualFold(ref.Kind, "group") }

// groups returns the function that finds a group of a namespace by its name.
func (c *Client) groups(ctx context.Context, namespace string) (func(name string) cluster.Group, error) {
	all, err := c.workloads(ctx, namespace, "")
	if err != nil {
		return nil, err
	}
	defaults, err := c.defaults(ctx, namespace)
	if err != nil {
		return nil, err
	}
	cronJobs := map[string]*object.CronJob{}
	if list, err := c.Clients.Typed.Batch.CronJobs(namespace).List(ctx, metav1.ListOptions{}); err == nil {
		for i := range list.Items {
			cronJobs[list.Items[i].Name] = object.ReadCronJob(&list.Items[i])
		}
	} else if !apierrors.IsForbidden(err) {
		return nil, fault.Wrap(err, "list the cronjobs in "+namespace)
	}
	return func(name string) cluster.Group {
		return cluster.Gather(name, all, defaults, func(name string) *object.CronJob { return cronJobs[name] })
	}, nil
}

// Members returns the apps that a reference names: a group's, or one.
func (c *Client) Members(ctx context.Context, ref workload.Ref) ([]*cluster.App, error) {
	if !IsGroup(ref) {
		a, err := c.Enrolled(ctx, ref)
		return []*cluster.App{a}, err
	}
	find, err := c.groups(ctx, ref.Namespace)
	if err != nil {
		return nil, err
	}
	apps := find(ref.Name).Apps
	if len(apps) == 0 {
		return nil, fmt.Errorf("no enrolled app in %s has the %s %q: check the name and the namespace with torpor status", ref.Namespace, app.GroupKey, ref.Name)
	}
	return apps, nil
}

// EachMember calls do for all apps of a group at once, and stops at the first failure. It leaves out those that a
// person has put aside or stopped, and returns the others.
func (c *Client) EachMember(ctx context.Context, ref workload.Ref, do func(context.Context, workload.Ref) error) ([]*cluster.App, error) {
	apps, err := c.Members(ctx, ref)
	// A member without a record would refuse the others' sleep.
	for i := 0; err == nil && i < len(apps); i++ {
		if apps[i].Record == nil {
			apps[i], err = c.recorded(ctx, cluster.Ref(apps[i].Workload))
		}
	}
	if err != nil {
		return nil, err
	}
	taking := slices.DeleteFunc(slices.Clone(apps), func(a *cluster.App) bool { return a.Record.Aside || a.Record.Phase == app.Stopped })
	if len(taking) > 0 {
		apps = taking
	}
	working, ctx := errgroup.WithContext(ctx)
	for _, a := range apps {
		working.Go(func() error { return do(ctx, cluster.Ref(a.Workload)) })
	}
	return apps, working.Wait()
}

// keeper returns what in an app's group keeps it up, or "".
func keeper(own *cluster.App, g cluster.Group) string {
	if len(g.Jobs) > 0 {
		return g.Jobs[0].String() + " is running"
	}
	for _, a := range g.Apps {
		switch r, name := a.Record, a.Workload.String(); {
		case a.Workload.UID == own.Workload.UID || r == nil || a.Workload.Size == 0:
		case r.Blocker != "":
			return name + ": " + r.Blocker
		case a.Settings.IdleAfter == app.Never && own.Settings.IdleAfter != app.Never:
			return name + ": its torpor/idle-after is never"
		case r.Note != "":
			return name + ": " + r.Note
		}
	}
	return ""
}
