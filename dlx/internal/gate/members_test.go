package gate

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/torpor/torpor/internal/core/stored"
)

func TestMembersAreNeverHeld(t *testing.T) {
	port, starting := PortOf("", "", "db-1"), netip.MustParseAddrPort("10.0.0.2:2380")
	waking := func(running ...netip.AddrPort) *View {
		v := withWorker(view(stored.PhaseWaking, false))
		v.Headless = map[ServicePort]bool{port: true}
		v.Members, v.Running = v.Own, map[ServicePort][]netip.AddrPort{port: running}
		return v
	}
	onFakeClock(t, view(stored.PhaseWaking, false), func(t *testing.T, g *Gate) {
		dial := func(from netip.Addr) *caller {
			c := &caller{ticket: Ticket{From: from}}
			g.Enter(&c.ticket, port, c)
			return c
		}
		// It connects before the cluster shows its address.
		early, client := dial(workerIP()), dial(netip.MustParseAddr("10.0.0.50"))
		want(t, "held", early, client)
		g.Show(waking(starting))
		want(t, "let go", early, dial(workerIP()))
		if want(t, "held", client); *early.backend.Load() != starting {
			t.Error("the member is sent to ", early.backend.Load())
		}
		g.Show(waking())
		if got := dial(workerIP()).outcome(); !strings.HasSuffix(got, "refused") {
			t.Errorf("a member that dials a pod that is not there is %q", got)
		}
	})
}
