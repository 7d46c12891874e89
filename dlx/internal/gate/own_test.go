package gate

import (
	"net/netip"
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/stored"
)

func workerIP() netip.Addr { return netip.MustParseAddr("10.0.0.9") }

func withWorker(v *View) *View {
	v.Own = map[netip.Addr]bool{workerIP(): true}
	return v
}

func enterAsWorker(g *Gate) *caller {
	c := &caller{ticket: Ticket{From: workerIP()}}
	g.Enter(&c.ticket, ServicePort{}, c)
	return c
}

func TestGroupsOwnPodsAreServedAndAreNoUse(t *testing.T) {
	onFakeClock(t, view(stored.PhaseDrowsy, true), func(t *testing.T, g *Gate) {
		// The pool connects before the cluster shows the pod's address.
		pool := enterAsWorker(g)
		want(t, "let go", pool)
		time.Sleep(time.Second)
		closing := withWorker(view(stored.PhaseClosing, true))
		closing.Record = closingSince(time.Now())
		time.Sleep(time.Second)
		g.Show(closing)
		want(t, "let go", enterAsWorker(g))

		gone := *closing
		gone.Own = map[netip.Addr]bool{}
		g.Show(&gone)
		pool.ticket.End()
		wake, _ := g.Answer()
		if use, agreed := g.Use(); wake != "" || agreed != "token" || use.Active != 0 {
			t.Errorf("it wakes for %q, agrees to %q, and has seen %+v", wake, agreed, use)
		}

		g.Show(withWorker(view(stored.PhaseAsleep, false)))
		late := enterAsWorker(g)
		if wake, _ := g.Answer(); wake != "" {
			t.Error("a pod on its way out wakes the app")
		}
		stranger := enter(g, 1)
		if wake, _ := g.Answer(); wake == "" {
			t.Error("a stranger does not wake the app")
		}
		g.Show(withWorker(view(stored.PhaseAwake, true)))
		want(t, "let go", late, stranger[0])
	})
}

func TestVisitWakesTheAppAndHearsOfAFreshFailure(t *testing.T) {
	onFakeClock(t, view(stored.PhaseAsleep, false), func(t *testing.T, g *Gate) {
		visit := func(wantProgress Progress, wantPage bool, wantWake string) {
			t.Helper()
			progress, page := g.Visit(ServicePort{}, func() string { return "a browser" }, netip.Addr{})
			if wake, _ := g.Answer(); progress != wantProgress || page != wantPage || wake != wantWake {
				t.Errorf("got %+v, a page: %t, and a wake by %q", progress, page, wake)
			}
		}
		visit(Progress{}, true, "a browser")

		waking := view(stored.PhaseWaking, false)
		waking.Record.LastWake.At, waking.Record.Savings.Starts = time.Now(), []int64{9000, 30000, 8000}
		g.Show(waking)
		time.Sleep(3 * time.Second)
		visit(Progress{Elapsed: 3 * time.Second, Expected: 9 * time.Second}, true, "")

		broken := view(stored.PhaseWaking, false)
		broken.Record = failedStart(stored.Failure{At: time.Now(), Class: diagnose.Crash})
		g.Show(broken)
		visit(Progress{Failure: "crash"}, true, "")
		time.Sleep(failureNews)
		visit(Progress{}, true, "a browser")

		g.Show(view(stored.PhaseDrowsy, true))
		visit(Progress{}, false, "")
	})
}
