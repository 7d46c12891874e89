package relay

import (
	"errors"
	"io"
	"time"

	"github.com/torpor/torpor/dlx/internal/http1"
)

// burst is how long a tunnel splices before it gives the kernel pipe back. Splicing saves copies, and takes two
// descriptors for each direction.
const burst = 100 * time.Millisecond

// tunnel joins a connection that is not HTTP to a pod.
func (c *conn) tunnel(up *upstream) outcome {
	silent := len(c.client.data) == 0 && c.target.Protocol == Undeclared
	begin := func() {
		c.phase = tunnelling
		if silent {
			c.phase = undecided
		}
		c.stream(up)
	}
	reader := func() {
		if silent {
			_ = up.fill(whole) // The next read meets the same end.
		}
		if c.becomeTunnel(up) {
			c.pipeDown(up)
		}
	}
	if !c.attach(up, begin, reader) {
		return over
	}
	if silent {
		// Browsers and proxies connect before they have a request.
		_ = c.client.fill(little) // The next read meets the same end.
		if protocol := http1.Sniff(c.client.data); (protocol == http1.HTTP1 || protocol == http1.HTTP2) && c.withdraw() {
			if protocol == http1.HTTP2 {
				return c.server.http2.serve(c)
			}
			return carryOn
		}
		c.becomeTunnel(up)
	}
	return c.pipeUp(up)
}

// withdraw undoes a tunnel that has carried nothing.
func (c *conn) withdraw() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase != undecided {
		return false
	}
	c.dropUpstream()
	c.ticket.End()
	c.touchy.Store(nil)
	c.phase = between
	return true
}

// becomeTunnel reports whether the connection now is a tunnel to up.
func (c *conn) becomeTunnel(up *upstream) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.upstream == up && (c.phase == exchanging || c.phase == undecided) {
		c.startTunnel(up)
	}
	return c.upstream == up && c.phase == tunnelling
}

// tunnelRest passes on what is not a request, and all that follows. The pod keeps its connection, if it may.
func (c *conn) tunnelRest() outcome {
	c.mu.Lock()
	up := c.upstream
	if up == nil || !up.gate.Again(&c.ticket, up.port, up.backend) {
		c.dropUpstream()
		c.mu.Unlock()
		return c.enter(true)
	}
	c.startTunnel(up)
	c.mu.Unlock()
	return c.pipeUp(up)
}

// tunnelMidway gives up waiting for the end of a response. What follows an ignored request must pass the wake check.
func (c *conn) tunnelMidway() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if up := c.upstream; up != nil && c.phase == exchanging && !c.exchange.retired &&
		(!c.exchange.ignored || up.gate.Again(&c.ticket, up.port, up.backend)) {
		c.startTunnel(up)
	}
}

// startTunnel needs the connection's lock.
func (c *conn) startTunnel(up *upstream) {
	c.phase = tunnelling
	c.stream(up)
	c.changed.Broadcast()
}

func (c *conn) stream(up *upstream) {
	if up.gate.Stream(&c.ticket, func() { go c.abort() }) {
		c.touchy.Store(up.gate)
	}
}

func (c *conn) touch() {
	if g := c.touchy.Load(); g != nil {
		g.Touch(&c.ticket)
	}
	if c.oneWay.Load() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.idleSince = time.Now()
	}
}

func (c *conn) pipeUp(up *upstream) outcome {
	return c.clientEnded(c.pipe(&c.client, &up.socket))
}

// pipeDown returns once both directions have ended, since the pod's connection is closed then.
func (c *conn) pipeDown(up *upstream) {
	err := c.pipe(&up.socket, &c.client)
	if c.oneWay.Load() && errors.Is(err, io.EOF) {
		c.end(nil) // The pod has closed, as it said that it would.
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !errors.Is(err, io.EOF) {
		c.cut()
	}
	_ = c.client.CloseWrite()
	// A client that never notices must not keep the app awake for good.
	c.idleSince = time.Now()
	c.oneWay.Store(true)
	for c.phase == tunnelling && !c.finished {
		c.changed.Wait()
	}
}

// pipe copies until from ends, and returns io.EOF if it did so in order. After a failed write it returns that too: the
// other direction reads from the same socket, and first passes on what the peer said before it hung up.
func (c *conn) pipe(from, to *socket) error {
	for {
		if n := len(from.data); n > 0 {
			c.touch()
			if from.pass(n, to) != nil {
				return io.EOF
			}
			if n >= whole/4 {
				if err := c.splice(from, to); err != nil {
					return err
				}
			}
		}
		if err := from.fill(whole); err != nil {
			return err
		}
	}
}

func (c *conn) splice(from, to *socket) error {
	select {
	case c.server.splices <- struct{}{}:
		defer func() { <-c.server.splices }()
	default:
		return nil
	}
	taken := &from.charge.account.Bytes
	if !c.server.roomy() || !c.server.memory.Charge(taken, pipeSize, 1) {
		return nil
	}
	defer c.server.memory.Charge(taken, -pipeSize, 1)
	from.shrink()
	_ = from.SetReadDeadline(time.Now().Add(burst))
	_, err := to.ReadFrom(from.TCPConn)
	_ = from.SetReadDeadline(time.Time{})
	if isTimeout(err) {
		return nil
	}
	return err
}
