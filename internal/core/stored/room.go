package stored

import (
	"fmt"
	"time"
)

// GaveWay is the last sleep that made room for another. The zero value means that there has been none.
type GaveWay struct {
	At time.Time `json:"at"`
	// To names nothing of another namespace.
	To        string `json:"to"`
	EndedTurn bool   `json:"endedTurn,omitempty"`
}

// Exists reports whether the app has given way.
func (g GaveWay) Exists() bool { return !g.At.IsZero() }

// Describe says to whom, and why.
func (g GaveWay) Describe() string {
	if g.EndedTurn {
		return "to " + g.To + ", at the end of its turn"
	}
	return "to " + g.To
}

// A Queue is an app's wait for room. The zero value means that it does not wait.
type Queue struct {
	// Place counts from 1. It is 0 for an app that nobody has woken yet, and for one that no sleep would help.
	Place int `json:"place,omitempty"`
	// For says what the app lacks and what has that. It names nothing of another namespace.
	For string `json:"for,omitempty"`
	// Behind means that the app stays at zero, so that the scheduler gives the next room to one that has waited longer.
	Behind bool `json:"behind,omitempty"`
	// Outgrown means that its own group has the only room that would suit it.
	Outgrown bool `json:"outgrown,omitempty"`
	// Noted is when this was written. Behind lapses unless it is written again.
	Noted time.Time `json:"noted,omitzero"`
}

// Exists reports whether the app waits, or would have to.
func (q Queue) Exists() bool { return !q.Noted.IsZero() }

// Describe says what the app waits for, as the rest of a sentence.
func (q Queue) Describe() string {
	switch {
	case q.For == "":
		return "waits for room"
	case q.Place > 0:
		return fmt.Sprintf("is number %d in the queue for %s", q.Place, q.For)
	}
	return "waits for " + q.For
}
