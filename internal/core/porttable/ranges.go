package porttable

import "slices"

// The main range of DLX ports. Like the others, it lies below the ports that Linux gives to outgoing connections.
const (
	FirstPort = 20000
	LastPort  = 29999
)

// A Range has its first and its last port.
type Range struct{ First, Last int32 }

// Has reports whether a port is in the range.
func (r Range) Has(port int32) bool { return r.First <= port && port <= r.Last }

// Ranges returns the main range, and then those that are used once that is full. The gaps are for the DLX's own ports,
// and for the proxies of Linkerd and Istio.
func Ranges() [4]Range {
	return [...]Range{{FirstPort, LastPort}, {15100, 19999}, {8100, 14999}, {4200, 7999}}
}

// Capacity returns how many ports an install has.
func Capacity() (ports int) {
	for _, r := range Ranges() {
		ports += int(r.Last - r.First + 1)
	}
	return ports
}

// InMain reports whether a port is in the main range.
func InMain(port int32) bool { return Ranges()[0].Has(port) }

// InRange reports whether a port is one that the table can give out.
func InRange(port int32) bool {
	all := Ranges()
	return slices.ContainsFunc(all[:], func(r Range) bool { return r.Has(port) })
}

// portsFrom returns each port of some ranges once. It starts at from if that is among them, and goes round.
func portsFrom(ranges []Range, from int32) []int32 {
	var ports []int32
	for _, r := range ranges {
		for port := r.First; port <= r.Last; port++ {
			ports = append(ports, port)
		}
	}
	at := max(slices.Index(ports, from), 0)
	return slices.Concat(ports[at:], ports[:at])
}
