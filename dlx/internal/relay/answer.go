package relay

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/dlx/internal/http1"
	"github.com/torpor/torpor/dlx/internal/page"
)

// lingerFor is how long a client may go on sending after its last answer. To close on unread data would reset the
// connection, and the answer could be lost.
const lingerFor = 5 * time.Second

// An answer is a response that the DLX gives by itself.
type answer struct {
	status int
	header http.Header
	text   string
}

func says(status int, text string) *answer {
	return &answer{status, http.Header{
		"Content-Type": {"text/plain; charset=utf-8"}, "Cache-Control": {"no-store"}, "X-Content-Type-Options": {"nosniff"},
	}, text + "\n"}
}

func plain(status int) *answer { return says(status, http.StatusText(status)) }

func unnamed() *answer {
	return says(http.StatusNotFound, "The request names no app that is served here")
}

func refused(refusal *gate.Refusal) *answer {
	a := says(refusal.Status, "The app is not available: "+refusal.Cause)
	a.header.Set("Retry-After", "5")
	a.header.Set("Torpor-Cause", refusal.Cause)
	return a
}

// standby answers an ignored request. Its text is a comment to Prometheus, which so finds the target up.
func standby(view *gate.View) *answer {
	status, phase := view.Standby()
	a := says(status, "# "+string(phase))
	a.header.Set("Torpor-Phase", string(phase))
	return a
}

// waiting wakes an app for a browser, and returns the page to show meanwhile. It returns nil if no start is to wait for.
func (s *Server) waiting(target *Target, host, path string, caller fmt.Stringer, from netip.Addr) *answer {
	progress, starting := target.Gate.Visit(target.Port, caller.String, from)
	if !starting {
		return nil
	}
	text, err := s.page.Render(host, path, progress)
	if err != nil {
		return nil //nolint:nilerr // The browser is held, like any other caller.
	}
	a := says(http.StatusServiceUnavailable, text)
	a.header.Set("Content-Type", "text/html; charset=utf-8")
	a.header.Set("Retry-After", strconv.Itoa(page.Refresh))
	if progress.Failure != "" {
		a.header.Set("Torpor-Cause", progress.Failure)
	}
	return a
}

func (a *answer) writeHTTP1(to io.Writer, bodiless bool) {
	var text strings.Builder
	fmt.Fprintf(&text, "HTTP/1.1 %d %s\r\n", a.status, http.StatusText(a.status))
	_ = a.header.Write(&text)
	fmt.Fprintf(&text, "Content-Length: %d\r\nConnection: close\r\n\r\n", len(a.text))
	if !bodiless {
		text.WriteString(a.text)
	}
	_, _ = io.WriteString(to, text.String()) // The connection ends either way.
}

func (c *conn) refuse(refusal *gate.Refusal) outcome {
	c.server.Refusals.WithLabelValues(refusal.Cause).Inc()
	if c.raw && len(c.client.data) == 0 && c.target.Protocol == Undeclared {
		// It was silent when it was held, and may have sent a request since.
		c.raw = !c.client.fillNow(little) || http1.Sniff(c.client.data) != http1.HTTP1
	}
	if c.raw {
		return c.abort()
	}
	return c.answerItself(refused(refusal))
}

// answerItself ends the connection from the client's reader, with a last answer unless that is nil.
func (c *conn) answerItself(last *answer) outcome {
	c.mu.Lock()
	c.exchange.bodiless = strings.HasPrefix(string(c.client.data[:min(len(c.client.data), 5)]), "HEAD ")
	c.mu.Unlock()
	c.end(last)
	return c.linger()
}

// end tells the client that it gets nothing more, after a last answer unless that is nil.
func (c *conn) end(last *answer) {
	_ = c.client.SetDeadline(time.Now().Add(lingerFor))
	c.mu.Lock()
	defer c.mu.Unlock()
	if last != nil && c.phase != ending {
		c.port.phrase(last).writeHTTP1(&c.client, c.exchange.bodiless)
	}
	c.ticket.End()
	c.phase = ending
	c.dropUpstream()
	_ = c.client.CloseWrite()
	c.changed.Broadcast()
}

func (c *conn) linger() outcome {
	for {
		c.client.data = nil
		if c.client.fill(whole) != nil {
			return over
		}
	}
}
