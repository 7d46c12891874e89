package gate

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/utils/lru"

	"github.com/torpor/torpor/internal/core/routing"
)

// This file keeps each caller of a sticky app on one pod. Every replica works out the same pod from the caller's
// address, and then remembers it, so that a pod that joins later takes nobody away.

const (
	mostBindings = 10000
	// longestAddress bounds what a header can make the gate remember.
	longestAddress = 64
)

// Identify notes for whom a proxy makes a request, given its headers. It must precede Enter and Again.
func (g *Gate) Identify(t *Ticket, header func(name string) string) {
	t.forwardedFor = ""
	if g.View().Affinity == routing.ByForwarded {
		first, _, _ := strings.Cut(header("X-Forwarded-For"), ",")
		first = strings.TrimSpace(first)
		// Azure's gateway adds the port, which is another for each connection.
		if withPort, err := netip.ParseAddrPort(first); err == nil {
			first = withPort.Addr().String()
		}
		t.forwardedFor = strings.Clone(first[:min(len(first), longestAddress)])
	}
}

// boundLane returns the lane to the pod that a ticket belongs with, or nil if any will do or none can.
func (g *Gate) boundLane(t *Ticket, port ServicePort) *lane {
	view := g.View()
	if view.Affinity == routing.NoAffinity {
		return nil
	}
	backends := slices.DeleteFunc(slices.Clone(view.Backends[port]), func(backend netip.AddrPort) bool { return !view.takes(t, backend) })
	if len(backends) == 0 {
		return nil
	}
	if g.bindings == nil {
		g.bindings = lru.New(mostBindings)
	}
	client := cmp.Or(t.forwardedFor, t.From.String())
	if pod, bound := g.bindings.Get(client); bound {
		if at := slices.IndexFunc(backends, func(backend netip.AddrPort) bool { return backend.Addr() == pod }); at >= 0 {
			return g.lane(backends[at])
		}
	}
	score := func(backend netip.AddrPort) []byte {
		sum := sha256.Sum256(backend.Addr().AppendTo([]byte(client + " ")))
		return sum[:]
	}
	best := slices.MaxFunc(backends, func(a, b netip.AddrPort) int { return bytes.Compare(score(a), score(b)) })
	g.bindings.Add(client, best.Addr())
	return g.lane(best)
}
