// Package gate is one DLX replica's wake check for one app. It holds callers until a pod is ready, lets them go in
// order, and counts their use. It does no I/O.
package gate

import (
	"container/list"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// A ServicePort is one port of one of the app's Services, or of one Host of a headless Service.
// It has the digest of its claim in the port table, so a caller can wait at one whose Service the cache does not show yet.
type ServicePort struct{ Digest uint64 }

// PortOf returns the port with some names, as stored.NewClaim takes them.
func PortOf(service, port, host string) ServicePort {
	return ServicePort{stored.NewClaim("", service, port, host).Digest}
}

// A View is the app as the cluster last showed it.
type View struct {
	// Record is nil for an app that is not enrolled.
	Record *lifecycle.Record
	Size   int32
	// Settings have their HoldTimeout filled in.
	Settings settings.Settings
	// Backends are the addresses of the pods that are trusted and ready.
	Backends map[ServicePort][]netip.AddrPort
	// Unconfirmed are the pods among them that pass their probes, and that the kubelet has not called Ready yet.
	// Unprobed are those with a container that has no probe, and so may be Ready before it listens.
	Unconfirmed, Unprobed []netip.Addr
	// HTTPOnly are the unconfirmed pods that take only callers that speak HTTP.
	HTTPOnly []netip.Addr
	Affinity routing.Affinity
	// Closed are the ports whose target port no pod has, although one is Ready.
	Closed map[ServicePort]bool
	// Shared are the ports that also lead to another app, which has not failed to start.
	Shared map[ServicePort]bool
	// Members are the addresses of the pods behind those of its Services through which pods meet. Running has all of
	// those pods for each port, ready or not.
	Members map[netip.Addr]bool
	Running map[ServicePort][]netip.AddrPort
	// Headless are the ports of the hosts of headless Services.
	Headless map[ServicePort]bool
	// Own are the addresses of the pods of its group, and nil for an app that has none.
	Own map[netip.Addr]bool
	// Directory is nil for an app that is gone.
	Directory Directory
	// Delay is the class of what the pods are waiting for, if that is known.
	Delay diagnose.Class
	// Gone means that the workload no longer exists.
	Gone bool
}

// HandedBack reports whether new connections go straight to the pods, or soon will.
func (v *View) HandedBack() bool {
	return v.Record == nil || v.Record.Phase() == stored.PhaseAwake && !v.Settings.StayInPath
}

// Forwards reports whether a caller of a port would reach a pod without a wait.
func (v *View) Forwards(port ServicePort) bool {
	return v.admissionAt(port, false) == lifecycle.Forward && len(v.Backends[port]) > 0
}

func (v *View) takes(t *Ticket, backend netip.AddrPort) bool {
	return !t.Raw || !slices.Contains(v.HTTPOnly, backend.Addr())
}

func (v *View) admission() lifecycle.Admission {
	if v.Gone {
		return lifecycle.Refuse
	}
	return lifecycle.Admit(v.Record, v.Size)
}

// A Gate is safe for concurrent use.
type Gate struct {
	// Account is for the relay to charge.
	Account Account

	budget *Budget
	notify func()
	view   atomic.Pointer[View]
	// ignoredBytes is about how much the requests that are no use have made the pods receive.
	ignoredBytes atomic.Int64

	mu sync.Mutex
	// held has each held *Pass, oldest first, and leaving those of them whose callers may have left.
	held    list.List
	leaving map[*Ticket]bool
	// lines has the same tickets by their port, and no entry for a port at which nobody waits.
	lines map[ServicePort]*list.List
	// open has each ticket that has a backend.
	open  map[*Ticket]struct{}
	use   counts
	quiet map[*Ticket]func()
	// sources have the addresses that have called lately, calls the apps, and visit the last of either that was use.
	sources map[netip.Addr]*source
	calls   map[types.UID]call
	visit   stored.Visit
	// last is the last use that is not among those, and lastStreamed the last by one of the quiet tickets.
	last, lastStreamed time.Time
	// wakeRequest describes a caller that wants the app awake, and need not be waiting for it.
	wakeRequest string
	agreed      string
	lanes       map[netip.AddrPort]*lane
	turn        uint
	// starting has the time at which each unprobed pod became Ready, until it first takes a connection.
	starting map[netip.Addr]time.Time
	sweeper  *time.Timer
	// bindings has the pod of each caller of a sticky app.
	bindings *lru.Cache
	// requestSeen and failureSeen are when the gate first saw the record's request for sleep and its last failure. The
	// record's own times are by other machines' clocks.
	requestSeen, failureSeen time.Time
	// departures are those that the record does not have yet.
	departures stored.Departures
	// refusalSeen is when the API server last refused the wake.
	refusalSeen time.Time
}

// New returns a gate that holds callers within budget. It calls notify, which must not block, when Answer has news.
func New(view *View, budget *Budget, notify func()) *Gate {
	g := &Gate{
		budget: budget, notify: notify, leaving: map[*Ticket]bool{}, open: map[*Ticket]struct{}{}, quiet: map[*Ticket]func(){},
		lines: map[ServicePort]*list.List{}, lanes: map[netip.AddrPort]*lane{}, starting: map[netip.Addr]time.Time{},
		sources: map[netip.Addr]*source{}, calls: map[types.UID]call{},
	}
	g.view.Store(view)
	return g
}

// View returns what the gate was last shown.
func (g *Gate) View() *View { return g.view.Load() }

// Show replaces the view, and lets go or refuses whom the new one decides.
func (g *Gate) Show(view *View) {
	g.mu.Lock()
	defer g.mu.Unlock()
	last := g.view.Swap(view)
	g.closeLanes(view)
	g.noteStarts(last, view)
	if last.Own != nil || view.Own != nil {
		g.sort(view)
	}
	g.passMembers(view)
	before, r := last.Record, view.Record
	if view.admission() != lifecycle.WakeFirst {
		g.wakeRequest = ""
	}
	if r != nil && (before == nil || r.Request.ID != before.Request.ID) {
		g.requestSeen = time.Now()
	}
	newFailure := r != nil && r.StartHasFailed() && (before == nil || !r.LastFailure.At.Equal(before.LastFailure.At))
	if newFailure {
		g.failureSeen = time.Now()
	}
	switch {
	case view.admission() == lifecycle.Refuse:
		g.refuseAll(view.stopped(), time.Now())
	case newFailure && g.backsOff():
		g.wakeRequest = ""
		g.refuseAll(failed(r.LastFailure), time.Now())
	case newFailure && before != nil:
		g.wakeRequest = ""
		// Whoever may have come after the failure, and before the news of it, gets a new start.
		g.refuseAll(failed(r.LastFailure), failedAt(r.LastFailure))
	case r != nil && (r.Phase() == stored.PhaseAsleep || r.IsPaused()):
		for _, cut := range g.quiet {
			cut()
		}
	}
	g.letGo()
}

// Answer makes the replica's move in the Closing agreement. If it returns a cause, the replica must write the wake.
func (g *Gate) Answer() (wakeBy string, changed bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	view, use := g.View(), g.currentUse()
	wakeBy = "a caller that came after it was found idle"
	if g.wakeRequest != "" {
		use.Held, wakeBy = use.Held+1, g.wakeRequest
	}
	agreed, wake := lifecycle.Answer(view.Record, view.Size, use)
	changed, g.agreed = agreed != g.agreed, agreed
	if !wake || view.Gone {
		return "", changed
	}
	for e := g.held.Front(); e != nil; e = e.Next() {
		if oldest := ticketOf(e); !oldest.own {
			return g.describe(oldest.caller.String(), oldest.From), changed
		}
	}
	return wakeBy, changed
}

// Use returns what the gate has seen, and the ID of the Closing that it has agreed to.
func (g *Gate) Use() (use lifecycle.Use, agreed string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.currentUse(), g.agreed
}

func (g *Gate) currentUse() lifecycle.Use {
	streaming := len(g.quiet) > 0 && time.Since(g.lastStreamed) < g.View().Settings.IdleAfter
	return lifecycle.Use{Held: g.use.held, Active: g.use.active, Last: g.lastUse(), RequestSeen: g.requestSeen, Streaming: streaming}
}

// NoteIgnored adds to the bytes that a pod has received for requests that are no use.
func (g *Gate) NoteIgnored(bytes int) { g.ignoredBytes.Add(int64(bytes)) }

// IgnoredBytes returns the sum of those.
func (g *Gate) IgnoredBytes() int64 { return g.ignoredBytes.Load() }

// RequestWake counts as use and wakes the app, for a caller that is served elsewhere.
func (g *Gate) RequestWake(by string, from netip.Addr) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.View().admission() == lifecycle.WakeFirst {
		g.wakeRequest = g.describe(by, from)
	}
	g.used(&Ticket{From: from})
}

// used notes a ticket's call. A Closing must hear of a use at once.
func (g *Gate) used(t *Ticket) {
	g.noteSource(t)
	if !t.own && g.View().admission() != lifecycle.Forward {
		g.notify()
	}
}

// Open returns a backend that may be dialled without waking the app or counting as use.
func (g *Gate) Open(port ServicePort) (netip.AddrPort, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.View().admissionAt(port, false) == lifecycle.Forward {
		for _, fits := range []func(*lane) bool{(*lane).sound, anyLane} {
			if l := g.pick(port, fits); l != nil {
				return l.backend, true
			}
		}
	}
	return netip.AddrPort{}, false
}

// Admits reports whether the wake check lets anything through to a backend.
func (v *View) Admits(port ServicePort, backend netip.AddrPort) bool {
	return v.admissionAt(port, false) == lifecycle.Forward && slices.Contains(v.Backends[port], backend)
}
