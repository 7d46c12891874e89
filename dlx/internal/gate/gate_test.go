package gate

import (
	"net/http"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

type caller struct {
	ticket   Ticket
	presence atomic.Int32
	backends atomic.Int32
	refusal  atomic.Pointer[Refusal]
	backend  atomic.Pointer[netip.AddrPort]
}

func (c *caller) Proceed(backend netip.AddrPort, refusal *Refusal) {
	c.backend.Store(&backend)
	if c.refusal.Store(refusal); refusal == nil {
		c.backends.Add(1)
	}
}

func (c *caller) Presence() Presence { return Presence(c.presence.Load()) }

func (*caller) String() string { return "a caller" }

func (c *caller) outcome() string {
	synctest.Wait()
	if refusal := c.refusal.Load(); refusal != nil {
		return http.StatusText(refusal.Status) + ": " + refusal.Cause
	}
	return []string{"held", "let go", "let go again"}[c.backends.Load()]
}

// closingSince returns the record of a Closing whose request was accepted at a time.
func closingSince(accepted time.Time) *lifecycle.Record {
	return new(lifecycle.FromStored(stored.Record{Phase: stored.PhaseClosing, ClosingID: "token", SleepRequest: stored.SleepRequest{ID: "request", Accepted: accepted}}))
}

func failedStart(failure stored.Failure) *lifecycle.Record {
	return new(lifecycle.FromStored(stored.Record{Phase: stored.PhaseWaking, StartFailed: true, LastFailure: failure}))
}

func view(phase stored.Phase, ready bool) *View {
	v := &View{Record: new(lifecycle.FromStored(stored.Record{Phase: phase})), Size: 1, Settings: settings.Settings{HoldTimeout: time.Minute, MaxHeld: 100}}
	if phase == stored.PhaseClosing {
		v.Record = closingSince(time.Unix(1, 0))
	}
	if ready {
		v.Backends = map[ServicePort][]netip.AddrPort{{}: {netip.MustParseAddrPort("10.0.0.1:80")}}
	}
	return v
}

func enter(g *Gate, n int) []*caller {
	callers := make([]*caller, n)
	for i := range callers {
		callers[i] = &caller{}
		g.Enter(&callers[i].ticket, ServicePort{}, callers[i])
	}
	return callers
}

func want(t *testing.T, outcome string, callers ...*caller) {
	t.Helper()
	for i, c := range callers {
		if got := c.outcome(); got != outcome {
			t.Fatalf("caller %d of %d is %q, want %q", i, len(callers), got, outcome)
		}
	}
}

// onFakeClock runs a test with a gate, and then lets every hold run out.
func onFakeClock(t *testing.T, first *View, test func(*testing.T, *Gate)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		budget := NewBudget(1000)
		test(t, New(first, budget, func() {}))
		if time.Sleep(time.Hour); budget.taken.Load() != 0 {
			t.Errorf("%d places were never given back", budget.taken.Load())
		}
	})
}

func TestReplicaThatHasAgreedWakesBeforeItForwards(t *testing.T) {
	onFakeClock(t, view(stored.PhaseClosing, true), func(t *testing.T, g *Gate) {
		g.Answer()
		if _, agreed := g.Use(); agreed != "token" {
			t.Fatalf("an unused gate agrees to %q", agreed)
		}
		c := enter(g, 1)
		want(t, "held", c...)
		if by, _ := g.Answer(); by != "a caller" || g.Again(new(Ticket), ServicePort{}, g.View().Backends[ServicePort{}][0]) {
			t.Errorf("the wake is by %q, or an open connection may pass", by)
		}
		g.Show(view(stored.PhaseDrowsy, true))
		want(t, "let go", c...)
	})
}

func TestHeldCallersGoOldestFirstAtAPace(t *testing.T) {
	onFakeClock(t, view(stored.PhaseWaking, false), func(t *testing.T, g *Gate) {
		callers := enter(g, 3*slots)
		g.Show(view(stored.PhaseWaking, true))
		for batch := range slices.Chunk(callers, slots) {
			want(t, "let go", batch...)
			if last := callers[len(callers)-1]; last != batch[slots-1] {
				want(t, "held", last)
			}
			for _, c := range batch {
				c.ticket.Connected()
			}
			time.Sleep(acceptGrace)
		}
	})
}

func TestRefusedDialIsTriedAgain(t *testing.T) {
	onFakeClock(t, view(stored.PhaseDrowsy, true), func(t *testing.T, g *Gate) {
		c := enter(g, 1)[0]
		want(t, "let go", c)
		c.ticket.Retry(true)
		time.Sleep(redialPause)
		want(t, "let go again", c)
	})
}

func TestHoldTimeoutFailsThatCallerOnly(t *testing.T) {
	waiting := view(stored.PhaseWaking, false)
	waiting.Delay = diagnose.NoCapacity
	onFakeClock(t, waiting, func(t *testing.T, g *Gate) {
		early := enter(g, 1)
		time.Sleep(30 * time.Second)
		late := enter(g, 1)
		time.Sleep(31 * time.Second)
		want(t, "Gateway Timeout: no capacity", early...)
		want(t, "held", late...)
	})
}

