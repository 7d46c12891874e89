// Package ports keeps the port table: it gives each Service port a DLX port, and takes back those that are unused.
package ports

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/controllers/loop"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/internal/core/porttable"
	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/stored"
)

// allocationPause is the pause after an allocation, as a multiple of its time. Apps that come meanwhile share the next.
const (
	allocationPause  = 8
	longestPortPause = 5 * time.Second
)

// A Loop lasts for one term of the Lease.
type Loop struct {
	*loop.Env
	// queue has one key, the empty one.
	queue kube.Queue
	// stale means that something has changed since the last review, or that time will. Run then sets reviewDue.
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

// New returns a loop that has stored a lost table again, from the redirects. That must come before any step takes one
// away. If it fails, Run tries again.
func New(ctx context.Context, env *loop.Env) *Loop {
	l := &Loop{Env: env, queue: kube.NewQueue(longestPortPause), needs: map[types.UID]need{}}
	ctx, cancel := context.WithTimeout(ctx, loop.StepTimeout)
	defer cancel()
	if l.Live() {
		_, _ = l.look(ctx, "")
	}
	return l
}

// Run returns when ctx ends. To go through the table costs time for each app, so a change waits for the next review
// unless the stored table needs repair.
func (l *Loop) Run(ctx context.Context) {
	defer l.Changes.Workload.Subscribe(func(types.UID) { l.stale.Store(true) })()
	defer l.Changes.Everything.Subscribe(func() { l.stale.Store(true); l.ask() })()
	defer l.Changes.Ports.Subscribe(func() {
		l.stale.Store(true)
		if l.Ports().Unsaved || l.Ports().Lost() {
			l.ask()
		}
	})()
	l.ask()
	loop.All(ctx, func(ctx context.Context) { l.Serve(ctx, l.queue, 1, l.look, nil) }, func(ctx context.Context) {
		for kube.Pause(ctx, loop.PatrolEvery) {
			if l.stale.Load() {
				l.reviewDue.Store(true)
				l.ask()
			}
		}
	})
}

// Need takes in what an app needs now, and asks for any port that it lacks. It says why it gets none, if that is known.
func (l *Loop) Need(a *app.App, seen *observe.Snapshot) (whyNot string) {
	news := l.note(a, seen.Claims)
	if a.Record == nil || !slices.ContainsFunc(seen.Routes, func(r lifecycle.Route) bool { return r.Wanted && r.LacksPort }) {
		return ""
	}
	return l.askFor(a.Workload.UID, news)
}

// NeedForModels is Need for a Service with torpor/models.
func (l *Loop) NeedForModels(service types.UID) (whyNot string) {
	claim := stored.ModelsClaim(service)
	news := l.set(service, need{claims: []stored.PortClaim{claim}})
	if l.Ports().Port(claim) != 0 {
		return ""
	}
	return l.askFor(service, news)
}

func (l *Loop) askFor(uid types.UID, news bool) (whyNot string) {
	if whyNot = (*cmp.Or(l.unserved.Load(), &map[types.UID]string{}))[uid]; whyNot == "" || news {
		l.ask()
	}
	return whyNot
}

// note takes in what an app needs now, and reports whether that is news. It gets no port before it has a record.
func (l *Loop) note(a *app.App, claims []stored.PortClaim) (changed bool) {
	if a.Record == nil {
		claims = nil
	}
	return l.set(a.Workload.UID, need{claims, a.Unreadable != nil, risk.OpenedMainPorts(a.Settings.Accept)})
}

func (l *Loop) set(uid types.UID, next need) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := l.needs[uid]
	l.needs[uid] = next
	return last.mainOnly != next.mainOnly || !slices.Equal(last.claims, next.claims)
}

// Forget is for a workload that is no app of the install's any more.
func (l *Loop) Forget(uid types.UID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.needs, uid)
}

// ask brings an allocation.
func (l *Loop) ask() { l.queue.Add("") }

func (l *Loop) look(ctx context.Context, _ types.UID) (time.Duration, error) {
	began := time.Now()
	if wait := l.notBefore.Sub(began); wait > 0 {
		return wait, nil
	}
	err := l.allocate(ctx, began)
	l.notBefore = time.Now().Add(min(allocationPause*time.Since(began), longestPortPause))
	return 0, err
}

