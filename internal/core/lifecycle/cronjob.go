package lifecycle

import (
	"slices"

	"github.com/torpor/torpor/internal/core/stored"
)

// A Pause says where a CronJob stands.
type Pause struct {
	Suspended bool
	// Marked means that Torpor has suspended it, and Claimed that its owner has since asked for the same.
	Marked, Claimed bool
}

// NextPause returns where a CronJob should stand, given the apps of its group. It is suspended from the first sleep
// until all have started. One that its owner has suspended is left so.
func NextPause(now Pause, members []Peer) Pause {
	asleep := slices.ContainsFunc(members, func(p Peer) bool { return p.yetToStart() && (now.Marked || p.Record.Phase() == stored.PhaseAsleep) })
	switch {
	case now.Suspended && (!now.Marked || now.Claimed):
		return Pause{Suspended: true}
	case asleep:
		return Pause{Suspended: true, Marked: true}
	}
	return Pause{}
}
