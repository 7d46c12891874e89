package gate

import (
	"net/netip"
	"testing"
	"time"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/diagnose"
)

func workerIP() netip.Addr { return netip.MustParseAddr("10.0.0.9") }

func withWorker(v *View) *View {
	v.Own = map[netip.Addr]bool{workerIP(): true}
	return v
}

func enterAsWorker(g *Gate) *caller {
	c := &caller{pass: Pass{From: workerIP()}}
	g.Enter(&c.pass, Door{}, c)
	return c
}

func TestGroupsOwnPodsAreServedAndAreNoUse(t *testing.T) {
	onFakeClock(t, view(app.Drowsy, true), func(t *testing.T, g *Gate) {
		// The pool connects before the cluster shows the pod's address.
		pool := enterAsWorker(g)
		want(t, "let go", pool)
		time.Sleep(time.Second)
		closing := withWorker(view(app.Closing, true))
		closing.Record.Wish.Accepted = time.Now()
		time.Sleep(time.Second)
		g.Show(closing)
		want(t, "let go", enterAsWorker(g))

		gone := *closing
		gone.Own = map[netip.Addr]bool{}
		g.Show(&gone)
		pool.pass.End()
		wake, _ := g.Answer()
		if use, agreed := g.Use(); wake != "" || agreed != "token" || use.Active != 0 {
			t.Errorf("it wakes for %q, agrees to %q, and has seen %+v", wake, agreed, use)
		}

		g.Show(withWorker(view(app.Asleep, false)))
		late := enterAsWorker(g)
		if wake, _ := g.Answer(); wake != "" {
			t.Error("a pod on its way out wakes the app")
		}
		stranger := enter(g, 1)
		if wake, _ := g.Answer(); wake == "" {
			t.Error("a stranger does not wake the app")
		}
		g.Show(withWorker(view(app.Awake, true)))
		want(t, "let go", late, stranger[0])
	})
}

func TestVisitWakesTheAppAndHearsOfAFreshFailure(t *testing.T) {
	onFakeClock(t, view(app.Asleep, false), func(t *testing.T, g *Gate) {
		visit := func(wantProgress Progress, wantPage bool, wantWake string) {
			t.Helper()
			progress, page := g.Visit(Door{}, func() string { return "a browser" })
			if wake, _ := g.Answer(); progress != wantProgress || page != wantPage || wake != wantWake {
				t.Errorf("got %+v, a page: %t, and a wake by %q", progress, page, wake)
			}
		}
		visit(Progress{}, true, "a browser")

		waking := view(app.Waking, false)
		waking.Record.Woke.At, waking.Record.Ledger.Starts = time.Now(), []int64{9000, 30000, 8000}
		g.Show(waking)
		time.Sleep(3 * time.Second)
		visit(Progress{Elapsed: 3 * time.Second, Expected: 9 * time.Second}, true, "")

		broken := view(app.Waking, false)
		broken.Record.Failed, broken.Record.Failure = true, app.Failure{At: time.Now(), Class: diagnose.Crash}
		g.Show(broken)
		visit(Progress{Failure: "crash"}, true, "")
		time.Sleep(failureNews)
		visit(Progress{}, true, "a browser")

		g.Show(view(app.Drowsy, true))
		visit(Progress{}, false, "")
	})
}
