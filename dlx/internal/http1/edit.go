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
