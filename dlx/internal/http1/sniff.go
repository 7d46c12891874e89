package http1

import "bytes"

// A Protocol is what a connection's first bytes look like.
type Protocol int

const (
	// Unknown bytes could still become HTTP.
	Unknown Protocol = iota
	// HTTP1 starts with a request line, or with enough of one.
	HTTP1
	// HTTP2 starts with its preface.
	HTTP2
	// Other is anything else.
	Other
)

const (
	preface       = "PRI * HTTP/2.0\r\n"
	longestMethod = 20
)

// Sniff tells a connection's protocol from its first bytes.
func Sniff(data []byte) Protocol {
	if n := min(len(data), len(preface)); string(data[:n]) == preface[:n] {
		if n == len(preface) {
			return HTTP2
		}
		return Unknown
	}
	line, _, whole := cutLine(data)
	method, rest, spaced := bytes.Cut(line, []byte(" "))
	switch {
	case len(method) == 0 || len(method) > longestMethod || len(bytes.Trim(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_")) > 0:
		return Other
	case whole && isVersion(line[bytes.LastIndexByte(line, ' ')+1:]):
		return HTTP1
	case whole:
		return Other
	case spaced && bytes.HasPrefix(rest, []byte("/")):
		return HTTP1
	}
	return Unknown
}
