package gate

import (
	"fmt"
	"maps"
	"net/netip"
	"testing"

	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

func stickyView(affinity routing.Affinity, pods ...byte) *View {
	v := view(stored.PhaseDrowsy, false)
	v.Affinity, v.Backends = affinity, map[ServicePort][]netip.AddrPort{}
	for _, pod := range pods {
		v.Backends[ServicePort{}] = append(v.Backends[ServicePort{}], netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, 0, pod}), 80))
	}
	return v
}

// podsOf returns the pod that each of some clients gets. Behind a proxy, they come from any address and port.
func podsOf(t *testing.T, g *Gate, proxy byte) map[byte]netip.AddrPort {
	t.Helper()
	pods := map[byte]netip.AddrPort{}
	for client := range byte(30) {
		c := &caller{ticket: Ticket{From: netip.AddrFrom4([4]byte{10, 1, 0, client})}}
		if g.View().Affinity == routing.ByForwarded {
			c.ticket.From = netip.AddrFrom4([4]byte{10, 2, 0, proxy})
		}
		g.Identify(&c.ticket, func(string) string { return fmt.Sprintf("192.0.2.%d:%d, 10.3.0.%[2]d", client, proxy) })
		g.Enter(&c.ticket, ServicePort{}, c)
		want(t, "let go", c)
		pods[client] = *c.backend.Load()
		c.ticket.End()
		for _, backend := range g.View().Backends[ServicePort{}] {
			if g.Again(&c.ticket, ServicePort{}, backend) != (backend == pods[client]) {
				t.Errorf("client %d belongs with %s, and may reuse a connection to %s", client, pods[client], backend)
			}
			c.ticket.End()
		}
	}
	return pods
}

func TestEachCallerKeepsItsPodAtEveryReplica(t *testing.T) {
	onFakeClock(t, view(stored.PhaseDrowsy, false), func(t *testing.T, _ *Gate) {
		for _, affinity := range []routing.Affinity{routing.BySource, routing.ByForwarded} {
			one, other := New(stickyView(affinity, 1, 2, 3), NewBudget(1), func() {}), New(stickyView(affinity, 3, 1, 2), NewBudget(1), func() {})
			first, used := podsOf(t, one, 1), map[netip.AddrPort]bool{}
			for _, pod := range first {
				used[pod] = true
			}
			if len(used) != 3 || !maps.Equal(first, podsOf(t, other, 2)) {
				t.Errorf("the clients use %d pods, or others at another replica", len(used))
			}
			one.Show(stickyView(affinity, 2, 3, 4))
			for client, pod := range podsOf(t, one, 3) {
				if gone := first[client].Addr().As4()[3] == 1; (pod != first[client]) != gone {
					t.Errorf("client %d had %s, and has %s after one pod has replaced another", client, first[client], pod)
				}
			}
		}
	})
}
