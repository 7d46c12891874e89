package kube

import (
	"context"
	"math"
	"time"
)

// A Signal tells one goroutine that something has changed since it last looked.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Each calls do whenever the signal is raised, until ctx ends.
func (s Signal) Each(ctx context.Context, do func()) {
	for s.Await(ctx, math.MaxInt64) {
		do()
	}
}

// Await returns once the signal is raised or span has passed, and reports whether ctx still lasts.
func (s Signal) Await(ctx context.Context, span time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-s:
	case <-time.After(span):
	}
	return ctx.Err() == nil
}

// Pause returns once span has passed, and reports whether ctx still lasts.
func Pause(ctx context.Context, span time.Duration) bool { return Signal(nil).Await(ctx, span) }
