package relay

import (
	"errors"

	"github.com/torpor/torpor/dlx/internal/gate"
)

// This file charges each socket, and the memory that it takes, to the app that it is for.

// What each takes beside the bytes that it has read: its state here and in the kernel, and its goroutines.
const (
	socketCost = 8 << 10
	http2Cost  = 64 << 10
	streamCost = 20 << 10
)

var errNoMemory = errors.New("the app's share of the memory is used up")

// A charge is what one socket has taken. It belongs to whoever reads from the socket.
type charge struct {
	server   *Server
	account  *gate.Account
	priority int64
	// bytes are beyond socketCost.
	bytes int64
}

// open takes a descriptor, and reports whether the account may have one.
func (c *charge) open() bool {
	if !c.server.descriptors.Charge(&c.account.Sockets, 1, c.priority) {
		return false
	}
	if !c.server.memory.Charge(&c.account.Bytes, socketCost+c.bytes, c.priority) {
		c.server.descriptors.Charge(&c.account.Sockets, -1, c.priority)
		return false
	}
	return true
}

func (c *charge) close() {
	c.server.descriptors.Charge(&c.account.Sockets, -1, c.priority)
	c.server.memory.Charge(&c.account.Bytes, -socketCost-c.bytes, c.priority)
}

// keep says how many bytes the socket keeps from now on, and reports whether it may. It always may keep fewer.
func (c *charge) keep(bytes int) bool { return c.keepWith(bytes, c.priority) }

func (c *charge) keepWith(bytes int, priority int64) bool {
	if more := int64(bytes) - c.bytes; more != 0 && !c.server.memory.Charge(&c.account.Bytes, more, priority) {
		return false
	}
	c.bytes = int64(bytes)
	return true
}

// moveTo charges all of it to another account, and reports whether that may have it.
func (c *charge) moveTo(account *gate.Account) bool {
	if account == c.account {
		return true
	}
	moved := *c
	if moved.account = account; !moved.open() {
		return false
	}
	c.close()
	*c = moved
	return true
}
