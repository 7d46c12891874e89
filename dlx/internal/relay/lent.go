package relay

import (
	"net"
	"sync"
)

// connectionWindow is how many bytes of bodies a client of HTTP/2 may send before any is read.
const connectionWindow = 1 << 20

// A lentConn is a connection that net/http serves, starting with the bytes that were read from it already.
type lentConn struct {
	net.Conn
	owner  *conn
	unread []byte

	// mu guards the rest, and the owner's charge.
	mu     sync.Mutex
	closed bool
	// streams are those that are open. buffered is about how much net/http has read for them and not passed on.
	streams, buffered int
	// overdrawn means that the app has no memory for that.
	overdrawn bool
	// uploads are the streams that pass a body on to a pod.
	uploads map[*stream]struct{}
}

func (l *lentConn) Read(into []byte) (n int, err error) {
	if len(l.unread) > 0 {
		n = copy(into, l.unread)
		l.unread = l.unread[n:]
		return n, nil
	}
	n, err = l.Conn.Read(into)
	l.count(0, n)
	return n, err
}

// count adds to the streams, and to the bytes that are buffered.
func (l *lentConn) count(streams, bytes int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.streams, l.buffered = l.streams+streams, min(max(l.buffered+bytes, 0), connectionWindow)
	if streams < 0 && l.streams == 0 {
		l.buffered = 0
	}
	l.overdrawn = !l.closed && !l.owner.client.charge.keep(http2Cost+l.buffered)
}

func (l *lentConn) isOverdrawn() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.overdrawn
}

// noteUpload says whether a stream passes its body on. The gate refuses one that is still held.
func (l *lentConn) noteUpload(s *stream, uploading bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.uploads, s)
	if uploading {
		l.uploads[s] = struct{}{}
	}
}

// shedUploads cuts them if their pods leave more unread than the app has memory for.
func (l *lentConn) shedUploads() {
	l.mu.Lock()
	defer l.mu.Unlock()
	taken := &l.owner.client.charge
	if l.closed || !l.overdrawn || len(l.uploads) == 0 || taken.keepWith(http2Cost+l.buffered, transferPriority) {
		return
	}
	for s := range l.uploads {
		s.cut(errNoMemory)
	}
}

func (l *lentConn) Close() error {
	l.mu.Lock()
	first := !l.closed
	l.closed = true
	l.mu.Unlock()
	if first {
		l.owner.leave()
	}
	return nil
}
