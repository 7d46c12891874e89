package relay

import (
	"context"
	"errors"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/dlx/internal/http1"
	"github.com/torpor/torpor/internal/core/settings"
)

const (
	maxStreams = 1000
	// maxFrame is the least that HTTP/2 allows. Each connection keeps a buffer for its largest frame.
	maxFrame = 16 << 10
	// grpcServing is one uncompressed message of two bytes: a HealthCheckResponse whose status is SERVING.
	grpcServing = "\x00\x00\x00\x00\x02\x08\x01"
)

// http2Relay serves HTTP/2 without TLS. It answers the handshake itself, so a long wake does not time that out.
type http2Relay struct {
	server       *Server
	http         *http.Server
	wide, narrow window
	buffers      copyBuffers
	arrivals     chan net.Conn
	closed       chan struct{}
	closing      sync.Once
	serving      sync.WaitGroup
}

type lentKey struct{}

func newHTTP2Relay(s *Server) *http2Relay {
	var cleartext http.Protocols
	cleartext.SetUnencryptedHTTP2(true)
	h := &http2Relay{server: s, arrivals: make(chan net.Conn), closed: make(chan struct{})}
	h.wide, h.narrow = s.newWindow(wideWindow, &cleartext), s.newWindow(narrowWindow, &cleartext)
	h.http = &http.Server{
		Handler: h, Protocols: &cleartext,
		HTTP2: &http.HTTP2Config{MaxConcurrentStreams: maxStreams, MaxReadFrameSize: maxFrame,
			MaxReceiveBufferPerConnection: connectionWindow},
		MaxHeaderBytes: http1.MaxHead, ReadHeaderTimeout: s.limits.HeaderTimeout, IdleTimeout: IdleTimeout, ErrorLog: silent(),
		ConnContext: func(ctx context.Context, lent net.Conn) context.Context {
			return context.WithValue(ctx, lentKey{}, lent.(*lentConn))
		},
	}
	h.serving.Go(func() { _ = h.http.Serve(h) }) // It returns when it is shut down.
	return h
}

// silent keeps what callers do wrong out of the log.
func silent() *log.Logger { return log.New(io.Discard, "", 0) }

func (h *http2Relay) serve(c *conn) outcome {
	c.client.shrink()
	if !c.client.charge.keep(http2Cost) {
		h.server.Refusals.WithLabelValues(gate.Full).Inc()
		return over
	}
	lent := &lentConn{Conn: c.client.TCPConn, owner: c, unread: c.client.data, uploads: map[*stream]struct{}{}}
	c.lent.Store(lent)
	c.mu.Lock()
	c.countBacklog(c.client.charge.account)
	c.mu.Unlock()
	select {
	case h.arrivals <- lent:
		return parked
	case <-h.closed:
		return over
	}
}

