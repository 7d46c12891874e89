package gate

import "sync/atomic"

// A Budget shares a limit among apps. An app gets another place only while it has fewer than are free, so one that is
// flooded takes at most half of what the others leave.
type Budget struct {
	limit int64
	taken atomic.Int64
}

// NewBudget returns a budget of limit places.
func NewBudget(limit int) *Budget { return &Budget{limit: int64(limit)} }

// Take takes a place for an app that has so many already, and reports whether there was one.
func (b *Budget) Take(has int) bool {
	if free := b.limit - b.taken.Add(1); int64(has) > free {
		b.Return()
		return false
	}
	return true
}

// Return gives a place back.
func (b *Budget) Return() { b.add(-1) }

func (b *Budget) add(n int64) { b.taken.Add(n) }
