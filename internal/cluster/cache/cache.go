// Package cache keeps an observe.Cluster up to date by watching all that an install needs to know. It only reads.
package cache

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/companion"
	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/internal/core/placeholder"
	"github.com/torpor/torpor/internal/process/stall"
)

// A Cache is a Cluster that watches keep up to date.
type Cache struct {
	*observe.Cluster
	Clients *kube.Clients
	// Work has what the process does with the cache, for Stalled.
	Work stall.Watch
	// These are for package write, which hands them the answer to each write. The watch would show that only later.
	ServiceMirror, SliceMirror *kube.Mirror[*index.Blob]
	IngressMirror              *kube.Mirror[*networkingv1.Ingress]
	HelperMirror               *kube.Mirror[*corev1.Service]
	PlaceholderMirror          *kube.Mirror[*placeholder.Set]
	PortsMirror                *kube.Mirror[*corev1.ConfigMap]
	// CompanionMirrors has one for each of observe.CompanionKinds.
	CompanionMirrors []*kube.Mirror[*companion.Companion]

	// home and scope are the install's namespace, and the one that it serves.
	home, scope string
	// An account must be allowed to watch what is required, and can do without what is wanted.
	required, wanted []mirror
	optional         []*optionalMirror
	// refused is nil unless the account may lack any of them. It hears of those that are required, of which the decisive ones
	// say whether an app can sleep.
	refused  func(mirror)
	decisive []mirror
	// workloads is replaced when the cluster gains or loses a kind.
	workloads atomic.Pointer[[]workloadMirror]

	running sync.WaitGroup
	stop    context.CancelFunc
}

type mirror interface {
	Start(context.Context, *sync.WaitGroup) error
	Live() bool
	What() string
	Stalled() error
}

// Open returns a cache that is filled, and is kept up to date until Close. ctx bounds only the filling.
func Open(ctx context.Context, clients *kube.Clients, in *install.Install) (*Cache, error) {
	c := newCache(clients, in, in.Scope())
	if err := c.fill(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

func newCache(clients *kube.Clients, in *install.Install, scope string) *Cache {
	c := &Cache{Cluster: observe.New(in, time.Now), Clients: clients, home: in.Namespace, scope: scope}
	c.mirrorWorkloads()
	c.mirrorApps()
	c.mirrorOtherProjects()
	c.decisive = slices.Clone(c.required)
	c.mirrorInstall()
	return c
}

func (c *Cache) fill(ctx context.Context) error {
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	c.stop = stop
	defer context.AfterFunc(ctx, stop)()
	var filling errgroup.Group
	start := func(m mirror, required bool) error {
		err := m.Start(lasting, &c.running)
		switch {
		case !apierrors.IsForbidden(err) || required && c.refused == nil:
			return err
		case required:
			c.refused(m)
		}
		return nil
	}
	for i, m := range slices.Concat(c.required, c.wanted) {
		filling.Go(func() error { return start(m, i < len(c.required)) })
	}
	installs := c.mirrorInstalls(metav1.NamespaceAll)
	filling.Go(func() error {
		err := installs.Start(lasting, &c.running)
		if apierrors.IsForbidden(err) {
			// An account that is confined to one namespace does without other installs.
			installs = c.mirrorInstalls(c.home)
			err = start(installs, true)
		}
		return err
	})
	tried := c.startOptional(lasting)
	err := filling.Wait()
	if err != nil {
		c.Close()
		return err
	}
	c.wanted = append(c.wanted, installs)
	tried.Await(lasting, kindPatience)
	return nil
}

// Stalled returns an error if a watch, or some of the Work, has hung.
func (c *Cache) Stalled() error {
	err := c.Work.Stalled()
	for _, m := range slices.Concat(c.required, c.wanted) {
		err = cmp.Or(err, m.Stalled())
	}
	for _, m := range *c.workloads.Load() {
		err = cmp.Or(err, m.Stalled())
	}
	for _, m := range c.optional {
		err = cmp.Or(err, m.Stalled())
	}
	return err
}

// Close stops the watches.
func (c *Cache) Close() {
	c.stop()
	c.running.Wait()
}

// Live reports whether every watch of a built-in kind is connected. While one is not, the cache may be far behind.
func (c *Cache) Live() bool {
	return !slices.ContainsFunc(c.required, func(m mirror) bool { return !m.Live() })
}
