package gate

import (
	"cmp"
	"net/netip"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/internal/core/stored"
)

// A cluster is a directory that knows one pod, at workerIP.
type cluster struct {
	who observe.Identity
	// shown means that the pod's address is known, and ended that the pod has ended by then.
	shown, ended bool
	// slept, unless it is zero, is until when its calls count.
	slept time.Time
}

func (c *cluster) Identify(address netip.Addr, ended bool) (observe.Identity, bool) {
	if address != workerIP() || !c.shown || c.ended && !ended {
		return observe.Identity{}, false
	}
	return c.who, true
}

func (c *cluster) CountsUntil(_ types.UID, called time.Time) time.Time {
	return cmp.Or(c.slept, called)
}

func (*cluster) Stack() lifecycle.Stack { return lifecycle.Stack{} }

func (c *cluster) view() *View {
	v := view(stored.PhaseDrowsy, true)
	v.Directory = c
	return v
}

func callOnce(t *testing.T, g *Gate, from netip.Addr) time.Time {
	t.Helper()
	c := &caller{ticket: Ticket{From: from, Agent: "curl/8"}}
	g.Enter(&c.ticket, ServicePort{}, c)
	want(t, "let go", c)
	c.ticket.Connected()
	c.ticket.End()
	return time.Now()
}

func wantLastUse(t *testing.T, g *Gate, want time.Time) {
	t.Helper()
	if use, _ := g.Use(); !use.Last.Equal(want) {
		t.Errorf("the last use is at %s, want %s", use.Last, want)
	}
}

func TestJobThatEndsBeforeItsAddressIsShownIsNoUse(t *testing.T) {
	c := &cluster{who: observe.Identity{Name: "job/tick", NoUse: true}}
	onFakeClock(t, c.view(), func(t *testing.T, g *Gate) {
		wantLastUse(t, g, callOnce(t, g, workerIP()))
		time.Sleep(3 * time.Second)
		c.shown, c.ended = true, true
		wantLastUse(t, g, time.Time{})

		t.Log("Whoever has that address next is use, until the cluster says otherwise")
		time.Sleep(2 * sourceLasts)
		g.Use()
		c.shown = false
		wantLastUse(t, g, callOnce(t, g, workerIP()))
	})
}

func TestCallsOfAnAppAreTakenBackWhenItSleeps(t *testing.T) {
	c := &cluster{who: observe.Identity{UID: "api", Name: "deployment/api"}, shown: true}
	onFakeClock(t, c.view(), func(t *testing.T, g *Gate) {
		outsider := callOnce(t, g, netip.MustParseAddr("192.0.2.1"))
		time.Sleep(time.Hour)
		polled := callOnce(t, g, workerIP())
		wantLastUse(t, g, polled)
		if calls, visit := g.Calls(); len(calls) != 1 || !calls["api"].Equal(polled) || visit.By != "deployment/api (curl/8)" {
			t.Errorf("the calls are %v, and the last visit is by %s", calls, visit.By)
		}
		c.slept = outsider.Add(-time.Minute)
		wantLastUse(t, g, outsider)
	})
}

func TestCallersBeyondThoseThatAreToldApartAreUse(t *testing.T) {
	c := &cluster{who: observe.Identity{NoUse: true}, shown: true}
	onFakeClock(t, c.view(), func(t *testing.T, g *Gate) {
		address := netip.MustParseAddr("192.0.2.0")
		var last time.Time
		for range 2 * mostSources {
			time.Sleep(time.Millisecond)
			address = address.Next()
			last = callOnce(t, g, address)
		}
		wantLastUse(t, g, last)
		time.Sleep(2 * sourceLasts)
		if wantLastUse(t, g, last); g.CalledLately() {
			t.Error("it keeps addresses that have long been silent")
		}
		wantLastUse(t, g, last)
	})
}
