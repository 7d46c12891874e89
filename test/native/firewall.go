//go:build linux

package native

import (
	"maps"
	"net/netip"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A filter drops a pod's new connections in one direction, or lets some through in spite of that.
type filter struct {
	pod  netip.Addr
	drop bool
	// peer is the zero value for any.
	peer        netip.Addr
	first, last int32
}

// A firewall sees what passes from pod to pod, after a Service's address is translated. As on a node, the host's own
// traffic passes it by.
type firewall struct {
	conn    *nftables.Conn
	table   *nftables.Table
	inForce map[networkingv1.PolicyType]sets.Set[filter]
}

func newFirewall() (*firewall, error) {
	conn, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return nil, err
	}
	table := conn.AddTable(&nftables.Table{Name: "policies", Family: nftables.TableFamilyIPv4})
	return &firewall{conn, table, map[networkingv1.PolicyType]sets.Set[filter]{}}, conn.Flush()
}

// replace changes the filters of one direction in one step.
func (f *firewall) replace(side networkingv1.PolicyType, filters []filter) error {
	wanted := sets.New(filters...)
	if maps.Equal(wanted, f.inForce[side]) {
		return nil
	}
	f.inForce[side] = wanted
	chain := f.conn.AddChain(&nftables.Chain{
		Table: f.table, Name: string(side), Type: nftables.ChainTypeFilter, Hooknum: nftables.ChainHookForward, Priority: nftables.ChainPriorityFilter,
	})
	f.conn.FlushChain(chain)
	for one := range wanted {
		if rule := (&nftables.Rule{Table: f.table, Chain: chain, Exprs: one.steps(side)}); one.drop {
			f.conn.AddRule(rule)
		} else {
			f.conn.InsertRule(rule)
		}
	}
	return f.conn.Flush()
}

func (f filter) steps(side networkingv1.PolicyType) []expr.Any {
	const source, destination, port, flags, syn, ack = 12, 16, 2, 13, 0x02, 0x10
	load := func(base expr.PayloadBase, offset, length uint32) *expr.Payload {
		return &expr.Payload{Base: base, Offset: offset, Len: length, DestRegister: 1}
	}
	var own, other uint32 = source, destination
	if side == networkingv1.PolicyTypeIngress {
		own, other = other, own
	}
	steps := []expr.Any{
		load(expr.PayloadBaseNetworkHeader, own, 4), equals(f.pod.AsSlice()...), &expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1}, equals(unix.IPPROTO_TCP),
		load(expr.PayloadBaseTransportHeader, flags, 1), &expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 1, Mask: []byte{syn | ack}, Xor: []byte{0}}, equals(syn),
	}
	if f.drop {
		return append(steps, &expr.Verdict{Kind: expr.VerdictDrop})
	}
	if f.peer.IsValid() {
		steps = append(steps, load(expr.PayloadBaseNetworkHeader, other, 4), equals(f.peer.AsSlice()...))
	}
	number := func(port int32) []byte { return binaryutil.BigEndian.PutUint16(uint16(port)) } //nolint:gosec // The API server has checked it.
	return append(steps, load(expr.PayloadBaseTransportHeader, port, 2),
		&expr.Range{Op: expr.CmpOpEq, Register: 1, FromData: number(f.first), ToData: number(f.last)}, &expr.Verdict{Kind: expr.VerdictAccept})
}
