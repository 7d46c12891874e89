// Package http1 finds where HTTP/1 messages begin and end in a stream of bytes, without copying or changing them.
// It is strict: where a client and a server might disagree about a boundary, the message is unreadable.
package http1

import (
	"bytes"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// MaxHead is the most that a message's first line and headers may take.
const MaxHead = 64 << 10

// A Verdict says whether bytes are what was asked for.
type Verdict int

const (
	// Incomplete means that only more bytes can tell.
	Incomplete Verdict = iota
	// Readable means that they are.
	Readable
	// Unreadable means that they are not, whatever follows.
	Unreadable
)

// A Head is a message's first line and headers. Its slices point into the bytes that it was read from.
type Head struct {
	// Raw ends with the empty line.
	Raw []byte
	// Method, Target and Agent are a request's, and Status a response's.
	Method, Target, Agent []byte
	Status                int
	// Close means that the connection ends after this exchange.
	Close bool
	Body  Body

	// fields is Raw after the first line, and targetAt is where Target starts in Raw.
	fields   []byte
	targetAt int
}

// Path returns the request's target without its query.
func (h *Head) Path() []byte {
	path, _, _ := bytes.Cut(h.Target, []byte("?"))
	return path
}

// Get returns the value of the first header with this name.
func (h *Head) Get(name string) []byte {
	for line, rest, _ := cutLine(h.fields); len(line) > 0; line, rest, _ = cutLine(rest) {
		if key, value, _ := bytes.Cut(line, []byte(":")); is(key, name) {
			return trim(value)
		}
	}
	return nil
}

// Ends reports whether data has an empty line, with which a head ends.
func Ends(data []byte) bool {
	return bytes.Contains(data, []byte("\n\r\n")) || bytes.Contains(data, []byte("\n\n"))
}

func cutLine(data []byte) (line, rest []byte, found bool) {
	end := bytes.IndexByte(data, '\n')
	if end < 0 {
		return data, nil, false
	}
	line, rest = data[:end], data[end+1:]
	if end > 0 && line[end-1] == '\r' {
		line = line[:end-1]
	}
	return line, rest, true
}

// ReadRequest reads the request at the start of data. Empty lines before it belong to its head.
func (h *Head) ReadRequest(data []byte) Verdict {
	start := bytes.TrimLeft(data, "\r\n")
	line, rest, found := cutLine(start)
	method, line, _ := bytes.Cut(line, []byte(" "))
	if !found && (len(start) == 0 || isToken(method)) {
		return Incomplete
	}
	target, version, _ := bytes.Cut(line, []byte(" "))
	if !found || !isToken(method) || len(target) == 0 || !isVersion(version) {
		return Unreadable
	}
	*h = Head{Method: method, Target: target, targetAt: len(data) - len(start) + len(method) + 1}
	return h.readFields(data, rest, version)
}

// ReadResponse reads the response at the start of data. bodiless says that it answers a HEAD request.
func (h *Head) ReadResponse(data []byte, bodiless bool) Verdict {
	line, rest, found := cutLine(data)
	if !found {
		if n := min(len(data), len("HTTP/1.")); string(data[:n]) != "HTTP/1."[:n] {
			return Unreadable
		}
		return Incomplete
	}
	version, line, _ := bytes.Cut(line, []byte(" "))
	code, _, _ := bytes.Cut(line, []byte(" "))
	status, ok := number(code)
	if !isVersion(version) || !ok || len(code) != 3 || status < http.StatusContinue {
		return Unreadable
	}
	*h = Head{Status: int(status), Body: Body{state: untilClose}} //nolint:gosec // Three digits.
	verdict := h.readFields(data, rest, version)
	if bodiless || h.Status < http.StatusOK || h.Status == http.StatusNoContent || h.Status == http.StatusNotModified {
		h.Body = Body{}
	}
	h.Close = h.Close || h.Body.state == untilClose
	return verdict
}

func (h *Head) readFields(data, fields, version []byte) Verdict {
	old := version[len(version)-1] == '0'
	framed, keepAlive := false, false
	for rest := fields; ; {
		line, more, found := cutLine(rest)
		if rest = more; !found {
			return Incomplete
		}
		if len(line) == 0 {
			h.Raw, h.fields = data[:len(data)-len(rest)], fields[:len(fields)-len(rest)]
			h.Close = h.Close || old && !keepAlive
			return Readable
		}
		name, value, found := bytes.Cut(line, []byte(":"))
		if !found || !isToken(name) {
			return Unreadable
		}
		switch {
		case is(name, "Content-Length"):
			length, ok := number(trim(value))
			if !ok || framed {
				return Unreadable
			}
			framed, h.Body = true, sized(length)
		case is(name, "Transfer-Encoding"):
			if framed || old || !is(trim(value), "chunked") {
				return Unreadable
			}
			framed, h.Body = true, Body{state: sizeStart}
		case is(name, "Connection"):
			for option := range bytes.SplitSeq(value, []byte(",")) {
				h.Close, keepAlive = h.Close || is(trim(option), "close"), keepAlive || is(trim(option), "keep-alive")
			}
		case h.Agent == nil && is(name, "User-Agent"):
			h.Agent = trim(value)
		}
	}
}

func is(text []byte, word string) bool {
	return len(text) == len(word) && bytes.EqualFold(text, []byte(word))
}

func trim(value []byte) []byte { return bytes.Trim(value, " \t") }

func isVersion(text []byte) bool { return string(text) == "HTTP/1.1" || string(text) == "HTTP/1.0" }

func isToken(text []byte) bool {
	for _, c := range text {
		if c <= ' ' || c >= 0x7f {
			return false
		}
	}
	return len(text) > 0
}

func number(digits []byte) (uint64, bool) {
	var n uint64
	for _, c := range digits {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	return n, len(digits) > 0 && len(digits) <= 18
}

// Closing returns the head with "Connection: close" in place of what it said about keeping the connection.
func (h *Head) Closing() []byte {
	edited := slices.Clone(h.Raw[:len(h.Raw)-len(h.fields)])
	for line := range bytes.Lines(h.fields) {
		if name, _, found := bytes.Cut(line, []byte(":")); found && !is(name, "Connection") && !is(name, "Keep-Alive") {
			edited = append(edited, line...)
		}
	}
	return append(edited, "Connection: close\r\n\r\n"...)
}

// Prefixed returns the request's head with a path in front of its own.
func (h *Head) Prefixed(path string) []byte {
	if h.Target[0] != '/' {
		return h.Raw
	}
	return slices.Concat(h.Raw[:h.targetAt], []byte(PathPrefix(path)), h.Raw[h.targetAt:])
}

// PathPrefix returns text as it goes in front of a path: escaped, so that it stays a path, and with no slash at its end.
func PathPrefix(text string) string {
	if text = strings.Trim(text, "/"); text == "" {
		return ""
	}
	if plain, err := url.PathUnescape(text); err == nil {
		text = plain
	}
	return (&url.URL{Path: "/" + text}).EscapedPath()
}
