//go:build linux

package native

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// The test's own network namespace is the router: it has the control plane and the nodes, and a link to each pod.
const (
	// HostIP is where pods reach the control plane, and the test's own servers.
	HostIP                 = "198.18.0.1"
	hostIPv6               = "fd00:18::1"
	servicesV4, servicesV6 = "198.19.0.0/16", "fd00:19::/112"
	apiServiceIP           = "198.19.0.1"
	mostNodes              = 200
)

func nodeIP(serial uint32) netip.Addr { return offset("198.18.1.0", serial) }

func offset(base string, n uint32) netip.Addr {
	bytes := netip.MustParseAddr(base).As16()
	binary.BigEndian.PutUint32(bytes[12:], binary.BigEndian.Uint32(bytes[12:])+n)
	return netip.AddrFrom16(bytes).Unmap()
}

func alone(ip netip.Addr) *net.IPNet { return netlink.NewIPNet(ip.AsSlice()) }

// tune changes settings of the calling thread's network namespace. None of them reaches the machine's.
func tune(settings map[string]string) (err error) {
	for name, value := range settings {
		err = errors.Join(err, os.WriteFile("/proc/sys/net/"+name, []byte(value), 0o600))
	}
	return err
}

// noDAD lets a new link use IPv6 at once.
const noDAD = "ipv6/conf/default/accept_dad"

func setUpHostNetwork() error {
	if os.Getenv(dirVariable) == "" {
		return errors.New("this is the machine's own network: call Isolate first")
	}
	lo, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	err = errors.Join(netlink.LinkSetUp(lo), tune(map[string]string{
		"ipv4/ip_forward": "1", "ipv6/conf/all/forwarding": "1", noDAD: "0",
		// A pod's link gets no address on this side, since at each new one Chromium drops the requests that have no connection yet.
		"ipv6/conf/default/addr_gen_mode": "1",
		// A late packet would otherwise pass untranslated, and have its connection reset.
		"netfilter/nf_conntrack_tcp_be_liberal": "1",
	}))
	for host, services := range map[string]string{HostIP: servicesV4, hostIPv6: servicesV6} {
		ip := netip.MustParseAddr(host)
		_, all, _ := net.ParseCIDR(services) // It is a constant.
		// A connection to a Service that no rule takes ends here, and is refused.
		refuse := &netlink.Route{LinkIndex: lo.Attrs().Index, Dst: all, Src: ip.AsSlice(), Type: unix.RTN_LOCAL, Table: unix.RT_TABLE_LOCAL, Scope: netlink.SCOPE_HOST}
		err = errors.Join(err, addHostAddress(ip), netlink.RouteAdd(refuse))
	}
	return err
}

func addHostAddress(ip netip.Addr) error {
	lo, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	return netlink.AddrAdd(lo, &netlink.Addr{IPNet: alone(ip), Flags: unix.IFA_F_NODAD})
}

// A sandbox is a pod's network and host name.
type sandbox struct {
	// ips has the IPv4 address first.
	ips          []netip.Addr
	link         netlink.Link
	network, uts netns.NsHandle
}

// onOwnThread runs work on a thread that ends with it, so that work may change the thread's namespaces.
func onOwnThread(work func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		result <- work()
	}()
	return <-result
}

// Go keeps the main thread when a goroutine ends on it, and /proc/self shows that thread's namespaces.
func init() { runtime.LockOSThread() }

func newSandbox(serial uint32, hostname string) (*sandbox, error) {
	s := &sandbox{ips: []netip.Addr{offset("198.18.64.0", serial), offset("fd00:18:64::", serial)}}
	if err := onOwnThread(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNET | unix.CLONE_NEWUTS); err != nil {
			return err
		}
		if s.network, err = netns.Get(); err != nil {
			return err
		}
		s.uts, err = netns.GetFromPath("/proc/thread-self/ns/uts")
		return errors.Join(err, unix.Sethostname([]byte(hostname)), tune(map[string]string{noDAD: "0"}))
	}); err != nil {
		return nil, err
	}
	veth := netlink.NewVeth(netlink.LinkAttrs{Name: fmt.Sprint("pod", serial), Flags: net.FlagUp, TxQLen: -1, HardwareAddr: hostEnd})
	veth.PeerName, veth.PeerNamespace, veth.PeerHardwareAddr, s.link = "eth0", netlink.NsFd(s.network), podEnd, veth
	if err := netlink.LinkAdd(veth); err != nil {
		return nil, err
	}
	err := errors.Join(addNeighbour(veth, s.ips[1].AsSlice(), podEnd), s.inside(s.configure))
	for i, source := range []string{HostIP, hostIPv6} {
		err = errors.Join(err, netlink.RouteAdd(&netlink.Route{LinkIndex: veth.Index, Dst: alone(s.ips[i]), Src: net.ParseIP(source), Scope: netlink.SCOPE_LINK}))
	}
	return s, err
}

// These are the ends of each pod's link. Neither can discover the other over IPv6, as the host's has no address.
var hostEnd, podEnd = net.HardwareAddr{2, 0, 0, 0, 0, 1}, net.HardwareAddr{2, 0, 0, 0, 0, 2}

func addNeighbour(link netlink.Link, ip net.IP, end net.HardwareAddr) error {
	return netlink.NeighAdd(&netlink.Neigh{LinkIndex: link.Attrs().Index, State: netlink.NUD_PERMANENT, IP: ip, HardwareAddr: end})
}

func (s *sandbox) configure() error {
	eth, err := netlink.LinkByName("eth0")
	if err != nil {
		return err
	}
	err = errors.Join(netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}), netlink.LinkSetUp(eth))
	gatewayV6 := net.ParseIP("fe80::1")
	for i, gateway := range []net.IP{net.ParseIP(HostIP), gatewayV6} {
		err = errors.Join(err, netlink.AddrAdd(eth, &netlink.Addr{IPNet: alone(s.ips[i]), Flags: unix.IFA_F_NODAD}),
			netlink.RouteAdd(&netlink.Route{LinkIndex: eth.Attrs().Index, Gw: gateway, Flags: unix.RTNH_F_ONLINK}))
	}
	return errors.Join(err, addNeighbour(eth, gatewayV6, hostEnd))
}

func (s *sandbox) inside(work func() error) error {
	return onOwnThread(func() error {
		if err := errors.Join(netns.Set(s.network), unix.Setns(int(s.uts), unix.CLONE_NEWUTS)); err != nil {
			return err
		}
		return work()
	})
}

func (s *sandbox) start(cmd *exec.Cmd) error { return s.inside(cmd.Start) }

// unplug makes the pod silent: from now on nothing answers for it, not even with a reset.
func (s *sandbox) unplug() error {
	return s.inside(func() error { return netlink.LinkSetDown(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "eth0"}}) })
}

// traffic returns the bytes that the pod has received and sent.
func (s *sandbox) traffic() (received, sent uint64, err error) {
	link, err := netlink.LinkByIndex(s.link.Attrs().Index)
	if err != nil {
		return 0, 0, err
	}
	return link.Attrs().Statistics.TxBytes, link.Attrs().Statistics.RxBytes, nil
}

func (s *sandbox) close() error {
	return errors.Join(netlink.LinkDel(s.link), s.network.Close(), s.uts.Close())
}