// Accept, Addr and Close make the relay the listener of its own HTTP server.
func (h *http2Relay) Accept() (net.Conn, error) {
	select {
	case lent := <-h.arrivals:
		return lent, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *http2Relay) Addr() net.Addr { return &net.TCPAddr{} }

func (h *http2Relay) Close() error {
	h.closing.Do(func() { close(h.closed) })
	return nil
}

func (h *http2Relay) shutdown(ctx context.Context) {
	if h.http.Shutdown(ctx) != nil {
		_ = h.http.Close()
	}
	h.serving.Wait()
	h.wide.CloseIdleConnections()
	h.narrow.CloseIdleConnections()
}

// choose returns a stream's target, or else the DLX's own answer. What that takes is added to a charge.
func (h *http2Relay) choose(lent *lentConn, r *http.Request, taken *charge) (*Target, *answer) {
	p := lent.owner.port
	switch {
	case p.Fixed != nil:
		return p.Fixed(), nil
	case p.Models != nil:
		return h.chooseModel(lent, r, taken)
	}
	r.Header["Host"] = []string{r.Host}
	defer delete(r.Header, "Host")
	target := p.Choose(requestOf(r), r.Header.Get)
	if target == nil || h.server.turnsAway(target, lent.owner.ticket.From) {
		return nil, unnamed()
	}
	return target, nil
}

func (h *http2Relay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	lent := r.Context().Value(lentKey{}).(*lentConn)
	reply := func(own *answer) { lent.owner.port.phrase(own).writeHTTP2(w, r) }
	read := charge{server: h.server, account: &lent.owner.port.unnamed, priority: 1}
	defer read.keep(0)
	target, own := h.choose(lent, r, &read)
	if own != nil {
		reply(own)
		return
	}
	taken, cost := &target.Gate.Account.Bytes, streamCost+headSize(r.RequestURI, r.Header)
	if !h.server.memory.Charge(taken, cost, 1) {
		h.server.Refusals.WithLabelValues(gate.Full).Inc()
		reply(refused(gate.AtLimit()))
		return
	}
	defer h.server.memory.Charge(taken, -cost, 1)
	s := newStream(target, r, h.server, lent)
	defer s.end()
	if target.delivers(requestOf(r)) && !s.takeWhole() {
		reply(plain(http.StatusBadRequest))
		return
	}
	defer s.followCaller()()
	// With no FlushInterval, a response of unknown length is flushed as it comes, and gRPC's trailers-only stays one frame.
	proxy := httputil.ReverseProxy{
		Transport: s, BufferPool: &h.buffers, ErrorLog: silent(),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.RawQuery = "http", p.In.URL.RawQuery
			if prefix := http1.PathPrefix(target.Prefix); prefix != "" {
				p.Out.URL.RawPath = prefix + p.In.URL.EscapedPath()
				p.Out.URL.Path, _ = url.PathUnescape(p.Out.URL.RawPath) // Both parts are escaped.
			}
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				if values, ok := p.In.Header[name]; ok {
					p.Out.Header[name] = values
				}
			}
		},
		ModifyResponse: func(response *http.Response) error {
			if h.server.retires(target) {
				response.Header.Set("Connection", "close") // net/http sends GOAWAY for it.
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			own := plain(http.StatusBadGateway)
			errors.As(err, &own)
			reply(own)
		},
	}
	// net/http would add these where the pod has left them out.
	w.Header()["Date"], w.Header()["Content-Type"] = nil, nil
	proxy.ServeHTTP(w, r)
}

// headSize returns about how much memory a message's head takes, with the copy that is passed on.
func headSize(target string, header http.Header) int64 {
	const perField = 160
	size := 2 * len(target)
	for name, values := range header {
		for _, value := range values {
			size += len(name) + len(value) + perField
		}
	}
	return int64(size)
}

func isGRPC(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc")
}

func requestOf(r *http.Request) settings.Request {
	return settings.Request{Method: r.Method, Path: r.URL.EscapedPath(), Agent: r.UserAgent(), GRPC: isGRPC(r)}
}

// Error lets an answer take the place of a response.
func (a *answer) Error() string { return strings.TrimSpace(a.text) }

func (a *answer) writeHTTP2(w http.ResponseWriter, r *http.Request) {
	maps.Copy(w.Header(), a.header)
	if !isGRPC(r) {
		w.WriteHeader(a.status)
		_, _ = io.WriteString(w, a.text) //nolint:gosec // A caller's words are only ever in JSON, with nosniff.
		return
	}
	w.Header().Set("Content-Type", "application/grpc")
	if a.status == http.StatusOK && r.URL.Path == healthv1.Health_Check_FullMethodName {
		_, _ = io.WriteString(w, grpcServing) // The caller may have left.
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", strconv.Itoa(int(codes.OK)))
		return
	}
	w.Header().Set("Grpc-Status", strconv.Itoa(int(codes.Unavailable)))
	w.Header().Set("Grpc-Message", a.Error())
}
