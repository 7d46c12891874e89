package relay

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/torpor/torpor/dlx/internal/gate"
)

const (
	acceptPause = 10 * time.Millisecond
	// acceptLinger is how long a listener keeps its goroutine after a connection.
	acceptLinger = time.Second
)

// A Listener takes the connections of one port. While none comes, it waits in the lobby and has no goroutine.
type Listener struct {
	server *Server
	tcp    *net.TCPListener
	port   port
	// accepting is held by its goroutine.
	accepting sync.Mutex
	closing   sync.Once
}

// Listen takes connections at an address until Close. Listeners leave an eighth of the descriptors to connections.
func (s *Server) Listen(address netip.AddrPort, router Router) (*Listener, error) {
	if limit := s.descriptors.Limit(); s.listening.Load() >= limit-limit/8 || !s.descriptors.Take(0) {
		return nil, fmt.Errorf("the open-file limit leaves room for no more than %d ports: raise it in the node's container runtime",
			s.listening.Load())
	}
	s.listening.Add(1)
	config := net.ListenConfig{Control: limitQueues}
	config.SetMultipathTCP(false) // Its listeners do not pass on their options.
	tcp, err := config.Listen(context.Background(), "tcp", net.TCPAddrFromAddrPort(address).String())
	if err != nil {
		s.descriptors.Charge(&s.listening, -1, 1)
		return nil, err
	}
	l := &Listener{server: s, tcp: tcp.(*net.TCPListener), port: port{Router: router}}
	if err := s.lobby.enter(l); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// Addr returns where it listens.
func (l *Listener) Addr() net.Addr { return l.tcp.Addr() }

// Close returns once it takes no more connections. Those that it has taken go on.
func (l *Listener) Close() {
	l.closing.Do(func() {
		l.server.lobby.leave(l)
		_ = l.tcp.Close()
		l.accepting.Lock()
		defer l.accepting.Unlock()
		l.server.descriptors.Charge(&l.server.listening, -1, 1)
	})
}

// accept takes connections until they stop coming, and then goes back to the lobby.
func (l *Listener) accept() {
	l.accepting.Lock()
	defer l.accepting.Unlock()
	for {
		_ = l.tcp.SetDeadline(time.Now().Add(acceptLinger)) // The next call meets the same failure.
		client, err := l.tcp.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed), isTimeout(err) && l.server.lobby.reenter(l):
			return
		case err != nil:
			time.Sleep(acceptPause)
		default:
			l.take(client)
		}
	}
}

func (l *Listener) take(client *net.TCPConn) {
	s := l.server
	taken := charge{server: s, account: &l.port.unnamed, priority: 1}
	if l.port.Fixed != nil {
		taken.account = &l.port.Fixed().Gate.Account
	}
	if !taken.open() {
		s.Refusals.WithLabelValues(gate.Full).Inc()
		_ = client.Close()
		return
	}
	s.accepted.Add(1)
	c := newConn(s, &l.port, client, taken)
	s.track(c)
	go c.run(c.sniff)
}
