package idle

import (
	"slices"

	"github.com/torpor/torpor/internal/core/model"
)

// This file says how much of an app's traffic may be polling within its circle. Unlike the members of a group, those do not stay
// up for each other, so the sums must hide less: a caller from outside whose requests lead to queries must not pass for polling.

const (
	// mostPolling is in bytes a second. An app with more is busy, whoever sends it.
	mostPolling = 16 << 10
	// pollingMargin is for two pods that are read at different times.
	pollingMargin = 1.15
	// Beyond its queries, a pod that polls may send answerRate bytes a second for scrapes, and probeAnswer for each probe.
	answerRate, probeAnswer = 600, 1 << 10
)

// rates returns the bytes a second that a pod receives and sends beyond its probes and a large page, over all of its history.
func (f flow) rates() (received, sent float64) {
	run, count := f.last(history.Seconds())
	if count == 0 {
		return 0, 0
	}
	for _, probe := range f.probes {
		run.sent -= float64(probe.Sent) * run.seconds / float64(probe.Seconds)
	}
	for i := 0; i < count && f.page > 0; i++ {
		run.sent -= f.scrapes[i] * f.page
	}
	return max(f.beyondProbes(run), 0) / run.seconds, max(run.sent, 0) / run.seconds
}

// mostFrom returns the most that some pods may be sending to the app.
func (u unseenTraffic) mostFrom(pods []*model.Pod) (sum float64) {
	for _, pod := range pods {
		sum += u.flows[pod.UID].toPeers()
	}
	return min(sum, mostPolling)
}

// polled returns the bytes a second that the app's callees account for. That is nothing if it sends more than they get.
func (u unseenTraffic) polled() float64 {
	var theyGet, theySend, surplus float64
	for _, pod := range u.circle.Callees {
		received, sent := u.flows[pod.UID].rates()
		theyGet, theySend = theyGet+received, theySend+sent
	}
	for _, pod := range u.group {
		if !u.owns(pod) {
			received, _ := u.flows[pod.UID].rates()
			theyGet += received
		}
	}
	for _, pod := range u.circle.Callers {
		received, _ := u.flows[pod.UID].rates()
		theyGet += received
	}
	for _, pod := range u.pods {
		_, sent := u.flows[pod.UID].rates()
		surplus += sent - answerRate
		for _, probe := range u.flows[pod.UID].probes {
			surplus -= probeAnswer / float64(probe.Seconds)
		}
	}
	switch {
	case surplus > pollingMargin*theyGet:
		return 0
	case u.circle.Shared:
		return pollingMargin * min(theySend, u.resting)
	}
	return min(pollingMargin*theySend, mostPolling)
}

// received returns the bytes a second that the app's pods receive beyond their probes.
func (u unseenTraffic) received() (sum float64) {
	for _, pod := range u.pods {
		received, _ := u.flows[pod.UID].rates()
		sum += received
	}
	return sum
}

func (u unseenTraffic) owns(pod *model.Pod) bool {
	return slices.ContainsFunc(u.pods, func(own *model.Pod) bool { return own.UID == pod.UID })
}
