package relay

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/dlx/internal/http1"
	"github.com/torpor/torpor/dlx/internal/page"
	"github.com/torpor/torpor/internal/core/settings"
)

// This file has the client's side of HTTP/1. Requests go to the pod one at a time, so each passes the wake check.

// An exchange is what the reader of a response must know about its request.
type exchange struct {
	target *Target
	// bodiless is a HEAD request, and connect a CONNECT.
	bodiless, connect, last bool
	// reused means that the pod's connection has carried a request before.
	reused bool
	// followed means that the client has sent its next request already.
	followed bool
	// ignored means that the request is no use, and has no ticket.
	ignored bool
	// retired means that the client has been told to reconnect.
	retired bool
}

func (c *conn) begin(reused, ignored bool) {
	method := string(c.head.Method)
	c.touchy.Store(nil)
	c.phase, c.exchange = exchanging, exchange{
		target: c.target, bodiless: method == http.MethodHead, connect: method == http.MethodConnect, last: c.head.Close, reused: reused,
		followed: c.head.Body.Done() && len(c.client.data) > len(c.head.Raw), ignored: ignored,
	}
	if ignored {
		c.target.Gate.NoteIgnored(wireSize(len(c.head.Raw), reused))
	}
}

// nextRequest reads a request, and sends it on or hands it to the gate.
func (c *conn) nextRequest() outcome {
	if len(c.client.data) == 0 {
		if err := c.client.fill(little); err != nil {
			return c.clientEnded(err)
		}
	}
	if c.passEmptyLines() {
		return carryOn
	}
	switch now, up := c.awaitResponse(c.mayTunnel()); now {
	case ending:
		return c.linger()
	case tunnelling:
		return c.pipeUp(up)
	default:
	}
	verdict, err := c.readHead()
	switch {
	case verdict == http1.Readable:
		return c.admit()
	case errors.Is(err, errNoMemory):
		return c.refuse(gate.AtLimit())
	case c.mayTunnel() && (err == nil || isTimeout(err) || errors.Is(err, io.EOF) && c.forwards()):
		return c.tunnelRest()
	case isTimeout(err):
		return c.answerItself(plain(http.StatusRequestTimeout))
	case err != nil:
		return c.abort()
	case verdict == http1.Incomplete:
		return c.answerItself(plain(http.StatusRequestHeaderFieldsTooLarge))
	}
	return c.answerItself(plain(http.StatusBadRequest))
}

func (c *conn) forwards() bool { return c.target.Gate.View().Forwards(c.target.Port) }

// passEmptyLines passes on the line ends that some clients send after a body, and reports whether that was all the data.
func (c *conn) passEmptyLines() bool {
	if len(bytes.TrimLeft(c.client.data, "\r\n")) > 0 {
		return false
	}
	c.mu.Lock()
	up, now := c.upstream, c.phase
	c.mu.Unlock()
	if up == nil || now != between && now != exchanging {
		return false
	}
	_ = c.client.pass(len(c.client.data), &up.socket) // The pod's reader meets the same failure.
	return true
}

// awaitResponse returns once no exchange is open. A pod may need the client's next bytes in order to end its response,
// so an impatient wait turns the connection into a tunnel.
func (c *conn) awaitResponse(impatient bool) (phase, *upstream) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if impatient && c.phase == exchanging {
		defer time.AfterFunc(stall, c.tunnelMidway).Stop()
	}
	for c.phase == exchanging {
		c.exchange.followed = true
		c.changed.Wait()
	}
	c.idleSince = time.Time{}
	return c.phase, c.upstream
}

// readHead returns Incomplete without an error only for a head that is too large.
func (c *conn) readHead() (http1.Verdict, error) {
	verdict := c.head.ReadRequest(c.client.data)
	if verdict != http1.Incomplete {
		return verdict, nil
	}
	patience := c.server.limits.HeaderTimeout
	if c.mayTunnel() && c.forwards() {
		patience = min(patience, stall)
	}
	defer c.within(patience)()
	for verdict == http1.Incomplete && len(c.client.data) < http1.MaxHead {
		seen := max(len(c.client.data)-2, 0)
		if err := c.client.fill(little); err != nil {
			return verdict, err
		}
		// A head that trickles in is not parsed again for each piece.
		if seen < little || http1.Ends(c.client.data[seen:]) {
			verdict = c.head.ReadRequest(c.client.data)
		}
	}
	return verdict, nil
}

