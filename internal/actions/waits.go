package actions

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
)

// A Wait is something that a command is waiting for.
type Wait struct {
	Subject, Text string
	// Since is when its text last changed.
	Since time.Time
}

func (w Wait) String() string { return w.Subject + ": " + w.Text }

// Waits has those that are under way, for whoever shows progress. The zero value has none.
type Waits struct {
	mu  sync.Mutex
	all map[string]Wait
}

// Set says what a subject waits for.
func (w *Waits) Set(subject, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.all == nil {
		w.all = map[string]Wait{}
	}
	if w.all[subject].Text != text {
		w.all[subject] = Wait{subject, text, time.Now()}
	}
}

// End says that a subject waits no longer.
func (w *Waits) End(subject string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.all, subject)
}

// All returns them, the longest first.
func (w *Waits) All() []Wait {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.SortedFunc(maps.Values(w.all),
		func(a, b Wait) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Subject, b.Subject)) })
}

// Count returns how many there are.
func (w *Waits) Count() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.all)
}
