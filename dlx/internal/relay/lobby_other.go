//go:build !linux

package relay

// Without epoll, each listener keeps its goroutine.
type lobby struct{}

func newLobby() (*lobby, error) { return &lobby{}, nil }

func (*lobby) enter(l *Listener) error {
	go l.accept()
	return nil
}

func (*lobby) reenter(*Listener) bool { return false }

func (*lobby) leave(*Listener) {}

func (*lobby) close() {}
