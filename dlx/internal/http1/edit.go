package http1

import (
	"bytes"
	"net/url"
	"slices"
	"strings"
)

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

// Prefixed returns the request's head with a path in front of its own. The path is escaped, so it stays a path.
func (h *Head) Prefixed(path string) []byte {
	if path = strings.Trim(path, "/"); path == "" || h.Target[0] != '/' {
		return h.Raw
	}
	if plain, err := url.PathUnescape(path); err == nil {
		path = plain
	}
	escaped := (&url.URL{Path: "/" + path}).EscapedPath()
	return slices.Concat(h.Raw[:h.targetAt], []byte(escaped), h.Raw[h.targetAt:])
}
