package gate

import (
	"net/netip"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/torpor/torpor/internal/core/stored"
)

// A dialler is a caller that dials as the relay does. port says what a backend does with a connection.
type dialler struct {
	caller
	port      func(netip.AddrPort) reply
	connected atomic.Bool
}

type reply int

const (
	accepts reply = iota
	refuses
	drops
)

func (d *dialler) Proceed(backend netip.AddrPort, refusal *Refusal) {
	if d.refusal.Store(refusal); refusal != nil {
		return
	}
	switch d.port(backend) {
	case accepts:
		d.ticket.Connected()
		d.connected.Store(true)
		d.ticket.End()
	case refuses:
		d.ticket.Retry(true)
	case drops:
		time.Sleep(4 * time.Second)
		d.ticket.Retry(false)
	}
}

// The pod has two ports, and a second pod the first of them.
func backendsOfTheTest() (web, admin, otherPod netip.AddrPort) {
	return netip.MustParseAddrPort("10.0.0.1:80"), netip.MustParseAddrPort("10.0.0.1:81"), netip.MustParseAddrPort("10.0.0.2:80")
}

func twoDoors() *View {
	web, admin, _ := backendsOfTheTest()
	v := view(stored.PhaseDrowsy, false)
	v.Backends = map[ServicePort][]netip.AddrPort{PortOf("", "web", ""): {web}, PortOf("", "admin", ""): {admin}}
	return v
}

// only returns ports that all accept, but for one.
func only(odd netip.AddrPort, does reply) func(netip.AddrPort) reply {
	return func(backend netip.AddrPort) reply {
		if backend == odd {
			return does
		}
		return accepts
	}
}

func dial(g *Gate, name string, n int, port func(netip.AddrPort) reply) []*dialler {
	all := make([]*dialler, n)
	for i := range all {
		all[i] = &dialler{port: port}
		g.Enter(&all[i].ticket, PortOf("", name, ""), all[i])
		synctest.Wait()
	}
	return all
}

func wantDialled(t *testing.T, outcome string, all []*dialler) {
	t.Helper()
	synctest.Wait()
	for i, d := range all {
		got := d.outcome()
		if d.connected.Load() {
			got = "connected"
		}
		if got != outcome {
			t.Fatalf("caller %d of %d is %q, want %q", i, len(all), got, outcome)
		}
	}
}

func TestPortThatFailsDelaysNoCallerOfAnother(t *testing.T) {
	t.Parallel()
	for name, does := range map[string]reply{"refuses": refuses, "drops": drops} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, twoDoors(), func(t *testing.T, g *Gate) {
				_, admin, _ := backendsOfTheTest()
				// They fill every place among the held, too.
				stuck := dial(g, "admin", 100, only(admin, does))
				for range 10 {
					wantDialled(t, "connected", dial(g, "web", 50, only(admin, does)))
					time.Sleep(redialPause * 7 / 2)
				}
				wantDialled(t, "held", stuck)
			})
		})
	}
}

func TestPortThatFailsDelaysNoWakeOfAnother(t *testing.T) {
	onFakeClock(t, view(stored.PhaseWaking, false), func(t *testing.T, g *Gate) {
		_, admin, _ := backendsOfTheTest()
		dial(g, "admin", slots+1, only(admin, drops))
		healthy := dial(g, "web", slots+1, only(admin, drops))
		g.Show(twoDoors())
		wantDialled(t, "connected", healthy)
	})
}

func TestCallerWhomAReadyPodRefusesIsRefusedInSeconds(t *testing.T) {
	onFakeClock(t, twoDoors(), func(t *testing.T, g *Gate) {
		_, admin, _ := backendsOfTheTest()
		early := dial(g, "admin", 50, only(admin, refuses))
		time.Sleep(2 * time.Second)
		late := dial(g, "admin", 50, only(admin, refuses))
		wantDialled(t, "held", early)
		time.Sleep(1500 * time.Millisecond)
		wantDialled(t, "Bad Gateway: refused", early)
		wantDialled(t, "held", late)
		time.Sleep(2 * time.Second)
		wantDialled(t, "Bad Gateway: refused", late)

		time.Sleep(redialPause)
		wantDialled(t, "connected", dial(g, "admin", 50, only(admin, accepts)))
	})
}

