package lifecycle

import (
	"testing"
	"time"
)

func TestPlannedWakesTakeTurnsAndACallerWaitsForNone(t *testing.T) {
	t.Parallel()
	pace, now, turns := NewPace(), time.Unix(1e9, 0), make([]place, 105)
	for i := range turns {
		turns[i].wait(pace, true, now)
	}
	later := now.Add(5 * time.Second)
	if first, last := turns[0].wait(pace, true, later), turns[104].wait(pace, true, later); first != 0 || last.Round(time.Millisecond) != 15*time.Second {
		t.Errorf("after 5 s, the first of 105 waits %s, and the last %s", first, last)
	}
	if wait := turns[104].wait(pace, false, later); wait != 0 {
		t.Errorf("once a caller wants it, it waits %s", wait)
	}
}
