package relay

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/internal/core/settings"
)

// This file delivers the requests of torpor/deliver-paths. One that has to wait is first read whole, and from then on it goes
// to the pod whatever its caller does. The pod does not hear that the caller has left, since many servers would then drop it.

// delivers reports whether a request is one of those, and has to wait.
func (t *Target) delivers(request settings.Request) bool {
	view := t.Gate.View()
	return view.Settings.Delivers(request) && !view.Forwards(t.Port)
}

// takeWhole adds the rest of the request to the client's data, and holds it.
func (c *conn) takeWhole() outcome {
	c.target.Gate.RequestWake(c.String(), c.ticket.From)
	err := c.readWhole()
	switch {
	case errors.Is(err, errNoMemory):
		return c.refuse(gate.AtLimit())
	case err != nil && !isTimeout(err) && !errors.Is(err, errTooLarge) && !errors.Is(err, errUnreadable):
		return c.abort()
	}
	c.delivering = err == nil
	return c.enter(false)
}

// deliver sends a request that is whole, and waits for its response before it looks at the client again.
func (c *conn) deliver(up *upstream) outcome {
	g := c.target.Gate
	if finished, broken, _ := c.client.peer(); finished || broken {
		g.NoteDelivered()
	}
	c.mu.Lock()
	c.delivering, c.spared = false, time.Now().Add(g.View().Settings.HoldTimeout)
	c.mu.Unlock()
	next := c.sendFirst(up, false)
	if next == carryOn {
		c.awaitResponse(false)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.spared = time.Time{}
	return next
}

// takeWhole reads the body of a stream whose length is known. It reports whether that is whole, or was not begun.
func (s *stream) takeWhole() bool {
	size := s.request.ContentLength
	if size < 0 || size > longestWhole || !s.server.memory.Charge(&s.target.Gate.Account.Bytes, size, 1) {
		return true
	}
	s.target.Gate.RequestWake(s.String(), s.pass.From)
	s.parcel = make([]byte, size)
	from := uploading{s.request.Body, s}
	for piece := range slices.Chunk(s.parcel, maxFrame) {
		if _, err := io.ReadFull(from, piece); err != nil {
			return false
		}
	}
	s.endUpload()
	return true
}

// followCaller ends a stream when its caller leaves, or a hold timeout later if it is delivered.
func (s *stream) followCaller() (stop func() bool) {
	return context.AfterFunc(s.request.Context(), func() {
		if s.parcel != nil {
			select {
			case <-time.After(s.target.Gate.View().Settings.HoldTimeout):
			case <-s.ctx.Done():
			}
		}
		s.cut(nil)
	})
}

// body returns what is sent of a stream whose request has one.
func (s *stream) body(from io.Reader) io.Reader {
	if s.parcel != nil {
		return bytes.NewReader(s.parcel)
	}
	return uploading{from, s}
}
