package relay

import (
	"cmp"
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// A lobby waits for a connection at any number of listeners, with one goroutine. One for each would take more memory
// than all else that a sleeping app needs.
type lobby struct {
	epoll   *os.File
	running sync.WaitGroup

	mu sync.Mutex
	// listeners are by their descriptor. An event for an earlier one with the same number costs only a wait.
	listeners map[int32]*Listener
}

func newLobby() (*lobby, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err == nil {
		err = unix.SetNonblock(fd, true) // Go's own poller then waits for it.
	}
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	b := &lobby{epoll: os.NewFile(uintptr(fd), "epoll"), listeners: map[int32]*Listener{}}
	raw, _ := b.epoll.SyscallConn()                   // Fails only for a nil file.
	b.running.Go(func() { _ = raw.Read(b.dispatch) }) // It returns when the file is closed.
	return b, nil
}

// dispatch has each listener accept that has a connection. It never reports that it is done.
func (b *lobby) dispatch(epoll uintptr) bool {
	var events [64]unix.EpollEvent
	for {
		n, err := unix.EpollWait(int(epoll), events[:], 0)
		if n <= 0 && !errors.Is(err, unix.EINTR) {
			return false
		}
		b.mu.Lock()
		for _, event := range events[:max(n, 0)] {
			if l := b.listeners[event.Fd]; l != nil {
				go l.accept()
			}
		}
		b.mu.Unlock()
	}
}

func (b *lobby) enter(l *Listener) error { return b.change(l, unix.EPOLL_CTL_ADD) }

// reenter reports whether a listener that has had its event will get the next.
func (b *lobby) reenter(l *Listener) bool { return b.change(l, unix.EPOLL_CTL_MOD) == nil }

func (b *lobby) leave(l *Listener) { _ = b.change(l, unix.EPOLL_CTL_DEL) } // Its closing has the same effect.

func (b *lobby) change(l *Listener, operation int) (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var inner, call error
	own, _ := b.epoll.SyscallConn() // Both fail only for nil.
	its, _ := l.tcp.SyscallConn()
	err = own.Control(func(epoll uintptr) {
		inner = its.Control(func(fd uintptr) {
			event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: int32(fd)} //nolint:gosec // A descriptor.
			switch operation {
			case unix.EPOLL_CTL_ADD:
				b.listeners[event.Fd] = l
			case unix.EPOLL_CTL_DEL:
				delete(b.listeners, event.Fd)
			}
			call = os.NewSyscallError("epoll_ctl", unix.EpollCtl(int(epoll), operation, int(fd), &event))
		})
	})
	return cmp.Or(err, inner, call)
}

func (b *lobby) close() {
	_ = b.epoll.Close()
	b.running.Wait()
}
