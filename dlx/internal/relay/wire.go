package relay

import "github.com/torpor/torpor/internal/core/model"

// These say about how much a pod's counters show for what the DLX relays to it.
const (
	packet = model.Packet
	// compressedHead stands for the frames of a request of HTTP/2.
	compressedHead = 150
	// A request takes a packet, and its answer is acknowledged. A connection takes two more to open, and two to close.
	packetsPerRequest, packetsPerConnection = 2, 4
)

// wireSize returns what a pod receives for a request whose head has a size, and that has no body.
func wireSize(head int, reused bool) int {
	if reused {
		return head + packetsPerRequest*packet
	}
	return head + (packetsPerRequest+packetsPerConnection)*packet
}
