package dlx

import (
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/dlx/internal/relay"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/porttable"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// ports keeps a listener on the shared port, and on each port of the port table.
type ports struct {
	*replica
	// shared is where the shared port is. The others are on the same host.
	shared netip.AddrPort

	mu        sync.Mutex
	listeners map[int32]listener
	// ranges are the ports that it has, as a report lists them.
	ranges [][2]int32
	// failure is why it could last not bind a port.
	failure string
	done    bool
}

type listener struct {
	*relay.Listener
	// claim is nil for the shared port.
	claim *stored.PortClaim
}

func newPorts(r *replica) *ports {
	shared, _ := r.options.address() // Checked.
	return &ports{replica: r, shared: shared, listeners: map[int32]listener{}}
}

func (p *ports) listen(port uint16, claim *stored.PortClaim, router relay.Router) error {
	l, err := p.relay.Listen(netip.AddrPortFrom(p.shared.Addr(), port), router)
	if err == nil {
		p.listeners[int32(port)] = listener{l, claim}
	}
	return err
}

func (p *ports) openShared() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	choose := func(request settings.Request, header func(string) string) *relay.Target {
		return p.apps.names.choose(p.options, request, header)
	}
	err := p.listen(p.shared.Port(), nil, relay.Router{Choose: choose, Greet: p.apps.greet})
	return fault.Wrap(err, "listen on --listen-address")
}

// follow listens on the ports of claims and on no others, and reports whether it could bind them all.
func (p *ports) follow(claims map[int32]stored.PortClaim) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for port, l := range p.listeners {
		if l.claim != nil && *l.claim != claims[port] {
			l.Close()
			delete(p.listeners, port)
		}
	}
	var unbound []int32
	for port := range claims {
		if _, bound := p.listeners[port]; !bound && !p.done {
			unbound = append(unbound, port)
		}
	}
	// Where descriptors run out, every replica then lacks the same ports, and the main range comes first.
	slices.Sort(unbound)
	slices.Reverse(unbound)
	var failure string
	for _, port := range unbound {
		claim := new(claims[port])
		//nolint:gosec // A table has only ports of the DLX's ranges.
		err := p.listen(uint16(port), claim, p.routerFor(claim))
		if err != nil {
			failure = err.Error()
		}
	}
	if failure != "" && failure != p.failure {
		p.log.WarnWith("Cannot listen on an app's port, and will try again", "error", failure)
	}
	p.failure = failure
	p.publish()
	return failure == ""
}

func (p *ports) routerFor(claim *stored.PortClaim) relay.Router {
	if *claim == stored.ModelsClaim(claim.Workload) {
		return relay.Router{Models: catalogue{p.apps, claim.Workload}}
	}
	return relay.Router{Fixed: func() *relay.Target {
		return p.apps.serve(claim.Workload).target(gate.ServicePort{Digest: claim.Digest})
	}}
}

// publish has the report list the ports. That of the health address is among them, so that no app is given it.
func (p *ports) publish() {
	bound := slices.Collect(maps.Keys(p.listeners))
	if port := p.options.healthPort(); porttable.InRange(port) {
		bound = append(bound, port)
	}
	if ranges := stored.PortRanges(bound); !slices.Equal(ranges, p.ranges) {
		p.ranges = ranges
		p.report.urgent.Raise()
	}
}

func (p *ports) bound() [][2]int32 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ranges
}

// close closes all ports, or all but the shared one.
func (p *ports) close(shared bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done = true
	for _, l := range p.listeners {
		if shared || l.claim != nil {
			l.Close()
		}
	}
}
