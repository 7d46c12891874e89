package relay

import (
	"errors"
	"io"
	"slices"
	"strings"
)

// longestWhole is the largest body that is read whole. GitHub sends webhooks of up to 25 MB, and OpenAI takes as much audio.
const longestWhole = 32 << 20

var (
	errTooLarge   = errors.New("the body is too large to be read whole")
	errUnreadable = errors.New("the body's chunks cannot be read")
)

// readWhole adds the rest of the request to the client's data, which also keeps what was read before an error.
func (c *conn) readWhole() (err error) {
	body, start := c.head.Body, len(c.head.Raw)
	size, readable := body.Scan(c.client.data[start:])
	if body.Done() {
		return nil
	}
	if strings.EqualFold(c.header("Expect"), "100-continue") {
		_, _ = io.WriteString(&c.client, "HTTP/1.1 100 Continue\r\n\r\n") // The read meets the same failure.
	}
	var pieces [][]byte
	taken := charge{server: c.server, account: c.client.charge.account, priority: 1}
	for err == nil && !body.Done() {
		switch {
		case !readable:
			err = errUnreadable
		case size > longestWhole+whole:
			err = errTooLarge
		case !taken.keep(start + size):
			err = errNoMemory
		default:
			pieces, c.client.data = append(pieces, slices.Clone(c.client.data)), nil
			lift := c.within(c.server.limits.HeaderTimeout)
			err = c.client.fill(whole)
			lift()
			_, readable = body.Scan(c.client.data)
			size += len(c.client.data)
		}
	}
	c.client.shrink()
	taken.keep(0)
	c.client.data = slices.Concat(append(pieces, c.client.data)...)
	c.head.ReadRequest(c.client.data)
	if !c.client.charge.keep(len(c.client.data)) {
		return errNoMemory
	}
	return err
}
