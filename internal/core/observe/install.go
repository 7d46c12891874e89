package observe

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// A Report is a DLX pod's, as it was heard.
type Report struct {
	metav1.ObjectMeta
	stored.Report
	// heard and the report's times are by this process's clock. behind is how far the replica's lags that.
	heard  time.Time
	behind time.Duration
}

// ReadReport reads a Lease that has just come.
func (c *Cluster) ReadReport(lease *coordinationv1.Lease) *Report {
	r := &Report{ObjectMeta: model.Identity(lease), heard: c.now()}
	r.Report, r.behind = install.ReadReport(lease, r.heard)
	return r
}

func (c *Cluster) indexInstall() {
	c.own.Store(c.first)
	c.leases.last = map[string]lastLease{}
	c.Objects.Installs = index.New(index.Options[*install.Install]{OnChange: c.noteInstall})
	c.Objects.DLXPods = index.New(index.Options[*model.Pod]{
		OnChange: func(before, after *model.Pod) {
			if before == nil || after == nil || !sameButForVersion(*before, *after) {
				c.Changes.Everything.ring()
			}
		},
	})
	c.Objects.DLXSlices = index.New(index.Options[*discoveryv1.EndpointSlice]{
		OnChange: func(before, after *discoveryv1.EndpointSlice) {
			if !maps.Equal(zonesIn(before), zonesIn(after)) {
				c.Changes.Everything.ring()
			}
		},
	})
	c.Objects.Reports = index.New(index.Options[*Report]{
		OnChange: func(before, after *Report) {
			if before == nil || after == nil || before.Pod != after.Pod {
				c.Changes.Everything.ring()
				return
			}
			c.notifyListening(before.Report, after.Report)
			c.notifyBusy(before.Report, after.Report)
			for uid, use := range after.Apps {
				if use.Agreed != before.Apps[uid].Agreed {
					for _, w := range c.lookup(uidKey(uid)) {
						c.notifyWorkload(w)
					}
				}
			}
		},
	})
}

func sameButForVersion(a, b model.Pod) bool {
	a.ResourceVersion = b.ResourceVersion
	return reflect.DeepEqual(a, b)
}

// notifyListening tells the owners of the ports that a replica has bound or closed.
func (c *Cluster) notifyListening(before, after stored.Report) {
	if slices.Equal(before.Ports, after.Ports) && slices.Equal(before.PortBits, after.PortBits) {
		return
	}
	if shared := c.Install().SharedPort; before.Listens(shared) != after.Listens(shared) {
		c.Changes.Everything.ring()
	}
	c.Changes.Ports.ring()
	for port, claim := range c.Ports().Claims {
		if before.Listens(port) != after.Listens(port) {
			c.notifyPortOwner(claim)
		}
	}
}

func (c *Cluster) noteInstall(before, after *install.Install) {
	c.leases.note(before, after, c.now())
	if after != nil && after.Namespace == c.first.Namespace && after.Name == install.LeaseName && after.Serves == c.first.Serves {
		last := c.own.Swap(after)
		if !reflect.DeepEqual(last.Entries(), after.Entries()) {
			c.Changes.Kinds.ring()
		}
	}
	if before == nil || after == nil || !reflect.DeepEqual(before.Spec, after.Spec) || before.Restoring != after.Restoring {
		c.loops.outdate()
		c.Changes.Everything.ring()
	}
}

// Install returns this process's install as it is now, or as it last was if its Lease is missing.
func (c *Cluster) Install() *install.Install { return c.own.Load() }

// Serves reports whether it falls to this install to enrol the new apps of a namespace.
func (c *Cluster) Serves(namespace string, now time.Time) bool {
	best := install.Serving(c.Objects.Installs.All(), namespace, now)
	return best != nil && best.Namespace == c.first.Namespace
}

// Standing describes all about the cluster's installs that decides whose an app is. Time alone can change it.
func (c *Cluster) Standing(now time.Time) string {
	var lines []string
	for _, in := range c.Objects.Installs.All() {
		lines = append(lines, fmt.Sprint(in.Namespace, in.Absent(now), in.Abandoned(now)))
	}
	slices.Sort(lines)
	return fmt.Sprint(lines, c.leases.remembered(now))
}

// Manages reports whether the app is this install's. The record says whose it is, for as long as that install exists.
func (c *Cluster) Manages(a *app.App, now time.Time) bool {
	if a.Record == nil {
		return c.Serves(a.Workload.Namespace, now)
	}
	return c.manages(a.Record.Install, a.Workload.Namespace, now)
}

// manages reports whether it falls to this install to look after what the install in home has written.
func (c *Cluster) manages(home, namespace string, now time.Time) bool {
	if home == c.first.Namespace {
		return true
	}
	if other := c.leases.of(home, now); other != nil && other.Covers(namespace) && !other.Abandoned(now) {
		return false
	}
	return c.Serves(namespace, now)
}

// leaseGrace is how long an install keeps its apps after its Lease is deleted. One that runs makes it again sooner.
const leaseGrace = 15 * time.Second

// lastLeases remembers each install as its Lease last showed it, by its home.
type lastLeases struct {
	mu   sync.RWMutex
	last map[string]lastLease
}

type lastLease struct {
	install *install.Install
	// deleted is zero while the Lease exists.
	deleted time.Time
}

func (l lastLease) expired(now time.Time) bool {
	return !l.deleted.IsZero() && now.Sub(l.deleted) > leaseGrace
}

// note takes in a change of a Lease. after is nil if it is deleted.
func (l *lastLeases) note(before, after *install.Install, now time.Time) {
	next := lastLease{install: after}
	if after == nil {
		next = lastLease{before, now}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.last, func(_ string, old lastLease) bool { return old.expired(now) })
	if next.install.Name == install.LeaseName {
		l.last[next.install.Namespace] = next
	}
}

// of returns the install in home, or nil if there is none, and has not been for leaseGrace.
func (l *lastLeases) of(home string, now time.Time) *install.Install {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if last := l.last[home]; !last.expired(now) {
		return last.install
	}
	return nil
}

// remembered returns the homes for which of returns an install, in order.
func (l *lastLeases) remembered(now time.Time) (homes []string) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for home, last := range l.last {
		if !last.expired(now) {
			homes = append(homes, home)
		}
	}
	slices.Sort(homes)
	return homes
}
