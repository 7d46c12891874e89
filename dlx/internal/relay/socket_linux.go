package relay

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// receive and transmit never block, so they spare the scheduler the work around a system call that might. Unlike read and
// write, they also skip the kernel's checks for files.

func receive(fd uintptr, into []byte) (int, error) { return transfer(unix.SYS_RECVFROM, fd, into, 0) }

func transmit(fd uintptr, data []byte) (int, error) {
	return transfer(unix.SYS_SENDTO, fd, data, unix.MSG_NOSIGNAL)
}

func transfer(call, fd uintptr, bytes []byte, flags uintptr) (int, error) {
	for {
		n, _, errno := syscall.RawSyscall6(call, fd, uintptr(unsafe.Pointer(&bytes[0])), uintptr(len(bytes)), flags, 0, 0)
		switch errno {
		case 0:
			return int(n), nil
		case syscall.EINTR:
		default:
			return 0, errno
		}
	}
}

// poll returns the socket's events. One that is closed has hung up.
func (s *socket) poll() int16 {
	polled := []unix.PollFd{{Events: unix.POLLRDHUP | unix.POLLIN}}
	if s.raw.Control(func(fd uintptr) {
		polled[0].Fd = int32(fd)    //nolint:gosec // A descriptor.
		_, _ = unix.Poll(polled, 0) // A failure shows no event, and the next sweep asks again.
	}) != nil {
		return unix.POLLHUP
	}
	return polled[0].Revents
}

// peer reports, without reading, whether the other side has finished sending, whether the connection is broken, and how
// many bytes wait in the kernel.
func (s *socket) peer() (finished, broken bool, unread int) {
	events := s.poll()
	if events&unix.POLLIN != 0 {
		_ = s.raw.Control(func(fd uintptr) { unread, _ = unix.IoctlGetInt(int(fd), unix.SIOCINQ) }) // A closed one has no bytes.
	}
	return events&unix.POLLRDHUP != 0, events&(unix.POLLERR|unix.POLLHUP) != 0, unread
}

// failed reports whether the connection was reset or has timed out.
func (s *socket) failed() bool { return s.poll()&unix.POLLERR != 0 }

// limitQueues is the Control of every socket. One that is accepted has it from its listener.
func limitQueues(_, _ string, raw syscall.RawConn) error {
	return raw.Control(func(fd uintptr) {
		// What it queues is measured anyway.
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, mostUnsent)
		_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, wideQueue)
	})
}

// queued returns how many bytes wait in the kernel: to be read, and for the peer to take them.
func (s *socket) queued() (unread, unsent int64) {
	_ = s.raw.Control(func(fd uintptr) { // A closed one has none.
		in, _ := unix.IoctlGetInt(int(fd), unix.SIOCINQ)
		out, _ := unix.IoctlGetInt(int(fd), unix.SIOCOUTQ)
		unread, unsent = int64(in), int64(out)
	})
	return unread, unsent
}
