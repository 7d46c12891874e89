package lifecycle

import (
	"cmp"
	"slices"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file makes the apps of a group sleep and wake as one. Each keeps its own record, and follows the others':
//
//   - A request for sleep spreads to every member that runs, and so does its refusal.
//   - None goes to zero before the DLX has agreed for all, nor while a higher order has pods.
//   - A member that runs without such a request wakes the others, a lower order first.

// A Group is what an app sees of the others that sleep and wake with it. It is empty for an app on its own.
type Group struct {
	Peers []Peer
	// Job names one of the group's Jobs that is at work.
	Job string
}

// A Peer is another app of the group.
type Peer struct {
	Name  string
	Order int32
	// Record has no state if the peer has no record that can be read.
	Record           Record
	Size             int32
	HasPods, Serving bool
	// Agreed has, for each of the observation's Replicas, the ID of the peer's Closing that it has agreed to.
	Agreed []string
}

// leftOut reports whether the peer takes no part in the group's sleeps and wakes.
func (p Peer) leftOut() bool {
	r := p.Record
	return r.Phase() == stored.PhaseStopped || p.Size == 0 && (r.state == nil || r.Sleep().DetachedFromGroup && !r.AwaitsStart())
}

// staysUp reports whether the peer runs or is asked to, and is not on its way down.
func (p Peer) staysUp() bool {
	r := p.Record
	return !p.leftOut() && (r.AwaitsStart() || r.Phase() != stored.PhaseAsleep && !r.Request.Exists())
}

// yetToStart reports whether the peer has yet to finish its part of a wake. A failed start holds up nobody.
func (p Peer) yetToStart() bool {
	r := p.Record
	waking := r.Phase() == stored.PhaseWaking && !r.StartHasFailed()
	return !p.leftOut() && (r.Phase() == stored.PhaseAsleep && !r.wakeWasRefused() || waking || r.Starting() && !p.Serving)
}

// hasAnswered reports whether an app has had its say on a request: it has refused or fulfilled that one or a later one,
// or has been woken since.
func (r Record) hasAnswered(request SleepRequest) bool {
	return !r.Answered.Before(request.Made) || r.LastWake.At.After(request.Made)
}

func (d *decision) followGroup() Step {
	r := d.record
	if !r.Runs() {
		return Step{}
	}
	if r.Request.Exists() {
		if reason := d.groupRefuses(r.Request); reason.Exists() {
			return save(r.cancelSleep(reason, d.now))
		}
		return Step{}
	}
	for _, peer := range d.Group.Peers {
		if request := peer.Record.Request; !request.Made.IsZero() && !r.hasAnswered(request) && !d.groupRefuses(request).Exists() {
			return RequestSleep(r, request)
		}
	}
	return Step{}
}

// groupRefuses returns the group's reason against a request for sleep, if it has one.
func (d *decision) groupRefuses(request SleepRequest) keepawake.Reason {
	because := func(text string) keepawake.Reason { return keepawake.Group.Because("its group stays up: " + text) }
	if d.Group.Job != "" {
		return because(d.Group.Job + " is running")
	}
	for _, peer := range d.Group.Peers {
		switch r := peer.Record; {
		case !peer.staysUp() || request.Made.IsZero():
		case request.EndsTurn && r.QueuedWake().Exists():
			// Its callers wait for the group's next turn.
		case r.AwaitsStart():
			return because(peer.Name + " is being woken by " + cmp.Or(r.QueuedWake().By, r.LastWake.By))
		case r.state == nil:
			return because(peer.Name + " has no record that this Torpor can read")
		case r.LastWake.At.After(request.Made):
			return because(peer.Name + " was woken by " + r.LastWake.By)
		case !r.hasAnswered(request):
		case r.Refusal.Reason.Code == keepawake.Group:
			return r.Refusal.Reason
		default:
			return because(peer.Name + ": " + r.Refusal.Reason.Message)
		}
	}
	return keepawake.Reason{}
}

// mayStop reports whether it is the app's turn to go to zero.
func (d *decision) mayStop() bool {
	return !slices.ContainsFunc(d.Group.Peers, func(peer Peer) bool {
		higher := peer.Order > d.Settings.Order
		awaited := func(id string) bool { return d.awaitedDLX(id, func(i int) string { return peer.Agreed[i] }) != "" }
		if peer.leftOut() {
			return false
		}
		switch s := peer.Record.state.(type) {
		case Asleep, WakeQueued, Restarting:
			return higher && (peer.HasPods || peer.Record.Sleep().PodsRemain)
		case Closing:
			return higher || awaited(s.ID)
		case ClosingFailed:
			return higher || awaited(s.ID)
		}
		return true
	})
}

// groupWake returns what has woken the group, if anything has, for a member that still sleeps.
func (d *decision) groupWake() (cause stored.WakeCause) {
	if d.record.Sleep().DetachedFromGroup {
		return cause
	}
	for _, peer := range d.Group.Peers {
		wake := cmp.Or(peer.Record.QueuedWake(), peer.Record.LastWake)
		wake.Via = cmp.Or(wake.Via, peer.Name)
		if !wake.At.After(d.record.Since) {
			wake = stored.WakeCause{At: d.now, By: "its group, in which " + peer.Name + " is up"}
		}
		if peer.staysUp() && (!cause.Exists() || cause.Scheduled && !wake.Scheduled) {
			cause = wake
		}
	}
	if !cause.Exists() && d.Group.Job != "" {
		return stored.WakeCause{At: d.now, By: "its group, in which " + d.Group.Job + " is running"}
	}
	return cause
}

// lowerOrder reports whether a peer of a lower order has a quality.
func (d *decision) lowerOrder(has func(Peer) bool) bool {
	return slices.ContainsFunc(d.Group.Peers, func(peer Peer) bool { return peer.Order < d.Settings.Order && has(peer) })
}

func (d *decision) hasDependencies() bool {
	return d.lowerOrder(func(peer Peer) bool { return !peer.leftOut() })
}

// A Pause says where a CronJob stands.
type Pause struct {
	Suspended bool
	// Marked means that Torpor has suspended it, and Claimed that its owner has since asked for the same.
	Marked, Claimed bool
}

// NextPause returns where a CronJob should stand, given the apps of its group. It is suspended from the first sleep
// until all have started. One that its owner has suspended is left so.
func NextPause(now Pause, members []Peer) Pause {
	asleep := slices.ContainsFunc(members,
		func(p Peer) bool { return p.yetToStart() && (now.Marked || p.Record.Phase() == stored.PhaseAsleep) })
	switch {
	case now.Suspended && (!now.Marked || now.Claimed):
		return Pause{Suspended: true}
	case asleep:
		return Pause{Suspended: true, Marked: true}
	}
	return Pause{}
}
