package gate

import "sync/atomic"

// share is how many places an app may have for each that stays free.
const share = 8

// A Budget shares a limit among apps. However many are flooded, some places stay free for one that has few.
type Budget struct {
	limit int64
	taken atomic.Int64
}

// An Account is what one app's callers have of a replica's sockets and memory, over all of the app's ports.
type Account struct{ Sockets, Bytes atomic.Int64 }

// NewBudget returns a budget of limit places.
func NewBudget(limit int) *Budget { return &Budget{limit: int64(limit)} }

// Take takes a place for an app that has so many already, and reports whether there was one.
func (b *Budget) Take(has int) bool { return b.take(1, int64(has)) }

func (b *Budget) take(places, has int64) bool {
	if free := b.limit - b.taken.Add(places); free < 0 || has > share*free {
		b.add(-places)
		return false
	}
	return true
}

// Charge takes places for a count of an Account, or returns them if they are negative, and reports whether it could. A
// priority above 1 lets the account go on for longer as they run out.
func (b *Budget) Charge(count *atomic.Int64, places, priority int64) bool {
	if places <= 0 {
		b.add(places)
	} else if !b.take(places, count.Load()/priority) {
		return false
	}
	count.Add(places)
	return true
}

// Taken returns how many places are taken.
func (b *Budget) Taken() int64 { return b.taken.Load() }

// Limit returns how many places there are.
func (b *Budget) Limit() int64 { return b.limit }

func (b *Budget) add(n int64) { b.taken.Add(n) }
