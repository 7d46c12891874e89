package relay

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// read never blocks, so it spares the scheduler the work around a system call that might.
func read(fd uintptr, into []byte) (int, error) {
	for {
		n, _, errno := syscall.RawSyscall(syscall.SYS_READ, fd, uintptr(unsafe.Pointer(&into[0])), uintptr(len(into)))
		switch errno {
		case 0:
			return int(n), nil
		case syscall.EINTR:
		default:
			return 0, errno
		}
	}
}

// peer reports, without reading, whether the other side has finished sending and whether the connection is broken.
func (s *socket) peer() (finished, broken bool) {
	polled := []unix.PollFd{{Events: unix.POLLRDHUP}}
	err := s.raw.Control(func(fd uintptr) {
		polled[0].Fd = int32(fd)    //nolint:gosec // A descriptor.
		_, _ = unix.Poll(polled, 0) // A failure shows no event, and the next sweep asks again.
	})
	return polled[0].Revents&unix.POLLRDHUP != 0, err != nil || polled[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}
