package dlx

import (
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/dlx/internal/relay"
	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/settings"
	"github.com/torpor/torpor/internal/stored"
)

// ports keeps a listener on the shared port, and on each port of the port table.
type ports struct {
	*replica
	accepting sync.WaitGroup

	mu        sync.Mutex
	listeners map[int32]listener
	done      bool
}

type listener struct {
	*net.TCPListener
	// claim is empty for the shared port.
	claim stored.PortClaim
}

func newPorts(r *replica) *ports { return &ports{replica: r, listeners: map[int32]listener{}} }

func (p *ports) listen(port uint16, claim stored.PortClaim, router relay.Router) error {
	shared, _ := p.options.address() // Checked.
	tcp, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(shared.Addr(), port)))
	if err != nil {
		return err
	}
	p.listeners[int32(port)] = listener{tcp, claim}
	p.accepting.Go(func() { p.relay.Serve(tcp, router) })
	p.report.urgent.Raise()
	return nil
}

func (p *ports) openShared() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	shared, _ := p.options.address() // Checked.
	err := p.listen(shared.Port(), stored.PortClaim{}, relay.Router{Choose: func(request settings.Request, header func(string) string) *relay.Target {
		return p.apps.names.choose(p.options, request, header)
	}})
	return fault.Wrap(err, "listen on --listen-address")
}

// follow listens on the ports of claims and on no others, and reports whether it could bind them all.
func (p *ports) follow(claims map[int32]stored.PortClaim) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for port, l := range p.listeners {
		if l.claim != claims[port] {
			_ = l.Close()
			delete(p.listeners, port)
			p.report.urgent.Raise()
		}
	}
	complete := true
	for port, claim := range claims {
		s := p.apps.serve(claim.Workload)
		if _, bound := p.listeners[port]; bound || p.done {
			continue
		}
		key := gate.ServicePort{Service: claim.Service, Port: claim.Port, Host: claim.Host}
		//nolint:gosec // A table has only ports of the DLX's range.
		if err := p.listen(uint16(port), claim, relay.Router{Fixed: func() *relay.Target { return s.target(key) }}); err != nil {
			p.log.WarnWith("Cannot listen on an app's port, and will try again", "port", port, "error", err.Error())
			complete = false
		}
	}
	return complete
}

func (p *ports) bound() []int32 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.listeners))
}

func (p *ports) close() {
	p.mu.Lock()
	p.done = true
	for _, l := range p.listeners {
		_ = l.Close()
	}
	p.mu.Unlock()
	p.accepting.Wait()
}
