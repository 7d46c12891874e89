//go:build linux

package native

import (
	"net/netip"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// rules are the nftables rules that translate cluster IPs. Each address has a chain, which stays once it is made.
type rules struct {
	conn     *nftables.Conn
	services *nftables.Chain
	chains   map[netip.Addr]*nftables.Chain
}

func newRules() (*rules, error) {
	conn, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return nil, err
	}
	table := conn.AddTable(&nftables.Table{Name: "services", Family: nftables.TableFamilyINet})
	r := &rules{conn, conn.AddChain(&nftables.Chain{Table: table, Name: "services"}), map[netip.Addr]*nftables.Chain{}}
	for name, hook := range map[string]*nftables.ChainHook{"from-pods": nftables.ChainHookPrerouting, "from-host": nftables.ChainHookOutput} {
		r.add(conn.AddChain(&nftables.Chain{Table: table, Name: name, Type: nftables.ChainTypeNAT, Hooknum: hook, Priority: nftables.ChainPriorityNATDest}),
			&expr.Verdict{Kind: expr.VerdictJump, Chain: r.services.Name})
	}
	return r, conn.Flush()
}

func (r *rules) add(chain *nftables.Chain, steps ...expr.Any) {
	r.conn.AddRule(&nftables.Rule{Table: chain.Table, Chain: chain, Exprs: steps})
}

// replace changes a Service's rules in one step.
func (r *rules) replace(before, after map[netip.Addr]forwarding) error {
	for ip := range before {
		r.conn.FlushChain(r.chain(ip))
	}
	for ip, ports := range after {
		for port, endpoints := range ports {
			for i, endpoint := range endpoints {
				r.translate(r.chain(ip), port, endpoint, len(endpoints)-i)
			}
		}
	}
	return r.conn.Flush()
}

func family(ip netip.Addr) (protocol byte, destinationOffset uint32) {
	if ip.Is4() {
		return unix.NFPROTO_IPV4, 16
	}
	return unix.NFPROTO_IPV6, 24
}

func equals(value ...byte) *expr.Cmp { return &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: value} }

func (r *rules) chain(ip netip.Addr) *nftables.Chain {
	if r.chains[ip] == nil {
		r.chains[ip] = r.conn.AddChain(&nftables.Chain{Table: r.services.Table, Name: ip.String()})
		protocol, at := family(ip)
		r.add(r.services,
			&expr.Meta{Key: expr.MetaKeyNFPROTO, Register: 1}, equals(protocol),
			&expr.Payload{Base: expr.PayloadBaseNetworkHeader, Offset: at, Len: uint32(ip.BitLen() / 8), DestRegister: 1}, equals(ip.AsSlice()...), //nolint:gosec // 4 or 16.
			&expr.Verdict{Kind: expr.VerdictJump, Chain: ip.String()})
	}
	return r.chains[ip]
}

// translate sends one in so many of the connections to a port to an endpoint.
func (r *rules) translate(chain *nftables.Chain, port uint16, to netip.AddrPort, oneIn int) {
	protocol, _ := family(to.Addr())
	r.add(chain,
		&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1}, equals(unix.IPPROTO_TCP),
		&expr.Payload{Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2, DestRegister: 1}, equals(binaryutil.BigEndian.PutUint16(port)...),
		&expr.Numgen{Type: unix.NFT_NG_RANDOM, Modulus: uint32(oneIn), Register: 1}, equals(0, 0, 0, 0), //nolint:gosec // A count.
		&expr.Immediate{Register: 1, Data: to.Addr().AsSlice()},
		&expr.Immediate{Register: 2, Data: binaryutil.BigEndian.PutUint16(to.Port())},
		&expr.NAT{Type: expr.NATTypeDestNAT, Family: uint32(protocol), RegAddrMin: 1, RegProtoMin: 2, Specified: true})
}
