package relay

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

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
	moved.account = account
	if !moved.open() {
		return false
	}
	c.close()
	*c = moved
	return true
}

// moveBytesTo is moveTo for a charge without a socket.
func (c *charge) moveBytesTo(account *gate.Account) bool {
	bytes := int(c.bytes)
	c.keep(0)
	c.account = account
	return c.keep(bytes)
}

// The rest of this file has the connections of HTTP/2 to pods. A pod may send a stream's whole window before its caller reads any, so
// that much is charged before the request is sent.

const (
	// A stream gets the wide window while memory is roomy.
	wideWindow, narrowWindow = 1 << 20, 16 << 10
	// copySize is that of the buffer through which a response passes.
	copySize = 16 << 10
	// longestResponseHead bounds what a pod can send before it can be charged.
	longestResponseHead = 256 << 10
)

// A window has the connections whose streams each let a pod send so many bytes ahead.
type window struct {
	*http.Transport
	size int64
}

type targetKey struct{}

func (s *Server) newWindow(size int, cleartext *http.Protocols) window {
	return window{size: int64(size), Transport: &http.Transport{
		Protocols: cleartext, DisableCompression: true, IdleConnTimeout: time.Minute, DialContext: s.dialHTTP2,
		MaxResponseHeaderBytes: longestResponseHead,
		HTTP2:                  &http.HTTP2Config{MaxReceiveBufferPerStream: size, MaxReadFrameSize: maxFrame},
	}}
}

// reserve charges a stream's window to an account, and reports whether there was room for one.
func (h *http2Relay) reserve(account *gate.Account) (window, bool) {
	memory := h.server.memory
	if h.server.roomy() && h.wide.size < memory.Limit()/16 && memory.Charge(&account.Bytes, h.wide.size+copySize, 1) {
		return h.wide, true
	}
	return h.narrow, memory.Charge(&account.Bytes, h.narrow.size+copySize, dialPriority)
}

// errNoShare is a dial's error, so that its caller is held until others have ended.
func errNoShare() error {
	return &net.OpError{Op: "dial", Err: errors.New("the app's share of the descriptors or the memory is used up")}
}

func (s *Server) dialHTTP2(ctx context.Context, _, address string) (net.Conn, error) {
	target := ctx.Value(targetKey{}).(*Target)
	taken := charge{server: s, account: &target.Gate.Account, priority: dialPriority, bytes: http2Cost + mostUnsent}
	if !taken.open() {
		return nil, errNoShare()
	}
	backend, _ := netip.ParseAddrPort(address) // It was one.
	dialled, err := target.dial(ctx, backend, 0)
	if err != nil {
		taken.close()
		return nil, err
	}
	return &chargedConn{dialled, sync.OnceFunc(taken.close)}, nil
}

type chargedConn struct {
	net.Conn
	release func()
}

func (c *chargedConn) Close() error {
	c.release()
	return c.Conn.Close()
}

// copyBuffers is an httputil.BufferPool.
type copyBuffers struct{ pool sync.Pool }

func (b *copyBuffers) Get() []byte {
	if kept, found := b.pool.Get().(*[copySize]byte); found {
		return kept[:]
	}
	return make([]byte, copySize)
}

func (b *copyBuffers) Put(used []byte) { b.pool.Put((*[copySize]byte)(used)) }
