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

// The values of a stream's scratch before and after its upload.
const noUpload, uploadEnded = -1, -2

// usualHead is the size of a response's head that streamCost has room for.
const usualHead = 4 << 10

// A stream is one HTTP/2 request on its way through the gate.
type stream struct {
	target   *Target
	request  *http.Request
	server   *Server
	conn     *lentConn
	pass     gate.Ticket
	verdicts chan verdict
	touchy   atomic.Bool
	// parcel is its whole body if it goes to the pod even if its caller leaves, and else nil.
	parcel []byte
	// uploaded is how much of its body has been passed on.
	uploaded atomic.Int64
	// ctx is that of the request to the pod, and cut ends it.
	ctx context.Context
	cut context.CancelCauseFunc
	// reserved is charged for its response, and scratch for the buffer through which its body passes.
	reserved int64
	scratch  atomic.Int64
}

type verdict struct {
	backend netip.AddrPort
	refusal *gate.Refusal
}

func newStream(target *Target, request *http.Request, server *Server, conn *lentConn) *stream {
	conn.count(1, -int(headSize(request.RequestURI, request.Header))) // The stream itself is charged for its head.
	s := &stream{conn: conn, target: target, request: request, server: server, verdicts: make(chan verdict, 1),
		pass: gate.Ticket{From: conn.owner.ticket.From, Agent: request.UserAgent()}}
	s.ctx, s.cut = context.WithCancelCause(context.WithValue(context.WithoutCancel(request.Context()), targetKey{}, target))
	s.scratch.Store(noUpload)
	return s
}

// charge takes more bytes for a stream that is under way, or returns them, and reports whether it could.
func (s *stream) charge(bytes int64) bool {
	return s.server.memory.Charge(&s.target.Gate.Account.Bytes, bytes, transferPriority)
}

func (s *stream) Proceed(backend netip.AddrPort, refusal *gate.Refusal) {
	s.verdicts <- verdict{backend, refusal}
}

func (s *stream) Presence() gate.Presence {
	switch {
	case s.parcel != nil:
	case s.request.Context().Err() != nil:
		return gate.Left
	case s.request.ContentLength != 0 && s.conn.isOverdrawn():
		return gate.TooHeavy
	}
	return gate.Waiting
}

func (s *stream) String() string {
	return describe(s.request.Method, s.request.URL.EscapedPath(), s.request.UserAgent(), s.pass.From)
}

// RoundTrip holds the request until a pod takes it. An error is an *answer if the DLX has one.
func (s *stream) RoundTrip(out *http.Request) (*http.Response, error) {
	g, port := s.target.Gate, s.target.Port
	// The trace passes on responses of 1xx.
	ctx := s.ctx
	if trace := httptrace.ContextClientTrace(out.Context()); trace != nil {
		ctx = httptrace.WithClientTrace(ctx, trace)
	}
	if g.View().Settings.Ignores(requestOf(s.request)) {
		s.conn.owner.port.checked(s.pass.From, s.request.UserAgent())
		if backend, ok := g.Open(port); ok {
			g.NoteIgnored(wireSize(compressedHead, true))
			response, err := s.send(ctx, out, backend)
			if !isDialError(err) {
				return response, err
			}
		}
		return nil, standby(g.View())
	}
	if g.View().Settings.WaitingPage && page.Navigates(s.request.Method, s.request.Header.Get) {
		if waiting := s.server.waiting(s.target, s.request.Host, s.request.RequestURI, s, s.pass.From); waiting != nil {
			return nil, waiting
		}
	}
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
		if s.parcel != nil && s.request.Context().Err() != nil && err == nil {
			g.NoteDelivered()
		}
		if err == nil && response.ContentLength < 0 && g.Stream(&s.pass, func() { s.cut(nil) }) {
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
		attempt.Body = touching{s.body(out.Body), io.NopCloser(nil), s}
	}
	through, fits := s.server.http2.reserve(&s.target.Gate.Account)
	if !fits {
		return nil, errNoShare()
	}
	s.reserved = through.size + copySize
	response, err := through.RoundTrip(attempt)
	if err == nil {
		if head := max(headSize("", response.Header)-usualHead, 0); s.charge(head) {
			s.reserved += head
			return response, nil
		}
		_ = response.Body.Close()
		err = errNoMemory
	}
	s.charge(-s.reserved)
	s.reserved = 0
	if errors.Is(err, errNoMemory) || errors.Is(context.Cause(ctx), errNoMemory) {
		s.server.Refusals.WithLabelValues(gate.Full).Inc()
		return nil, refused(gate.AtLimit())
	}
	return nil, err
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
	s := u.stream
	// The buffer is as large as the pod's largest frame, up to 512 KiB. streamCost has room for a usual one.
	if s.scratch.CompareAndSwap(noUpload, 0) {
		more := int64(max(len(into)-maxFrame, 0))
		if !s.charge(more) {
			return 0, errNoMemory
		}
		s.conn.noteUpload(s, true)
		if !s.scratch.CompareAndSwap(0, more) {
			s.charge(-more) // The stream has ended meanwhile.
			s.conn.noteUpload(s, false)
		}
	}
	n, err := u.from.Read(into)
	s.uploaded.Add(int64(n))
	s.conn.count(0, -n)
	if err != nil {
		s.endUpload()
	}
	return n, err
}

func (s *stream) endUpload() {
	taken := s.scratch.Swap(uploadEnded)
	if taken >= 0 {
		s.charge(-taken)
		s.conn.noteUpload(s, false)
	}
}

// end takes the stream out of its gate, and what is left of its body out of its connection's count.
func (s *stream) end() {
	s.pass.End()
	s.cut(nil)
	s.endUpload()
	s.charge(-s.reserved - int64(len(s.parcel)))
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
