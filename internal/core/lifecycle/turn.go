package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has the life cycle's part in turns and in the queue for room. Package room decides who goes and who waits.

// QueueLapse is how long an app stays behind others once nobody says so any more.
const QueueLapse = time.Minute

// EndsTurn reports whether the app holds its new callers, in order to go to zero once its open work has ended.
func (r Record) EndsTurn() bool {
	_, closing := r.state.(Closing)
	return closing && r.Request.EndsTurn
}

// WaitsForRoom reports whether a caller would be held because others have the room, or are about to get it.
func (r Record) WaitsForRoom() bool { return r.EndsTurn() || r.Queue.Exists() || r.WaitsForPlace() }

func (r SleepRequest) gaveWay(now time.Time) stored.GaveWay {
	return stored.GaveWay{At: now, To: r.For, EndedTurn: r.EndsTurn}
}

// NoteQueue returns the write that tells an app its place in the queue for room. The zero Queue takes it out.
func NoteQueue(r Record, queue stored.Queue) Step {
	r.Queue = queue
	return save(r)
}

// Drained reports whether the app's turn is ending, and no DLX pod has work with it any more.
func (seen *Observation) Drained(now time.Time) bool {
	if seen.Record == nil || !seen.Record.EndsTurn() {
		return false
	}
	d := newDecision(*seen, now)
	return d.awaitedDLX(seen.Record.Stored().ClosingID, d.agreed) == ""
}

// NoteProbeIdle returns the write that lets the end of a turn go on, once the app has said that its work has ended.
func NoteProbeIdle(r Record) Step {
	r.Request.AwaitsProbe = false
	return save(r)
}

// standsBehind reports whether others must get their room first. The wait ends when that lapses.
func (d *decision) standsBehind() bool {
	return d.record.Queue.Behind && !d.passed(d.QueueSince, QueueLapse)
}

// groupEndsTurn reports whether another app of the group has yet to reach zero at the end of their turn.
func (d *decision) groupEndsTurn() bool {
	return slices.ContainsFunc(d.Group.Peers, func(peer Peer) bool { return peer.Record.Request.EndsTurn })
}

// awaitOpenWork gives the app another turn if its work does not end. Nothing is cut, and those who are held meanwhile
// keep half of their time.
func (d *decision) awaitOpenWork() Step {
	patience := d.halfOfAHold()
	if !d.passed(d.record.Since, patience) {
		return Step{}
	}
	if d.record.Seat.Shared {
		d.record.Seat.Extended = d.now
	}
	return d.giveUpClosing(keepawake.InUse.Because("its turn is over, and a request, " +
		"a connection or the work of its torpor/busy-probe has not ended in " +
		settings.FormatDuration(patience) + ", so it has another turn"))
}

func (d *decision) halfOfAHold() time.Duration {
	return cmp.Or(d.Settings.HoldTimeout, settings.DefaultHoldTimeout) / 2
}
