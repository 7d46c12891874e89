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
	pass     gate.Ticket
	verdicts chan verdict
	touchy   atomic.Bool
}

type verdict struct {
	backend netip.AddrPort
	refusal *gate.Refusal
}

func peerOf(request *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(request.RemoteAddr) // Without an address it is a stranger.
	return peer.Addr().Unmap()
}

func newStream(target *Target, request *http.Request, server *Server) *stream {
	return &stream{target: target, request: request, server: server, pass: gate.Ticket{From: peerOf(request)}, verdicts: make(chan verdict, 1)}
}

func (s *stream) Proceed(backend netip.AddrPort, refusal *gate.Refusal) {
	s.verdicts <- verdict{backend, refusal}
}

func (s *stream) Presence() gate.Presence {
	if s.request.Context().Err() != nil {
		return gate.Left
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
		var v verdict
		select {
		case v = <-s.verdicts:
		case <-ctx.Done():
			s.pass.Withdraw()
			v = <-s.verdicts
		}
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

func (s *stream) send(ctx context.Context, out *http.Request, backend netip.AddrPort) (*http.Response, error) {
	attempt, address := out.WithContext(ctx), *out.URL
	address.Host, attempt.URL = backend.String(), &address
	if out.Body != nil {
		// The transport closes the body after a failed dial, when it is still needed.
		attempt.Body = touching{out.Body, io.NopCloser(nil), s}
	}
	return s.server.http2.transport.RoundTrip(attempt)
}

func isDialError(err error) bool {
	var failure *net.OpError
	return errors.As(err, &failure) && failure.Op == "dial"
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
