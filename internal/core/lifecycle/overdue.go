package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has the deadline of each wait that Torpor cannot end by itself. The wait goes on after that, and the record
// says what it is for. A wait that Torpor can give up, such as that for a start, has its deadline where it is made.

const (
	// stopPatience is how long an app at zero may have pods of which none is being stopped.
	stopPatience = 30 * time.Second
	// roomPatience is how long a wake may lack room that no sleep would give it.
	roomPatience = 30 * time.Second
	// judgePatience is how long an idle app may go without a request for its sleep.
	judgePatience = 2 * time.Minute
	// stepPatience is how long anything else may take, beyond the times that it is meant to wait.
	stepPatience = 5 * time.Minute
)

// overdue says which wait has passed its deadline, or returns "". The text has no part that changes with time.
func (d *decision) overdue() string {
	r := d.record
	var lag time.Duration
	for _, route := range d.Routes {
		lag = max(lag, route.Lag)
	}
	switch {
	case d.outlastsStop():
		return d.notStopped()
	case r.Queue.For != "" && (r.Runs() && !d.serving() || r.AwaitsStart()):
		return d.lacksRoomTooLong()
	case r.WaitsForPlace() && d.passed(Latest(r.QueuedWake().At, r.LastWake.At), 2*d.halfOfAHold()):
		return "it waits for a place, which the other apps of its pool do not give up: see torpor why for those"
	case r.WaitsForPlace():
	case r.AwaitsStart() && d.passed(Latest(r.Since, r.QueuedWake().At, r.LastWake.At), stepPatience+r.RetryPause()):
		return "its wake has not begun: it waits for its last pod to end, or for the apps of its group that start first"
	case r.RequestAccepted() && d.passed(Latest(r.Since, r.Stored().SleepRequest.Accepted), stepPatience+2*(d.Settle+lag)+d.DNSCache):
		return "its sleep has not ended: " + d.sleepObstacle()
	case r.Phase() == stored.PhaseAwake && r.Redirected() && d.serving() && d.passed(Latest(r.Since, d.ServingSince),
		2*memberPatience+stepPatience+lag):
		return "its Services still lead through Torpor's proxy: read the logs of Torpor's pods in " + d.Install
	case d.isForgotten():
		d.passed(d.now, judgePatience) // Nothing tells the controller of its next use.
		return "it is idle, and nothing has asked for its sleep: check the autoscaler in " + d.Install
	}
	return ""
}

// lasted is passed for the time since which a condition holds, which is zero if it does not.
func (d *decision) lasted(since time.Time, span time.Duration) bool {
	return !since.IsZero() && d.passed(since, span)
}

// isDeaf reports whether an app that Torpor has put to zero has pods, or an unmoved controller.
func (seen *Observation) isDeaf() bool { return seen.Record != nil && seen.Record.Sleep().PodsRemain }

// isStopping reports whether a pod is within its time to end.
func (seen *Observation) isStopping(now time.Time) bool {
	return slices.ContainsFunc(seen.Pods, func(pod *model.Pod) bool {
		return pod.DeletionTimestamp != nil && now.Before(pod.DeletionTimestamp.Time)
	})
}

func (d *decision) outlastsStop() bool {
	if !d.isDeaf() {
		return false
	}
	for _, pod := range d.Pods {
		if pod.DeletionTimestamp != nil && !d.passed(pod.DeletionTimestamp.Time, 0) {
			return false
		}
	}
	return d.lasted(d.DeafSince, stopPatience)
}

func (d *decision) notStopped() string {
	at := slices.IndexFunc(d.Pods, (*model.Pod).Exists)
	switch {
	case at < 0:
		return "its controller has not acted on its sleep: check that it runs"
	case d.Pods[at].DeletionTimestamp != nil:
		return "pod " + d.Pods[at].Name + " has not stopped, and its grace period is over: check its node and its finalizers"
	case d.Workload.Kind.Operated():
		return "pod " + d.Pods[at].Name + " has not stopped, so nothing is saved: check its operator, and its kind in the chart's kinds"
	}
	return "pod " + d.Pods[at].Name + " has not stopped, so nothing is saved: check its controller"
}

// lacksRoomTooLong gives a place in a queue as long as a caller is held.
func (d *decision) lacksRoomTooLong() string {
	r, patience := d.record, cmp.Or(d.Settings.HoldTimeout, settings.DefaultHoldTimeout)
	if r.Queue.Place == 0 && d.lasted(d.QueueSince, roomPatience) ||
		r.Queue.Place > 0 && d.passed(cmp.Or(r.QueuedWake().At, r.Since), patience) {
		return "it waits for " + r.Queue.For
	}
	return ""
}

func (d *decision) sleepObstacle() string {
	switch {
	case d.awaited() != "":
		return d.awaited()
	case d.awaitsProof():
		return "Torpor's proxy has not tried to reach its pods: read the logs of Torpor's pods in " + d.Install
	case !d.settled():
		return "something keeps taking Torpor's proxy out of its Services"
	case !d.Workload.Observed:
		return "its controller has not acted on its last change"
	case !d.mayStop():
		return "an app of its group that stops first has not stopped"
	}
	return "it waits for its open work, or for its autoscaler"
}

// isForgotten reports whether an app on its own has been due to sleep for long, with nothing against that.
func (d *decision) isForgotten() bool {
	r := d.record
	watch, _ := r.Watch()
	return watch.FullyRedirected && d.Judged() && !r.Evidence.Exists() && len(d.Group.Peers) == 0 && d.Group.Job == "" && !r.Warm() &&
		d.lasted(d.UnopposedSince, d.IdleAfter()+judgePatience) && d.passed(d.IdleSince(d.now), d.IdleAfter()+judgePatience)
}

// noteOverdue is the write that tells of a deadline that has passed, and of the end of that wait.
func (d *decision) noteOverdue() Step {
	r := d.record
	r.Overdue = d.overdue()
	switch r.Overdue {
	case d.record.Overdue:
		return Step{}
	case "":
		return save(r).saying("Resolved", "This no longer holds: "+d.record.Overdue)
	}
	return save(r).warning("Overdue", "This takes too long: "+r.Overdue)
}
