package relay

import (
	"errors"
	"io"
	"net"
	"slices"
	"syscall"

	"github.com/torpor/torpor/dlx/internal/http1"
)

const (
	// whole and little are how much one read may take. A request that may be held is read a little at a time, so that
	// its body stays in the socket.
	whole  = http1.MaxHead
	little = 4 << 10
)

type buffer = [whole]byte

// A socket reads into a buffer that it borrows only while it has data, so a waiting connection costs no buffer.
type socket struct {
	*net.TCPConn
	// data has been read, and not yet passed on.
	data []byte

	raw    syscall.RawConn
	charge charge
	// buffer is a whole one from the pool, or a little one while the app has no memory to spare.
	buffer []byte
	// read is readOnce, bound once so that a read allocates nothing. limit and err are its argument and result.
	read  func(fd uintptr) bool
	limit int
	err   error
	// write is writeOnce, bound likewise. unsent is its argument and result.
	write  func(fd uintptr) bool
	unsent []byte
}

func (s *socket) init(tcp *net.TCPConn, opened charge) {
	s.TCPConn, s.charge, s.read, s.write = tcp, opened, s.readOnce, s.writeOnce
	s.raw, _ = tcp.SyscallConn() // Fails only for a nil connection.
}

// fill waits for more data, and adds at most limit bytes. data must not be full.
func (s *socket) fill(limit int) error {
	s.limit = limit
	err := s.raw.Read(s.read)
	if err != nil {
		return err
	}
	return s.err
}

// fillNow is fill without the wait and without the deadline. It reports whether there was more data.
func (s *socket) fillNow(limit int) (filled bool) {
	s.limit = limit
	_ = s.raw.Control(func(fd uintptr) { filled = s.read(fd) && s.err == nil }) // A closed socket has no data.
	return filled
}

func (s *socket) readOnce(fd uintptr) bool {
	if len(s.data) >= len(s.buffer) && !s.borrow() {
		s.err = errNoMemory
		return true
	}
	if len(s.data) == 0 || &s.data[0] != &s.buffer[0] {
		s.data = s.buffer[:copy(s.buffer[:], s.data)]
	}
	have := len(s.data)
	n, err := receive(fd, s.buffer[have:min(have+s.limit, len(s.buffer))])
	switch {
	case errors.Is(err, syscall.EAGAIN):
		if have <= little {
			s.shrink()
		}
		return false
	case err != nil:
		s.err = err
	case n == 0:
		s.err = io.EOF
	default:
		s.data, s.err = s.buffer[:have+n], nil
	}
	return true
}

// borrow gets a buffer that has room beside the data, and reports whether there was one.
func (s *socket) borrow() bool {
	switch {
	case s.charge.keep(whole):
		s.buffer = s.charge.server.buffers.Get().(*buffer)[:]
	case len(s.data) < little:
		s.buffer = make([]byte, little)
	default:
		return false
	}
	return true
}

// free gives back all that the socket has taken, once it is closed.
func (s *socket) free() {
	s.data = nil
	s.shrink()
	s.charge.close()
}

// shrink gives the buffer back, and keeps a copy of the data.
func (s *socket) shrink() {
	if s.buffer == nil {
		return
	}
	if len(s.data) == 0 {
		s.data = nil
	}
	s.data = slices.Clone(s.data)
	if len(s.buffer) == whole {
		s.charge.keep(len(s.data))
		s.charge.server.buffers.Put((*buffer)(s.buffer))
	}
	s.buffer = nil
}

// pass writes the first n bytes of data to another socket.
func (s *socket) pass(n int, to *socket) (err error) {
	s.unsent, s.data = s.data[:n], s.data[n:]
	if n > 0 {
		err = to.raw.Write(s.write)
	}
	if err == nil && len(s.unsent) > 0 {
		_, err = to.Write(s.unsent) // It waits for room, or meets the failure.
	}
	s.unsent = nil
	return err
}

func (s *socket) writeOnce(fd uintptr) bool {
	if n, err := transmit(fd, s.unsent); err == nil {
		s.unsent = s.unsent[n:]
	}
	return true
}

// passHead passes on a message's head, which may have been edited, with as much of its body as is there. It reports
// whether that much was readable.
func (s *socket) passHead(head *http1.Head, edited []byte, to *socket) (bool, error) {
	start := len(head.Raw)
	n, readable := head.Body.Scan(s.data[start:])
	if edited == nil {
		return readable, s.pass(start+n, to)
	}
	_, err := to.Write(slices.Concat(edited, s.data[start:start+n]))
	s.data = s.data[start+n:]
	return readable, err
}
