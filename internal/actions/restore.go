package actions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/controllers"
	"github.com/torpor/torpor/internal/controllers/loop"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/internal/process/logs"
)

const (
	restorePoll = 200 * time.Millisecond
	// restoreQuiet is how long nothing must be left, since a write that was decided before the restoring began may still land.
	restoreQuiet = time.Second
)

// RestoreAll wakes and restores the apps of the install whose home is namespace, or of every install if that is empty.
// It returns the homes of the installs that it has told to enrol nothing more.
func (c *Client) RestoreAll(ctx context.Context, namespace string) (homes []string, err error) {
	var near []string
	if namespace != "" {
		near = []string{namespace}
	}
	all, err := leases.List(ctx, c.Clients, near...)
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(slices.Clone(all), func(in *install.Install) bool { return namespace != "" && in.Namespace != namespace })
	for _, in := range chosen {
		homes = append(homes, in.Namespace)
	}
	err = c.restoreOrResume(ctx, chosen)
	if err != nil {
		return nil, err
	}
	serves := cmp.Or(namespace, install.AllNamespaces)
	switch other := install.Serving(all, serves, time.Now()); {
	case other == nil && (namespace == "" || len(chosen) == 0):
		return homes, c.restoreOrphans(ctx, all, serves)
	case other != nil && len(chosen) == 0:
		return nil, fmt.Errorf("the install in %s serves %s: give -n %s to restore all of its apps, or use torpor disable",
			other.Namespace, serves, other.Namespace)
	}
	return homes, nil
}

// restoreOrResume has the installs restore all of their apps. If that fails, they all go on as before.
func (c *Client) restoreOrResume(ctx context.Context, installs []*install.Install) error {
	restoring, bounded := errgroup.WithContext(ctx)
	for _, in := range installs {
		restoring.Go(func() error { return c.restore(bounded, in) })
	}
	err := restoring.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	failed := err != nil
	for _, in := range installs {
		err = cmp.Or(err, leases.SetRestoring(ctx, c.Clients, in, !failed))
	}
	if failed {
		return fault.Explain(err, err.Error()+"; Torpor goes on managing its apps, and after a failed helm uninstall, "+
			"helm rollback to the present revision allows upgrades again")
	}
	return err
}

// restoreOrphans restores the apps whose install is gone, through one that lasts only as long as that takes.
func (c *Client) restoreOrphans(ctx context.Context, others []*install.Install, serves string) error {
	spec := install.DefaultSpec(serves)
	homes := []string{cmp.Or(spec.Scope(), metav1.NamespaceDefault), metav1.NamespaceSystem, metav1.NamespacePublic}
	home := homes[max(0, slices.IndexFunc(homes, func(home string) bool {
		return !slices.ContainsFunc(others, func(in *install.Install) bool { return in.Namespace == home })
	}))]
	err := leases.AddLikelyKinds(&spec, c.Clients, func(kind model.Kind) bool {
		_, err := c.Clients.Dynamic.Resource(kind.Resource).Namespace(spec.Scope()).List(ctx, metav1.ListOptions{Limit: 1})
		return !apierrors.IsForbidden(err)
	})
	if err != nil {
		return err
	}
	in := install.New(home, spec)
	err = c.restore(ctx, in)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	removal := c.Clients.Typed.Coordination.Leases(home).Delete(ctx, install.LeaseName, metav1.DeleteOptions{})
	return cmp.Or(err, fault.Wrap(removal, "delete the Lease "+home+"/"+install.LeaseName))
}

