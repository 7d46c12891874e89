package relay

import (
	"time"

	"github.com/torpor/torpor/dlx/internal/gate"
)

// This file counts what waits in the kernel for a slow reader, on either side. The kernel counts that against the pod's
// limit. It grows by itself, so a sweep measures it.

const (
	// mostUnsent is how much a socket takes beyond what its peer has room for.
	mostUnsent = 64 << 10
	// A socket receives about twice wideQueue before it is read, where the kernel would let that grow to many megabytes.
	// One to a pod has crowdedQueue instead, past manySockets of its app.
	wideQueue, crowdedQueue, manySockets = 512 << 10, 48 << 10, 64
	// measureEach stretches the interval, so that measuring never takes more than a small share of a core.
	measureEvery, measureEach = 200 * time.Millisecond, 100 * time.Microsecond
)

// roomy reports whether memory may be spent on speed.
func (s *Server) roomy() bool { return s.memory.Taken() < s.memory.Limit()/4 }

// A backlog is what was last charged for a connection's queues in the kernel. The connection's lock guards it.
type backlog struct {
	// account is nil while the queues are not measured: the gate looks after a held caller's.
	account *gate.Account
	bytes   int64
}

// countBacklog has the connection's queues measured for an account from now on, or no longer for nil. It needs the lock.
func (c *conn) countBacklog(account *gate.Account) {
	if c.backlog.bytes > 0 {
		c.server.memory.Charge(&c.backlog.account.Bytes, -c.backlog.bytes, 1)
	}
	c.backlog = backlog{account: account}
}

// measure charges the connection's queues, and cuts it if they do not fit. New callers are refused well before that.
func (c *conn) measure() {
	if lent := c.lent.Load(); lent != nil {
		lent.shedUploads()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.backlog.account == nil {
		return
	}
	queued := max(c.queued()-socketCost, 0)
	if c.server.memory.Charge(&c.backlog.account.Bytes, queued-c.backlog.bytes, transferPriority) {
		c.backlog.bytes = queued
		return
	}
	c.server.Refusals.WithLabelValues(gate.Full).Inc()
	_ = c.client.SetLinger(0) // The kernel would keep the queue of a socket that is closed in order.
	if c.upstream != nil {
		_ = c.upstream.SetLinger(0)
	}
	c.cut()
	c.countBacklog(nil)
}

// queued returns the bytes in the queues of both sockets. It needs the lock.
func (c *conn) queued() int64 {
	unread, unsent := c.client.queued()
	if c.lent.Load() != nil {
		return unsent // net/http reads all at once, and that is counted.
	}
	if c.upstream != nil {
		fromPod, toPod := c.upstream.queued()
		unread, unsent = unread+fromPod, unsent+toPod
	}
	return unread + unsent
}
