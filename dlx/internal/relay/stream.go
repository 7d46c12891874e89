package relay

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"sync/atomic"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/dlx/internal/page"
)

// A stream is one HTTP/2 request on its way through the gate.
type stream struct {
	target   *Target
	request  *http.Request
	server   *Server
	conn     *lentConn
	pass     gate.Ticket
	verdicts chan verdict
	touchy   atomic.Bool
	// uploaded is how much of its body has been passed on.
	uploaded atomic.Int64
}

type verdict struct {
	backend netip.AddrPort
	refusal *gate.Refusal
}

func peerOf(request *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(request.RemoteAddr) // Without an address it is a stranger.
	return peer.Addr().Unmap()
}

func newStream(target *Target, request *http.Request, server *Server, conn *lentConn) *stream {
	conn.count(1, -int(headSize(request))) // The stream itself is charged for its head.
	return &stream{conn: conn, target: target, request: request, server: server, pass: gate.Ticket{From: peerOf(request)}, verdicts: make(chan verdict, 1)}
}

func (s *stream) Proceed(backend netip.AddrPort, refusal *gate.Refusal) {
	s.verdicts <- verdict{backend, refusal}
}

func (s *stream) Presence() gate.Presence {
	switch {
	case s.request.Context().Err() != nil:
		return gate.Left
	case s.request.ContentLength != 0 && s.conn.isOverdrawn():
		return gate.TooHeavy
	}
	return gate.Waiting
}

func (s *stream) String() string {
	return describe(s.request.Method, s.request.URL.EscapedPath(), s.request.UserAgent(), s.request.RemoteAddr)
}

// RoundTrip holds the request until a pod takes it. An error is an *answer if the DLX has one.
func (s *stream) RoundTrip(out *http.Request) (*http.Response, error) {
	g, port := s.target.Gate, s.target.Port
	if g.View().Settings.Ignores(requestOf(s.request)) {
		if backend, ok := g.Open(port); ok {
			g.NoteIgnored(wireSize(compressedHead, true))
			if response, err := s.send(out.Context(), out, backend); !isDialError(err) {
				return response, err
			}
		}
		return nil, standby(g.View())
	}
	if g.View().Settings.WaitingPage && page.Navigates(s.request.Method, s.request.Header.Get) {
		if waiting := s.server.waiting(s.target, s.request.Host, s.request.RequestURI, s); waiting != nil {
			return nil, waiting
		}
	}
	ctx, cut := context.WithCancel(out.Context())
	context.AfterFunc(s.request.Context(), cut)
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { s.pass.Connected() }})
	g.Identify(&s.pass, s.request.Header.Get)
	for g.Enter(&s.pass, port, s); ; {
		v := s.awaitVerdict(ctx)
		if v.refusal != nil {
			s.server.Refusals.WithLabelValues(v.refusal.Cause).Inc()
			return nil, refused(v.refusal)
		}
		response, err := s.send(ctx, out, v.backend)
		if isDialError(err) && ctx.Err() == nil {
			s.pass.Retry(isRefusal(err))
			continue
		}
		if err == nil && response.ContentLength < 0 && g.Stream(&s.pass, cut) {
			s.touchy.Store(true)
			response.Body = touching{response.Body, response.Body, s}
		}
		return response, err
	}
}

func (s *stream) awaitVerdict(ctx context.Context) verdict {
	select {
	case v := <-s.verdicts:
		return v
	case <-ctx.Done():
		s.pass.Withdraw()
		return <-s.verdicts
	}
}

func (s *stream) send(ctx context.Context, out *http.Request, backend netip.AddrPort) (*http.Response, error) {
	attempt, address := out.WithContext(ctx), *out.URL
	address.Host, attempt.URL = backend.String(), &address
	if out.Body != nil {
		// The transport closes the body after a failed dial, when it is still needed.
		attempt.Body = touching{uploading{out.Body, s}, io.NopCloser(nil), s}
	}
	return s.server.http2.transport.RoundTrip(attempt)
}

func isDialError(err error) bool {
	var failure *net.OpError
	return errors.As(err, &failure) && failure.Op == "dial"
}

// uploading takes what is read of a request's body out of its connection's count.
type uploading struct {
	from   io.Reader
	stream *stream
}

func (u uploading) Read(into []byte) (int, error) {
	n, err := u.from.Read(into)
	u.stream.uploaded.Add(int64(n))
	u.stream.conn.count(0, -n)
	return n, err
}

// end takes the stream out of its gate, and what is left of its body out of its connection's count.
func (s *stream) end() {
	s.pass.End()
	s.conn.count(-1, -int(min(max(s.request.ContentLength-s.uploaded.Load(), 0), connectionWindow)))
}

// touching counts what a body carries as use of a stream.
type touching struct {
	from io.Reader
	io.Closer
	stream *stream
}

func (t touching) Read(into []byte) (int, error) {
	n, err := t.from.Read(into)
	if n > 0 && t.stream.touchy.Load() {
		t.stream.target.Gate.Touch(&t.stream.pass)
	}
	return n, err
}