// restore takes part in the install's leader election until nothing is left to restore, so it works with or
// without the install's pods.
func (c *Client) restore(ctx context.Context, in *install.Install) error {
	asked := time.Now()
	err := leases.TryRestoring(ctx, c.Clients, in)
	if err != nil {
		return err
	}
	metrics := controllers.NewMetrics()
	cached, err := loop.Open(ctx, c.Clients, in, &metrics.Refusals, logs.Discard{})
	if err != nil {
		return err
	}
	defer cached.Close()
	var electing sync.WaitGroup
	defer electing.Wait()
	term, stop := context.WithCancel(ctx)
	defer stop()
	electing.Go(func() { controllers.Lead(term, cached, metrics) })

	defer func() {
		if unread := cmp.Or(cached.UnreadApps(), cached.Unread()); unread != "" && c.Warn != nil {
			c.Warn("objects of one kind are not restored, since Torpor cannot " + unread)
		}
	}()
	subject := "the install in " + in.Namespace
	defer c.Waits.End(subject)
	return awaitQuiet(ctx, func() (bool, error) {
		left, hopeless := unrestored(cached.Cluster)
		c.Waits.Set(subject, fmt.Sprintf("%d left to restore", len(left)))
		switch {
		case hopeless || ctx.Err() != nil:
			return false, fmt.Errorf("%d not restored: %s; fix that, and run torpor release --all again", len(left),
				fault.Cut(strings.Join(left, "; "), 2000))
		case !cached.Install().Restoring || time.Since(asked) > leases.RestoringLasts/4:
			// An autoscaler that starts has the install enrol again.
			asked = time.Now()
			return false, leases.TryRestoring(ctx, c.Clients, in)
		}
		return len(left) == 0 && cached.Live(), nil
	})
}

// awaitQuiet returns once every look over releaseQuiet has been quiet, the last one included, or when one fails.
// look must fail once ctx has ended.
func awaitQuiet(ctx context.Context, look func() (quiet bool, err error)) error {
	var since time.Time
	for {
		began := time.Now()
		switch quiet, err := look(); {
		case err != nil:
			return err
		case !quiet:
			since = time.Time{}
		case since.IsZero():
			since = time.Now()
		case began.Sub(since) >= restoreQuiet:
			return nil
		}
		kube.Pause(ctx, restorePoll)
	}
}

// unrestored describes what still carries a change of the install's, and reports whether no wait can help any of it.
func unrestored(cached *observe.Cluster) (left []string, hopeless bool) {
	now, stuck := time.Now(), 0
	for _, uid := range slices.Concat(cached.NeedingAttention(), cached.CronJobs(), cached.SwitchedCompanions()) {
		a, leftovers := cached.App(uid), cached.Leftovers(uid, nil)
		var state []string
		for _, objects := range leftovers {
			if member := objects.Objects()[0]; a != nil || cached.Serves(member.GetNamespace(), now) {
				state = append(state, member.GetNamespace()+"/"+member.GetName()+" is still redirected")
			}
		}
		switched, _ := cached.Switched(uid, now)
		switch cron := cached.CronJob(uid, now); {
		case switched != nil && switched.Unreadable != nil:
			stuck++
			left = append(left, switched.Title()+": "+switched.Unreadable.Error())
		case switched != nil:
			left = append(left, switched.Title()+" is still changed")
		case cron != nil && cron.Unreadable != nil:
			stuck++
			left = append(left, cron.Title()+": "+cron.Unreadable.Error())
		case cron != nil && (cron.Pause.Marked || cron.ManagedByTorpor):
			left = append(left, cron.Title()+" is still suspended")
		case a == nil && cached.UnreadApps() != "" && len(state) > 0:
			left = append(left, strings.Join(state, ", ")+", and Torpor cannot "+cached.UnreadApps())
		case a == nil:
			left = append(left, state...)
		case !cached.Manages(a, now):
		case a.Unreadable != nil:
			stuck++
			left = append(left, a.Workload.Title()+": "+a.Unreadable.Error())
		case a.Record != nil && a.Record.Rule.Code == keepawake.OriginalLost:
			stuck++
			left = append(left, a.Workload.Title()+": "+a.Record.Rule.Message)
		case a.Record != nil:
			left = append(left, a.Workload.Title()+" is "+strings.Join(append([]string{string(a.Record.Phase())}, state...), ", and "))
		case len(state) > 0 || a.Workload.ManagedByTorpor:
			left = append(left, strings.Join(append([]string{a.Workload.Title()}, state...), ": "))
		}
	}
	slices.Sort(left)
	return left, stuck > 0 && stuck == len(left)
}