// allocate gives a DLX port to every Service port that lacks one. A review also frees those long unused, and stores a lost
// table again, for which it must read every redirect.
func (l *Loop) allocate(ctx context.Context, now time.Time) (err error) {
	before := l.Ports()
	if before.Unreadable != nil {
		return before.Unreadable
	}
	var demand porttable.Demand
	var table porttable.Table
	if l.reviewDue.Swap(false) || l.strays == nil || before.Lost() || before.Unsaved {
		demand, table = l.review(before.Table, now)
		defer func() { l.reviewDue.CompareAndSwap(false, err != nil) }()
	} else {
		demand = l.demand(now, func(claim stored.PortClaim) bool { return before.Port(claim) == 0 })
		demand.Uses = l.strays
		table = before.Adding(demand)
	}
	if table.SameClaims(before.Table) && !before.Unsaved {
		l.noteUnserved(demand, nil)
		return l.Write.DeleteSpareHelpers(ctx, table)
	}
	err = l.Write.SavePorts(ctx, before, table)
	switch {
	case err == nil && (before.Unsaved || before.Lost() && len(demand.Uses) > 0):
		l.Log.WarnWith("The port table was lost or wrong, and is stored again", "ports", len(table.Claims))
	case err != nil && !loop.IsDenied(err):
		return err
	}
	l.noteUnserved(demand, err)
	return err
}

func (l *Loop) review(before porttable.Table, now time.Time) (porttable.Demand, porttable.Table) {
	l.stale.Store(false)
	demand := l.demand(now, func(stored.PortClaim) bool { return true })
	demand.Uses, l.strays = l.PortUses(), porttable.Uses{}
	if l.UnreadApps() != "" {
		for _, claim := range before.Claims {
			demand.Frozen[claim.Workload] = true
		}
	}
	table := l.allocator.Allocate(before, demand, now)
	for port, claims := range demand.Uses {
		if _, owned := table.Claims[port]; !owned {
			l.strays[port] = claims
		}
	}
	if l.allocator.Waits() {
		l.stale.Store(true)
	}
	return demand, table
}

// demand has the claims that are wanted, and no Uses. It goes through all apps once in a term. From then on, each
// step keeps its app's need up to date.
func (l *Loop) demand(now time.Time, wanted func(stored.PortClaim) bool) porttable.Demand {
	if !l.surveyed {
		l.surveyed = true
		for a := range l.Apps(now) {
			l.note(a, l.Claims(a))
		}
	}
	demand := porttable.Demand{
		Frozen: map[types.UID]bool{}, MainOnly: map[types.UID]bool{},
		Listening: l.Listening(), Settle: l.Install().Settle.Duration,
		Start: porttable.FirstPort + rand.Int32N(porttable.LastPort-porttable.FirstPort), //nolint:gosec // No secret.
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for uid, one := range l.needs {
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
func (l *Loop) noteUnserved(demand porttable.Demand, refusal error) {
	const wayOut = ": disable some apps, or add an install for some namespaces"
	table, unserved := l.Ports(), map[types.UID]string{}
	for _, claim := range demand.Needed {
		switch uid := claim.Workload; {
		case table.Port(claim) != 0:
		case refusal != nil:
			unserved[uid] = "it gets no port of Torpor's proxy, since configmap/torpor-ports cannot be stored: " +
				fault.Cut(refusal.Error(), 500)
		case demand.MainOnly[uid]:
			unserved[uid] = fmt.Sprintf("its %s says that a firewall is open for the proxy's ports %d to %d, and all of those are taken%s",
				risk.AcceptKey, porttable.FirstPort, porttable.LastPort, wayOut)
		default:
			unserved[uid] = fmt.Sprintf("all %d ports of Torpor's proxy are taken%s", porttable.Capacity(), wayOut)
		}
	}
	before := cmp.Or(l.unserved.Swap(&unserved), &map[types.UID]string{})
	for uid, why := range unserved {
		if (*before)[uid] != why {
			l.Changes.Workload.Publish(uid)
		}
	}
}
