package gate

import "sync/atomic"

// share is how many places an app may have for each that stays free.
const share = 8

// A Budget shares a limit among apps. However many are flooded, some places stay free for one that has few.
type Budget struct {
	limit int64
	taken atomic.Int64
}

// NewBudget returns a budget of limit places.
func NewBudget(limit int) *Budget { return &Budget{limit: int64(limit)} }

// Take takes a place for an app that has so many already, and reports whether there was one.
func (b *Budget) Take(has int) bool {
	if free := b.limit - b.taken.Add(1); free < 0 || int64(has) > share*free {
		b.Return()
		return false
	}
	return true
}

// Taken returns how many places are taken.
func (b *Budget) Taken() int64 { return b.taken.Load() }

// Return gives a place back.
func (b *Budget) Return() { b.add(-1) }

func (b *Budget) add(n int64) { b.taken.Add(n) }
