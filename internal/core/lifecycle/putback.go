package lifecycle

import "github.com/torpor/torpor/internal/core/keepawake"

// putBack writes the app's last record again, after a deploy has dropped it or has written a copy in its place, as
// kubectl rollout undo does. Whatever else that deploy has changed is followed in the same write.
func (d *decision) putBack() Step {
	r := *d.Lost
	r.PutBack = d.now
	// A DLX pod forwards the callers of a running app that has no record, so no agreement from before counts.
	switch s := r.state.(type) {
	case ClosingFailed:
		r.state = StartFailed{RetryWanted: s.RetryWanted}
	case SteppingBack:
		r.state = Waking{Began: s.Began}
	case Closing:
		r = r.cancelSleep(keepawake.RedirectUndone.Because("something has replaced its record"), d.now)
	}
	d.record, d.Record = r, &r
	if step := d.followOwner(); step.Action != Wait {
		return step
	}
	if step := r.state.advance(d); step.Action == Save && !step.Paced {
		return step
	}
	return save(r)
}
