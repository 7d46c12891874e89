// Package cache keeps a watched copy of all that an install needs to know, and tells which app a change concerns. The
// writes of the long-running parts go through it, so that each shows in the copy at once.
package cache

import (
	"cmp"
	"context"
	"crypto/sha256"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/addon"
	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/install"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/netpol"
	"github.com/torpor/torpor/internal/stall"
)

// Everything stands for all apps in a notification, and for the install itself.
const Everything types.UID = ""

// PortTable stands in a notification for the port table, and for which of its ports the DLX listens on.
const PortTable types.UID = "ports"

// A Cache is one process's view of the cluster. Nothing that it returns may be changed.
type Cache struct {
	Clients *kube.Clients
	// Work has what the process does with the cache, for Stalled.
	Work stall.Watch
	// first is the install as it was at the start. It fixes the home and the scope.
	first *install.Install

	// watched is replaced when the cluster gains or loses a kind. kindsChanged tells that another process has seen that.
	watched      atomic.Pointer[[]workloadMirror]
	kindsChanged kube.Signal
	// roomChanged is for the RoomWatch.
	roomChanged kube.Signal

	cronJobs         *kube.Mirror[*model.CronJob]
	pods, dlxPods    *kube.Mirror[*model.Pod]
	services         *kube.PackedMirror[corev1.Service, *corev1.Service]
	slices           *kube.PackedMirror[discoveryv1.EndpointSlice, *discoveryv1.EndpointSlice]
	helpers          *kube.Mirror[*corev1.Service]
	dlxSlices        *kube.Mirror[*discoveryv1.EndpointSlice]
	ingresses        *kube.Mirror[*networkingv1.Ingress]
	policies         *kube.Mirror[*netpol.Policy]
	hpas             mirror
	companions       []companionMirror
	addons           []*kube.Mirror[*addon.Object]
	optional         []*optionalMirror
	unread           unreadKinds
	namespaces       *kube.Mirror[*namespace]
	installs         *kube.Mirror[*install.Install]
	reports          *kube.Mirror[*report]
	ports, morePorts *kube.Mirror[*corev1.ConfigMap]

	// These outlast the deletion of the objects that they were read from.
	own    atomic.Pointer[install.Install]
	table  atomic.Pointer[Ports]
	leases lastLeases

	readingPorts sync.Mutex
	// plainTable is the digest of the last port table that this process has written, if that had no unknown key.
	plainTable atomic.Pointer[[sha256.Size]byte]

	reading  sync.Mutex
	readings map[types.UID]reading

	running     sync.WaitGroup
	stop        context.CancelFunc
	subscribers atomic.Pointer[[]*func(types.UID)]
	subscribing sync.Mutex
	onDeparture atomic.Pointer[func(*app.App)]
	onWrite     atomic.Pointer[func(*model.Workload, error)]
}

type mirror interface {
	Start(context.Context, *sync.WaitGroup) error
	Live() bool
	Stalled() error
}

// Open returns a cache that is filled, and is kept up to date until Close. ctx bounds only the filling.
func Open(ctx context.Context, clients *kube.Clients, in *install.Install) (*Cache, error) {
	c := &Cache{Clients: clients, first: in, kindsChanged: kube.NewSignal(), roomChanged: kube.NewSignal(), readings: map[types.UID]reading{}}
	c.subscribers.Store(new([]*func(types.UID)))
	c.unread.causes = map[string]string{}
	c.mirrorBuiltInKinds()
	c.mirrorApps()
	c.mirrorCompanions()
	c.mirrorCronJobs()
	c.mirrorSurroundings()
	c.mirrorPolicies()
	c.mirrorAddons()
	c.mirrorHelpers()
	c.mirrorInstall()
	c.mirrorPorts()

	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	c.stop = stop
	defer context.AfterFunc(ctx, stop)()
	var filling errgroup.Group
	for _, m := range c.required() {
		filling.Go(func() error { return m.Start(lasting, &c.running) })
	}
	// An account that is confined to one namespace does without other installs and its Namespace's defaults. One
	// that may not read CronJobs suspends none, and one that may read little in its home redirects no headless Service.
	filling.Go(func() error {
		err := c.installs.Start(lasting, &c.running)
		if apierrors.IsForbidden(err) {
			c.installs = c.mirrorInstalls(in.Namespace)
			err = c.installs.Start(lasting, &c.running)
		}
		return err
	})
	for _, m := range []mirror{c.namespaces, c.cronJobs, c.helpers, c.dlxSlices, c.morePorts} {
		filling.Go(func() error {
			if err := m.Start(lasting, &c.running); !apierrors.IsForbidden(err) {
				return err
			}
			return nil
		})
	}
	tried := c.startOptional(lasting)
	if err := filling.Wait(); err != nil {
		c.Close()
		return nil, err
	}
	select {
	case <-tried:
	case <-time.After(kindPatience):
	}
	return c, nil
}

func (c *Cache) required() []mirror {
	all := []mirror{c.pods, c.dlxPods, c.services, c.slices, c.ingresses, c.policies, c.hpas, c.reports, c.ports}
	for _, m := range c.workloads() {
		if !m.isCustom() {
			all = append(all, m)
		}
	}
	return all
}

// Stalled returns an error if a watch, or some of the Work, has hung.
func (c *Cache) Stalled() error {
	all := append(c.required(), c.installs, c.namespaces, c.cronJobs, c.helpers, c.dlxSlices, c.morePorts)
	for _, m := range c.workloads() {
		all = append(all, m)
	}
	for _, m := range c.optional {
		all = append(all, m)
	}
	err := c.Work.Stalled()
	for _, m := range all {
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
	return !slices.ContainsFunc(c.required(), func(m mirror) bool { return !m.Live() })
}

// Subscribe has notify called with the UID of each workload that a change concerns, until cancel. It must not block.
func (c *Cache) Subscribe(notify func(types.UID)) (cancel func()) {
	edit := func(change func([]*func(types.UID)) []*func(types.UID)) {
		c.subscribing.Lock()
		defer c.subscribing.Unlock()
		c.subscribers.Store(new(change(slices.Clone(*c.subscribers.Load()))))
	}
	edit(func(all []*func(types.UID)) []*func(types.UID) { return append(all, &notify) })
	return func() {
		edit(func(all []*func(types.UID)) []*func(types.UID) {
			return slices.DeleteFunc(all, func(other *func(types.UID)) bool { return other == &notify })
		})
	}
}

func (c *Cache) listened() bool { return len(*c.subscribers.Load()) > 0 }

func (c *Cache) notify(uid types.UID) {
	for _, notify := range *c.subscribers.Load() {
		(*notify)(uid)
	}
}

// onChange makes a mirror's OnChange, which passes both sides of a change to concerns. Nobody listens while the cache
// fills, so that costs nothing then.
func onChange[T kube.Object](c *Cache, concerns func(T)) func(before, after T) {
	return func(before, after T) {
		var none T
		for _, side := range []T{before, after} {
			if side != none && c.listened() {
				concerns(side)
			}
		}
	}
}
