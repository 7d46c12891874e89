package relay

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/torpor/torpor/dlx/internal/http1"
	"github.com/torpor/torpor/internal/core/model"
)

// This file has the pod's side of HTTP/1.

// relayResponses reads from one connection to a pod for as long as it is of use. A pod that closes it between requests
// does not disturb the client, whose next request gets a new one.
func (c *conn) relayResponses(up *upstream) {
	// unasked means that the pod has sent something since its last response, such as a 408 before it closes.
	for unasked := false; ; {
		var err error
		if len(up.data) == 0 {
			err = up.fill(whole)
		}
		c.mu.Lock()
		mine, now, request := c.upstream == up, c.phase, c.exchange
		if mine && now == between && err != nil && unasked {
			c.cut()
		} else if mine && now == between && (err != nil || !c.mayTunnel()) {
			// On the shared port, such bytes would be taken for the answer of another app.
			c.dropUpstream()
		}
		mine = c.upstream == up
		c.mu.Unlock()
		switch unasked = now == between; {
		case !mine || now == ending:
			return
		case now == between:
			c.touch()
			if !c.passed(up.pass(len(up.data), &c.client)) {
				return
			}
		case now == tunnelling:
			c.pipeDown(up)
			return
		case err != nil && (request.reused || c.mayTunnel()):
			// The client sees what it would have seen from the pod itself, and knows whether it may try again.
			c.end(nil)
			return
		case err != nil:
			c.end(plain(http.StatusBadGateway))
			return
		case !c.relayResponse(up, request):
			return
		}
	}
}

// readResponseHead returns Incomplete for a head that is too large, or is cut short, or stalls.
func (c *conn) readResponseHead(up *upstream, head *http1.Head, bodiless bool) http1.Verdict {
	verdict := head.ReadResponse(up.data, bodiless)
	if verdict == http1.Incomplete && c.mayTunnel() {
		_ = up.SetReadDeadline(time.Now().Add(stall))
		defer up.SetReadDeadline(time.Time{}) //nolint:errcheck // The next read meets the same failure.
	}
	for verdict == http1.Incomplete && len(up.data) < http1.MaxHead && up.fill(whole) == nil {
		verdict = head.ReadResponse(up.data, bodiless)
	}
	return verdict
}

// relayResponse passes on one response, and reports whether more may follow.
func (c *conn) relayResponse(up *upstream, request exchange) bool {
	var head http1.Head
	switch verdict := c.readResponseHead(up, &head, request.bodiless); {
	case verdict != http1.Readable:
		return c.lostTrack(up, plain(http.StatusBadGateway))
	case head.Status == http.StatusSwitchingProtocols || request.connect && head.Status/100 == 2:
		return c.becomeTunnel(up)
	case head.Status < http.StatusOK:
		return c.passed(up.pass(len(head.Raw), &c.client))
	}

	var edited []byte
	if !head.Close && !request.last && c.server.retires(request.target) && c.retire() {
		edited = head.Closing()
	}
	readable, err := up.passHead(&head, edited, &c.client)
	if head.Body.Streams() {
		c.stream(up)
	}
	for err == nil && readable && !head.Body.Done() {
		if err := up.fill(whole); errors.Is(err, io.EOF) {
			c.end(nil) // Its end, or the client will see that it is cut short.
			return false
		} else if err != nil {
			return c.passed(err)
		}
		c.touch()
		if request.ignored {
			up.gate.NoteIgnored(packet)
		}
		var n int
		n, readable = head.Body.Scan(up.data)
		err = up.pass(n, &c.client)
	}
	switch last := head.Close || request.last; {
	case err != nil:
		return c.passed(err)
	case !readable:
		return c.lostTrack(up, nil)
	case edited != nil || last && !c.mayTunnel():
		c.end(nil)
		return false
	case last:
		c.awaitClose()
		return true
	}
	return c.finishExchange(up)
}

// retire reports whether the client may be told to reconnect, which it may not once it has sent more.
func (c *conn) retire() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.exchange.retired = c.phase == exchanging && !c.exchange.followed
	return c.exchange.retired
}

func (c *conn) passed(err error) bool {
	if err != nil {
		c.abort()
	}
	return err == nil
}

// lostTrack deals with a response whose end cannot be found.
func (c *conn) lostTrack(up *upstream, instead *answer) bool {
	if !c.mayTunnel() {
		c.end(instead)
		return false
	}
	return c.becomeTunnel(up)
}

// awaitClose follows a connection's last exchange. Whatever either side still sends is passed on.
func (c *conn) awaitClose() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase == exchanging {
		c.countOnlyBytes()
		c.oneWay.Store(true)
		c.phase, c.idleSince = tunnelling, time.Now()
		c.changed.Broadcast()
	}
}

func (c *conn) finishExchange(up *upstream) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase != exchanging {
		return true
	}
	c.countOnlyBytes()
	c.phase, c.idleSince = between, time.Now()
	c.changed.Broadcast()
	if len(up.data) > 0 && !c.mayTunnel() || len(up.data) == 0 && c.finished {
		c.dropUpstream()
	}
	return c.upstream != nil
}

// countOnlyBytes ends the exchange's ticket. From now on, the connection is use only when it carries something.
func (c *conn) countOnlyBytes() {
	c.ticket.End()
	if !c.exchange.ignored {
		c.touchy.Store(c.exchange.target.Gate)
	}
}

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
