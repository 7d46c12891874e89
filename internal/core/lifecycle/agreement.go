package lifecycle

import (
	"time"

	"github.com/torpor/torpor/internal/core/stored"
)

// This file has both sides of the agreement to sleep. The controller names each Closing with a new ID. A DLX pod that
// has seen it forwards no caller before it has written a wake, and agrees by reporting the ID once it has no work. The
// wake and the write to zero are each made under the resource version that was read, so only one of them succeeds.

const (
	// FenceAfter is how long a DLX pod goes without publishing its report before it stops keeping connections alive.
	FenceAfter = time.Minute
	// fenced is when a silent pod that gets no new connections stops counting.
	fenced = FenceAfter + 30*time.Second
	// closingPatience is how long a Closing waits for agreement.
	closingPatience = 2 * time.Minute
)

// An Admission is what a DLX pod does with a connection.
type Admission int

const (
	// Forward it as soon as a trusted pod is ready.
	Forward Admission = iota
	// WakeFirst holds it, and writes the wake.
	WakeFirst
	// Hold it: the controller has the next move.
	Hold
	// Refuse it.
	Refuse
)

// Admit is the wake check, which every caller passes. r is nil for an app without a record.
func Admit(r *Record, size int32) Admission {
	caller, _ := admit(r, size)
	return caller
}

// AdmitOwn is the wake check for a pod of the app's own group. Its traffic does not count as use, and writes no wake:
// the group is awake for as long as that pod runs.
func AdmitOwn(r *Record, size int32) Admission {
	_, own := admit(r, size)
	return own
}

func admit(r *Record, size int32) (caller, own Admission) {
	switch {
	case size > 0 && (r == nil || r.Phase() == stored.PhaseStopped):
		return Forward, Forward // Someone has started it, and the record has yet to follow.
	case r == nil:
		return Hold, Hold
	case r.EndsTurn():
		return Hold, Forward
	}
	return r.state.admit()
}

// Use is what one DLX pod has seen of an app.
type Use struct {
	// Held connections wait for a pod, and Active ones are at work with one.
	Held, Active int
	// Last is the last use, and RequestSeen when the request for sleep was first seen, both by the pod's own clock.
	Last, RequestSeen time.Time
	// Streaming means that a stream which may be closed once it is silent is not silent yet. Active leaves those out.
	Streaming bool
}

// Answer returns what a DLX pod does about an app: it agrees to the Closing with this ID, writes the wake, or neither.
// The caller must have shown the same record to its wake check before it took use.
func Answer(r *Record, size int32, use Use) (agreed string, wake bool) {
	if r == nil {
		return "", false
	}
	wake = use.Held > 0 && Admit(r, size) == WakeFirst
	switch s := r.state.(type) {
	case Closing:
		switch {
		case r.EndsTurn() && (use.Active > 0 || use.Streaming):
			return "", false
		case !r.EndsTurn() && r.Request.ForPlace && use.Streaming,
			!r.EndsTurn() && (use.Held+use.Active > 0 || use.Last.After(use.RequestSeen.Add(-r.Request.IdleFor))):
			return "", true
		}
		return s.ID, false
	case SteppingBack:
		if use.Active == 0 && !use.Streaming {
			return s.ID, false
		}
	case ClosingFailed:
		if use.Active == 0 {
			return s.ID, wake // Those who are held wait for the new pods.
		}
	}
	return "", wake
}

// awaitedDLX names a DLX pod that has not agreed to the Closing with this ID, or returns "". agreed gives each one's
// answer. A pod that may get connections always counts: it goes on forwarding while it is cut off from the API server,
// so that an outage of the control plane stops no traffic.
func (d *decision) awaitedDLX(id string, agreed func(replica int) string) string {
	for i, replica := range d.Replicas {
		if !replica.Foreign && agreed(i) != id && (replica.Ready || !d.passed(replica.Heard, fenced)) {
			return replica.Name
		}
	}
	return ""
}

func (d *decision) agreed(replica int) string { return d.Replicas[replica].Agreed }