func TestCallerThatGivesUpStillWakesTheApp(t *testing.T) {
	onFakeClock(t, view(stored.PhaseAsleep, false), func(t *testing.T, g *Gate) {
		c := enter(g, 1)
		time.Sleep(2 * time.Minute)
		want(t, "Gateway Timeout: timeout", c...)
		if by, _ := g.Answer(); by != "a caller" {
			t.Errorf("the wake is by %q", by)
		}
	})
}

func TestFailureIsToldByItsClassAndNeverCached(t *testing.T) {
	onFakeClock(t, view(stored.PhaseWaking, false), func(t *testing.T, g *Gate) {
		for class, told := range map[diagnose.Class]string{diagnose.Image: "image", "\r\nSet-Cookie: a": "timeout"} {
			c := enter(g, 1)
			want(t, "held", c...)
			failed := view(stored.PhaseWaking, false)
			time.Sleep(time.Second)
			failed.Record = failedStart(stored.Failure{At: time.Now(), Class: class, Detail: "private"})
			g.Show(failed)
			want(t, "Service Unavailable: "+told, c...)
		}
	})
}

func TestCallerThatComesAfterAFailureGetsANewStartHoweverLateTheNews(t *testing.T) {
	onFakeClock(t, view(stored.PhaseWaking, false), func(t *testing.T, g *Gate) {
		for _, lag := range []time.Duration{0, 5 * time.Second} {
			g.Show(view(stored.PhaseWaking, false))
			early, failed := enter(g, 1), view(stored.PhaseWaking, false)
			time.Sleep(time.Second)
			failed.Record = failedStart(stored.Failure{At: time.Now(), Class: diagnose.Image})
			time.Sleep(time.Second)
			late := enter(g, 1)
			time.Sleep(lag)
			g.Show(failed)
			want(t, "Service Unavailable: image", early...)
			want(t, "held", late...)
			if by, _ := g.Answer(); by == "" {
				t.Error("it asks for no start")
			}
		}
	})
}

func TestCallersHearOfAFailureDuringALongPauseWhateverClockDatedIt(t *testing.T) {
	onFakeClock(t, view(stored.PhaseWaking, false), func(t *testing.T, g *Gate) {
		early, failed := enter(g, 1), view(stored.PhaseWaking, false)
		failed.Record = failedStart(stored.Failure{At: time.Now().Add(-time.Hour), Class: diagnose.Crash, Repeats: 3})
		g.Show(failed)
		time.Sleep(24 * time.Second)
		want(t, "Service Unavailable: crash", append(early, enter(g, 1)...)...)
		if by, _ := g.Answer(); by != "" {
			t.Error("it asks for a start during the pause")
		}
		time.Sleep(2 * time.Second)
		want(t, "held", enter(g, 1)...)
	})
}

func TestOnlyHTTPGoesToAPodWhosePortIsMerelyOpen(t *testing.T) {
	onFakeClock(t, view(stored.PhaseWaking, false), func(t *testing.T, g *Gate) {
		database := &caller{ticket: Ticket{Raw: true}}
		g.Enter(&database.ticket, ServicePort{}, database)
		web, early := enter(g, 1), view(stored.PhaseWaking, true)
		early.HTTPOnly = []netip.Addr{early.Backends[ServicePort{}][0].Addr()}
		g.Show(early)
		want(t, "let go", append(web, enter(g, 1)...)...)
		want(t, "held", database)
		g.Show(view(stored.PhaseWaking, true))
		want(t, "let go", database)
	})
}

func TestCallerThatLeavesFreesItsPlace(t *testing.T) {
	onFakeClock(t, view(stored.PhaseAsleep, false), func(t *testing.T, g *Gate) {
		callers := enter(g, 100)
		want(t, "Service Unavailable: full", enter(g, 1)...)
		callers[0].presence.Store(int32(Left))
		callers[1].presence.Store(int32(Unsure))
		time.Sleep(time.Second)
		want(t, "held", callers[1], enter(g, 1)[0])
		want(t, "held", enter(g, 1)...)
		want(t, "Service Unavailable: left", callers[0])
		want(t, "Service Unavailable: full", callers[1])
	})
}

func TestFloodedAppsLeaveRoomForAnother(t *testing.T) {
	t.Parallel()
	budget := NewBudget(1000)
	take := func() (has int) {
		for budget.Take(has) {
			has++
		}
		return has
	}
	if first, second, third := take(), take(), take(); first < 800 || third < 5 || first+second+third > 1000 {
		t.Errorf("three floods got %d, %d and %d places", first, second, third)
	}
}

func TestOneLargeChargeLeavesRoomForAHigherPriority(t *testing.T) {
	t.Parallel()
	budget, account := NewBudget(900), Account{}
	if budget.Charge(&account.Bytes, 900, 1) || !budget.Charge(&account.Bytes, 800, 1) || !budget.Charge(&account.Bytes, 50, 4) {
		t.Errorf("the account has %d of 900", account.Bytes.Load())
	}
}