func (c *conn) header(name string) string { return string(c.head.Get(name)) }

func (c *conn) request() settings.Request {
	return settings.Request{Method: string(c.head.Method), Path: string(c.head.Path()), Agent: string(c.head.Agent)}
}

func (c *conn) admit() outcome {
	if c.port.Models != nil {
		return c.admitToModel()
	}
	if c.port.Fixed != nil {
		c.target = c.port.Fixed()
	} else if c.target = c.port.Choose(c.request(), c.header); c.target == nil || c.server.turnsAway(c.target, c.ticket.From) {
		return c.answerItself(unnamed())
	}
	return c.pass()
}

// pass sends on a request whose target is known, or hands it to the gate.
func (c *conn) pass() outcome {
	g, port := c.target.Gate, c.target.Port
	if !c.client.charge.moveTo(&g.Account) {
		return c.refuse(gate.AtLimit())
	}
	ignored := g.View().Settings.Ignores(c.request())
	if ignored {
		c.port.checked(c.ticket.From, string(c.head.Agent))
	}

	c.mu.Lock()
	g.Identify(&c.ticket, c.header)
	up := c.upstream
	if up != nil && up.gate == g && up.port == port &&
		(ignored && g.View().Admits(port, up.backend) || !ignored && g.Again(&c.ticket, port, up.backend)) {
		c.begin(true, ignored)
		c.mu.Unlock()
		return c.send(up)
	}
	c.dropUpstream()
	c.mu.Unlock()

	if !ignored && g.View().Settings.WaitingPage && page.Navigates(string(c.head.Method), c.header) {
		if waiting := c.server.waiting(c.target, c.header("Host"), string(c.head.Target), c, c.ticket.From); waiting != nil {
			return c.answerItself(waiting)
		}
	}
	if !ignored && c.target.delivers(c.request()) {
		return c.takeWhole()
	} else if !ignored {
		return c.enter(false)
	}
	if backend, ok := g.Open(port); ok {
		if up, err := c.dial(backend); err == nil {
			return c.sendFirst(up, true)
		}
	}
	return c.answerItself(standby(g.View()))
}

func (c *conn) sendFirst(up *upstream, ignored bool) outcome {
	if !c.attach(up, func() { c.begin(false, ignored) }, func() { c.relayResponses(up) }) {
		return over
	}
	return c.send(up)
}

// send passes on the request that has begun.
func (c *conn) send(up *upstream) outcome {
	var edited []byte
	if c.target.Prefix != "" {
		edited = c.head.Prefixed(c.target.Prefix)
	}
	readable, err := c.client.passHead(&c.head, edited, &up.socket)
	for body := &c.head.Body; err == nil && readable && !body.Done(); {
		if err := c.client.fill(whole); err != nil {
			return c.clientEnded(err)
		}
		var n int
		n, readable = body.Scan(c.client.data)
		err = c.client.pass(n, &up.socket)
		c.touch()
	}
	c.sent = time.Now()
	switch {
	case err != nil:
		// The pod may have answered before it hung up.
		c.awaitResponse(false)
		return c.answerItself(nil)
	case readable:
		return carryOn
	case !c.mayTunnel() || !c.becomeTunnel(up):
		return c.abort()
	}
	return c.pipeUp(up)
}

// clientEnded passes a half-close on to a pod that still has something to send.
func (c *conn) clientEnded(err error) outcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	if errors.Is(err, io.EOF) && c.upstream != nil && (c.phase == exchanging || c.phase == tunnelling) {
		// An HTTP client that only closes its sending side does so right after its request. Any other has gone.
		if c.phase == exchanging && time.Since(c.sent) > stall {
			c.countOnlyBytes()
		}
		c.finished = true
		_ = c.upstream.CloseWrite()
		c.changed.Broadcast()
	} else {
		c.cut()
	}
	return over
}
