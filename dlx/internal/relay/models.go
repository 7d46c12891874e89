package relay

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"slices"
	"strings"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/dlx/internal/openai"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/settings"
)

// This file leads the requests of OpenAI's API to their models. Each is read whole, since it may name its model last.

// mostNamed is how many models the answer to an unknown one names.
const mostNamed = 100

// Models are those behind one port.
type Models interface {
	// Target returns nil for a name that no app has.
	Target(name string) *Target
	// List returns those that a caller may use, by name. It may take a while.
	List(caller netip.Addr) []openai.Model
}

// A modelRequest is one of either version of HTTP.
type modelRequest struct {
	from netip.Addr
	// path and query are escaped.
	method, path, query string
	header              func(name string) string
	body                []byte
}

// chooseModel returns a request's target, or else the DLX's own answer.
func (s *Server) chooseModel(models Models, r modelRequest) (*Target, *answer) {
	reads := r.method == http.MethodGet || r.method == http.MethodHead
	if name, asks := openai.AsksForModels(r.path); asks && reads {
		return nil, listModels(models.List(r.from), name)
	}
	name := openai.ModelOf(r.header("Content-Type"), r.query, r.body)
	switch {
	case name != "":
	case reads && slices.Contains([]string{"/", "/health", "/healthz"}, r.path):
		return nil, inJSON(http.StatusOK, `{"status":"ok"}`) // A load balancer asks whether the Service works.
	case r.header("Content-Encoding") != "":
		return nil, failure(http.StatusUnsupportedMediaType, "", "The model cannot be read from a compressed body: send it uncompressed")
	default:
		return nil, failure(http.StatusBadRequest, "missing_model",
			`The request names no model: give "model" in its JSON, its form or its query. `+naming(models.List(r.from)))
	}
	switch target := models.Target(name); {
	case target == nil:
		return nil, unknownModel(models.List(r.from), name)
	case s.turnsAway(target, r.from):
		return nil, failure(http.StatusForbidden, gate.Denied, "A NetworkPolicy keeps this caller from the model")
	case target.Gate.View().Settings.LightSleep.Reserves(r.path):
		return nil, failure(http.StatusForbidden, gate.Denied, "Only Torpor may pause or resume the model")
	default:
		return target, nil
	}
}

// listModels answers with all, or with the one that has a name.
func listModels(all []openai.Model, name string) *answer {
	if name == "" {
		return inJSON(http.StatusOK, openai.List(all))
	}
	if at := slices.IndexFunc(all, func(m openai.Model) bool { return m.ID == name }); at >= 0 {
		return inJSON(http.StatusOK, all[at].String())
	}
	return unknownModel(all, name)
}

func unknownModel(all []openai.Model, name string) *answer {
	return failure(http.StatusNotFound, "model_not_found",
		fmt.Sprintf("The model %q does not exist. %s", fault.Cut(name, settings.LongestModel), naming(all)))
}

func naming(all []openai.Model) string {
	var names []string
	for _, m := range all[:min(len(all), mostNamed)] {
		names = append(names, m.ID)
	}
	switch {
	case len(all) == 0:
		return "No app that this caller may reach has " + settings.ModelKey
	case len(all) > mostNamed:
		names = append(names, "and more at /v1/models")
	}
	return "These do: " + strings.Join(names, ", ")
}

func tooLarge() *answer {
	return failure(http.StatusRequestEntityTooLarge, "request_too_large",
		fmt.Sprintf("The body is over %d MiB: send less", longestWhole>>20))
}

func inJSON(status int, text string) *answer {
	a := says(status, text)
	a.header.Set("Content-Type", "application/json")
	return a
}

func failure(status int, code, message string) *answer {
	return inJSON(status, openai.Error(status, code, message))
}

// phrase returns an answer as the port's callers expect it.
func (p *port) phrase(a *answer) *answer {
	if p.Models == nil || a.status < http.StatusBadRequest || !strings.HasPrefix(a.header.Get("Content-Type"), "text/plain") {
		return a
	}
	a.text = openai.Error(a.status, a.header.Get("Torpor-Cause"), a.Error())
	a.header.Set("Content-Type", "application/json")
	return a
}

// admitToModel is admit for a port with Models.
func (c *conn) admitToModel() outcome {
	if !c.client.charge.moveTo(&c.port.unnamed) {
		return c.refuse(gate.AtLimit())
	}
	if c.head.Body.Left() > longestWhole {
		return c.answerItself(tooLarge())
	}
	switch err := c.readWhole(); {
	case errors.Is(err, errNoMemory):
		return c.refuse(gate.AtLimit())
	case errors.Is(err, errTooLarge):
		return c.answerItself(tooLarge())
	case errors.Is(err, errUnreadable):
		return c.answerItself(plain(http.StatusBadRequest))
	case isTimeout(err):
		return c.answerItself(plain(http.StatusRequestTimeout))
	case err != nil:
		return c.abort()
	}
	body, fits := c.body()
	if !fits {
		return c.refuse(gate.AtLimit())
	}
	path, query, _ := strings.Cut(string(c.head.Target), "?")
	target, own := c.server.chooseModel(c.port.Models, modelRequest{c.ticket.From, string(c.head.Method), path, query, c.header, body})
	if own != nil {
		return c.answerItself(own)
	}
	c.target = target
	return c.pass()
}

// body returns that of a request which is whole, without the framing of its chunks, and whether there was memory for that.
func (c *conn) body() (body []byte, fits bool) {
	scanner := c.head.Body
	raw := c.client.data[len(c.head.Raw):]
	length, _ := scanner.Scan(raw)
	if !c.head.Body.Streams() {
		return raw[:length], true
	}
	taken := charge{server: c.server, account: c.client.charge.account, priority: 1}
	defer taken.keep(0)
	if !taken.keep(length) {
		return nil, false
	}
	body = make([]byte, length)
	n, _ := io.ReadFull(httputil.NewChunkedReader(bytes.NewReader(raw)), body) // It ends early, by the size of the framing.
	return body[:n], true
}

// chooseModel reads a stream's body, and leaves a copy in its place. The charge is for that.
func (h *http2Relay) chooseModel(lent *lentConn, r *http.Request, taken *charge) (*Target, *answer) {
	if r.ContentLength > longestWhole {
		return nil, tooLarge()
	}
	var body bytes.Buffer
	for err := error(nil); !errors.Is(err, io.EOF); {
		if body.Grow(whole); !taken.keep(body.Cap()) {
			h.server.Refusals.WithLabelValues(gate.Full).Inc()
			return nil, refused(gate.AtLimit())
		}
		_, err = io.CopyN(&body, r.Body, whole-bytes.MinRead)
		if body.Len() > longestWhole {
			return nil, tooLarge()
		} else if err != nil && !errors.Is(err, io.EOF) {
			return nil, plain(http.StatusBadRequest)
		}
	}
	r.Body = io.NopCloser(&body)
	asked := modelRequest{lent.owner.ticket.From, r.Method, r.URL.EscapedPath(), r.URL.RawQuery, r.Header.Get, body.Bytes()}
	target, own := h.server.chooseModel(lent.owner.port.Models, asked)
	if own == nil && !taken.moveBytesTo(&target.Gate.Account) {
		return nil, refused(gate.AtLimit())
	}
	return target, own
}