func TestCallerWhomOnePodRefusesGoesToAnotherAtOnce(t *testing.T) {
	web, _, otherPod := backendsOfTheTest()
	v := twoDoors()
	v.Backends[PortOf("", "web", "")] = []netip.AddrPort{web, otherPod}
	onFakeClock(t, v, func(t *testing.T, g *Gate) {
		for range 10 {
			wantDialled(t, "connected", dial(g, "web", 5, only(web, refuses)))
			time.Sleep(time.Second)
		}
		wantDialled(t, "connected", dial(g, "web", 5, only(otherPod, refuses)))
	})
}

func TestCallerOfAPodThatMayStillListenIsHeld(t *testing.T) {
	t.Parallel()
	web, _, _ := backendsOfTheTest()
	for name, test := range map[string]struct {
		change func(*View)
		does   reply
	}{
		"has no probe":        {func(v *View) { v.Unprobed = []netip.Addr{web.Addr()} }, refuses},
		"is not Ready yet":    {func(v *View) { v.Unconfirmed = []netip.Addr{web.Addr()} }, refuses},
		"is on a silent node": {func(*View) {}, drops},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, view(stored.PhaseWaking, false), func(t *testing.T, g *Gate) {
				listens := time.Now().Add(45 * time.Second)
				callers := dial(g, "web", 3, func(netip.AddrPort) reply {
					if time.Now().Before(listens) {
						return test.does
					}
					return accepts
				})
				v := twoDoors()
				test.change(v)
				g.Show(v)
				time.Sleep(50 * time.Second)
				wantDialled(t, "connected", callers)
			})
		})
	}
}

func TestPodWithoutAProbeHasStartedOnceItTakesAConnectionOrIsOld(t *testing.T) {
	t.Parallel()
	_, admin, _ := backendsOfTheTest()
	unprobed := twoDoors()
	unprobed.Unprobed = []netip.Addr{admin.Addr()}
	for name, test := range map[string]struct {
		first *View
		then  func(*Gate)
	}{
		"takes a connection":    {view(stored.PhaseWaking, false), func(g *Gate) { dial(g, "web", 1, only(admin, refuses)) }},
		"is old":                {view(stored.PhaseWaking, false), func(*Gate) { time.Sleep(time.Minute) }},
		"is older than the DLX": {&View{Gone: true}, func(*Gate) {}},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, test.first, func(t *testing.T, g *Gate) {
				g.Show(unprobed)
				test.then(g)
				callers := dial(g, "admin", 1, only(admin, refuses))
				time.Sleep(4 * time.Second)
				wantDialled(t, "Bad Gateway: refused", callers)
			})
		})
	}
}

func TestCallerOfAContainerThatHasExitedIsHeldForItsRestart(t *testing.T) {
	onFakeClock(t, twoDoors(), func(t *testing.T, g *Gate) {
		web, _, _ := backendsOfTheTest()
		var restarted atomic.Bool
		callers := dial(g, "web", 3, func(backend netip.AddrPort) reply {
			if restarted.Load() {
				return accepts
			}
			return only(web, refuses)(backend)
		})
		time.Sleep(2 * time.Second)
		g.Show(view(stored.PhaseDrowsy, false))
		time.Sleep(30 * time.Second)
		restarted.Store(true)
		g.Show(twoDoors())
		wantDialled(t, "connected", callers)
	})
}

func TestCallerOfAPortThatNoPodHasIsRefusedInSeconds(t *testing.T) {
	v := twoDoors()
	v.Closed = map[ServicePort]bool{PortOf("", "misspelt", ""): true}
	onFakeClock(t, v, func(t *testing.T, g *Gate) {
		callers := dial(g, "misspelt", 1, nil)
		if _, starting := g.Visit(PortOf("", "misspelt", ""), callers[0].String, netip.Addr{}); starting {
			t.Error("a browser is told to wait for it")
		}
		time.Sleep(4 * time.Second)
		wantDialled(t, "Bad Gateway: refused", callers)
	})
}
