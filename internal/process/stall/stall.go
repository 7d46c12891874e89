// Package stall finds work that has begun and does not end, so that its process can fail its probes.
package stall

import (
	"fmt"
	"sync"
	"time"
)

// Limit is longer than any one piece of work may wait for the API server or for an app.
const Limit = 90 * time.Second

// A Watch knows which work is under way. The zero value is ready, and safe for concurrent use.
type Watch struct {
	mu   sync.Mutex
	open map[*work]struct{}
}

type work struct {
	what  string
	began time.Time
}

// Begin notes a piece of work, until end is called.
func (w *Watch) Begin(what string) (end func()) {
	one := &work{what, time.Now()}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.open == nil {
		w.open = map[*work]struct{}{}
	}
	w.open[one] = struct{}{}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.open, one)
	}
}

// Stalled returns an error that names some work that has lasted past the Limit, or nil.
func (w *Watch) Stalled() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for one := range w.open {
		if age := time.Since(one.began); age > Limit {
			return fmt.Errorf("%s has not ended in %s", one.what, age.Round(time.Second))
		}
	}
	return nil
}
