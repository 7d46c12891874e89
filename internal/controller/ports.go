package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/cache"
	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/porttable"
	"github.com/torpor/torpor/internal/risk"
	"github.com/torpor/torpor/internal/stored"
)

// allocationPause is the pause after an allocation, as a multiple of its time. Apps that come meanwhile share the next.
const (
	allocationPause  = 8
	longestPortPause = 5 * time.Second
)

// A portKeeper is what the controller remembers about the port table.
type portKeeper struct {
	// queue has the table's key alone, which so need not wait behind thousands of apps.
	queue kube.Queue
	// stale means that something has changed since the last review, or that time will. The patrol then sets reviewDue.
	stale, reviewDue atomic.Bool
	// unserved says for each app that the last allocation has left without a port why that is.
	unserved atomic.Pointer[map[types.UID]string]

	// These belong to the queue's worker.
	allocator porttable.Allocator
	notBefore time.Time
	surveyed  bool
	// strays are the ports that something led to at the last review, and that have no owner. It is nil before the first.
	strays porttable.Uses

	mu    sync.Mutex
	needs map[types.UID]need
}

// A need is one app's part of a porttable.Demand.
type need struct {
	claims           []stored.PortClaim
	frozen, mainOnly bool
}

// note takes in what an app needs now, and reports whether that is news. It gets no port before it has a record.
func (p *portKeeper) note(a *app.App, claims []stored.PortClaim) (changed bool) {
	if a.Record == nil {
		claims = nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	last, next := p.needs[a.Workload.UID], need{claims, a.Unreadable != nil, risk.OpenedMainPorts(a.Settings.Accept)}
	p.needs[a.Workload.UID] = next
	return last.mainOnly != next.mainOnly || !slices.Equal(last.claims, next.claims)
}

func (p *portKeeper) forget(uid types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.needs, uid)
}

// ask brings an allocation.
func (p *portKeeper) ask() { p.queue.Add(cache.PortTable) }

func (p *portKeeper) whyNoPort(uid types.UID) string {
	if unserved := p.unserved.Load(); unserved != nil {
		return (*unserved)[uid]
	}
	return ""
}

func (c *controller) keepPorts(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	if wait := c.ports.notBefore.Sub(began); wait > 0 {
		return wait, nil
	}
	err := c.allocate(ctx, began)
	c.ports.notBefore = time.Now().Add(min(allocationPause*time.Since(began), longestPortPause))
	return 0, err
}

// allocate gives a DLX port to every Service port that lacks one. A review also frees those long unused, and stores a lost
// table again, for which it must read every redirect.
func (c *controller) allocate(ctx context.Context, now time.Time) (err error) {
	before := c.cache.Ports()
	if before.Unreadable != nil {
		return before.Unreadable
	}
	var demand porttable.Demand
	var table porttable.Table
	if c.ports.reviewDue.Swap(false) || c.ports.strays == nil || before.Lost() || before.Unsaved {
		demand, table = c.review(before.Table, now)
		defer func() { c.ports.reviewDue.CompareAndSwap(false, err != nil) }()
	} else {
		demand = c.demand(now, func(claim stored.PortClaim) bool { return before.Port(claim) == 0 })
		demand.Uses = c.ports.strays
		table = before.Adding(demand)
	}
	if table.SameClaims(before.Table) && !before.Unsaved {
		c.noteUnserved(demand, nil)
		return c.cache.DeleteSpareHelpers(ctx, table)
	}
	switch err = c.cache.SavePorts(ctx, before, table); {
	case err == nil && (before.Unsaved || before.Lost() && len(demand.Uses) > 0):
		c.log.WarnWith("The port table was lost or wrong, and is stored again", "ports", len(table.Claims))
	case err != nil && !isRefusal(err) && !errors.Is(err, cache.ErrNoRoomForPorts):
		return err
	}
	c.noteUnserved(demand, err)
	return err
}

func (c *controller) review(before porttable.Table, now time.Time) (porttable.Demand, porttable.Table) {
	c.ports.stale.Store(false)
	demand := c.demand(now, func(stored.PortClaim) bool { return true })
	demand.Uses, c.ports.strays = c.cache.PortUses(), porttable.Uses{}
	if c.cache.UnreadApps() != "" {
		for _, claim := range before.Claims {
			demand.Frozen[claim.Workload] = true
		}
	}
	table := c.ports.allocator.Allocate(before, demand, now)
	for port, claims := range demand.Uses {
		if _, owned := table.Claims[port]; !owned {
			c.ports.strays[port] = claims
		}
	}
	if c.ports.allocator.Waits() {
		c.ports.stale.Store(true)
	}
	return demand, table
}

// demand has the claims that are wanted, and no Uses. It goes through all apps once in a term. From then on, each
// step keeps its app's need up to date.
func (c *controller) demand(now time.Time, wanted func(stored.PortClaim) bool) porttable.Demand {
	if !c.ports.surveyed {
		c.ports.surveyed = true
		for a := range c.cache.Apps(now) {
			c.ports.note(a, c.cache.Claims(a))
		}
	}
	demand := porttable.Demand{
		Frozen: map[types.UID]bool{}, MainOnly: map[types.UID]bool{},
		Listening: c.cache.Listening(), Settle: c.cache.Install().Settle.Duration,
		Start: porttable.FirstPort + rand.Int32N(porttable.LastPort-porttable.FirstPort), //nolint:gosec // No secret.
	}
	c.ports.mu.Lock()
	defer c.ports.mu.Unlock()
	for uid, one := range c.ports.needs {
		if one.frozen {
			demand.Frozen[uid] = true
		}
		if one.mainOnly {
			demand.MainOnly[uid] = true
		}
		for _, claim := range one.claims {
			if wanted(claim) {
				demand.Needed = append(demand.Needed, claim)
			}
		}
	}
	return demand
}

// noteUnserved remembers which apps still lack a port, and has those looked at for which that is news. refusal is set if
// the table could not be stored.
func (c *controller) noteUnserved(demand porttable.Demand, refusal error) {
	const wayOut = ": disable some apps, or add an install for some namespaces"
	table, unserved := c.cache.Ports(), map[types.UID]string{}
	for _, claim := range demand.Needed {
		switch uid := claim.Workload; {
		case table.Port(claim) != 0:
		case refusal != nil:
			unserved[uid] = "it gets no DLX port, since the port table cannot be stored: " + fault.Cut(refusal.Error(), 500)
		case demand.MainOnly[uid]:
			unserved[uid] = fmt.Sprintf("its %s says that a firewall is open for the DLX's ports %d to %d, and all of those are taken%s",
				risk.AcceptKey, porttable.FirstPort, porttable.LastPort, wayOut)
		default:
			unserved[uid] = fmt.Sprintf("all %d ports of the DLX are taken%s", porttable.Capacity(), wayOut)
		}
	}
	before := cmp.Or(c.ports.unserved.Swap(&unserved), &map[types.UID]string{})
	for uid, why := range unserved {
		if (*before)[uid] != why {
			c.queue.Add(uid)
		}
	}
}
