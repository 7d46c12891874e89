package main

import (
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/lifecycle"
)

// tick is the step of the fake clock.
const tick = time.Minute

// A score is what the second half of a trace has cost. The first half only fills the cluster.
type score struct {
	requests, coldStarts, avoided int
	// peak is the most places that were taken at once.
	peak int
	// delayed counts the requests that were held for longer than a start, and longest is the longest hold.
	delayed int
	longest time.Duration
}

// replay plays a trace. Each used slot is one request, at its beginning.
func replay(t trace, s setup) (total score) {
	began := time.Unix(0, 0)
	w := newWorld(s, t.clients, began)
	answered := func(held time.Duration) {
		if total.longest = max(total.longest, held); held > s.start {
			total.delayed++
		}
	}
	w.settle(answered)
	avoided := func() (sum int) {
		for _, a := range w.apps {
			sum += a.Record.Savings.Avoided
		}
		return sum
	}
	avoidedBefore := 0
	for slot := range t.slots {
		if slot == t.slots/2 {
			total, avoidedBefore = score{}, avoided()
		}
		w.now = began.Add(time.Duration(slot) * t.slot)
		for i, c := range t.clients {
			if _, used := slices.BinarySearch(c.used, slot); used {
				total.count(w.apps[i], w.now)
			}
		}
		for end := w.now.Add(t.slot); w.now.Before(end); w.now = w.now.Add(tick) {
			w.settle(answered)
			total.peak = max(total.peak, w.placesTaken())
			w.judge()
			w.settle(answered)
		}
	}
	total.avoided = avoided() - avoidedBefore
	return total
}

// count lets a request arrive. One that finds another held shares its start.
func (s *score) count(a *served, now time.Time) {
	if s.requests++; !a.heldSince.IsZero() {
		return
	}
	if a.heldSince = now; lifecycle.Admit(a.Record, a.Workload.Size) == lifecycle.WakeFirst {
		s.coldStarts++
	}
}
