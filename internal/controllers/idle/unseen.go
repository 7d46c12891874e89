package idle

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
)

// This file judges the traffic that reaches an app's pods without passing the DLX: over a connection from before the
// redirect, or to a pod's own address.

// A relayLog follows the bytes that the DLX relays to an app for requests that are no use. It has each replica's reports.
type relayLog map[string][]relayed

type relayed struct {
	heard time.Time
	bytes int64
}

// follow returns the log with the replicas' present reports, and the bytes a second that it shows.
func (l relayLog) follow(replicas []lifecycle.Replica, now time.Time) (next relayLog, rate float64) {
	next = relayLog{}
	for _, replica := range replicas {
		reports := l[replica.Name]
		if n := len(reports); n > 0 && replica.IgnoredBytes < reports[n-1].bytes {
			reports = nil
		}
		if n := len(reports); n == 0 || replica.Heard.After(reports[n-1].heard) {
			reports = append(reports, relayed{replica.Heard, replica.IgnoredBytes})
		}
		for len(reports) > 2 && now.Sub(reports[1].heard) > history {
			reports = reports[1:]
		}
		if first, last := reports[0], reports[len(reports)-1]; len(reports) > 1 {
			rate += float64(last.bytes-first.bytes) / last.heard.Sub(first.heard).Seconds()
		}
		next[replica.Name] = reports
	}
	return next, rate
}

// unseenTraffic is what is known of an app's traffic.
type unseenTraffic struct {
	pods, group []*model.Pod
	circle      Circle
	// resting is what it has received while it only polled. trial means that it is in a dry run, as its callers may be.
	resting float64
	trial   bool
	// flows has one for each of those pods.
	flows map[types.UID]flow
	// relayed is in bytes a second, for all of the pods together.
	relayed float64
	// idleFor is how long the DLX has seen no use, and idleAfter how long it must.
	idleFor, idleAfter time.Duration
}

func (u unseenTraffic) evidence() (e lifecycle.Evidence) {
	var toPeers float64
	for _, peer := range u.group {
		toPeers += u.flows[peer.UID].toPeers()
	}
	fromPeers := map[*model.Pod]float64{}
	for _, pod := range u.pods {
		if run, _ := u.flows[pod.UID].last(shortestSpan); run.seconds < shortestSpan {
			return lifecycle.Evidence{Pending: true}
		}
		fromPeers[pod] = max(toPeers-u.flows[pod.UID].toPeers(), 0)
	}
	// beyond returns the pod with the most traffic that a measure leaves unexplained, unless the DLX and a rate explain all of it.
	beyond := func(measure func(flow) float64, rate float64) (worst *model.Pod) {
		var sum, most float64
		for _, pod := range u.pods {
			rest := max(measure(u.flows[pod.UID])-fromPeers[pod], 0)
			sum += rest
			if rest > most {
				worst, most = pod, rest
			}
		}
		if sum <= u.relayed+rate {
			return nil
		}
		return worst
	}
	because := func(pod *model.Pod) keepawake.Reason {
		if pod == nil {
			return keepawake.Reason{}
		}
		return keepawake.Traffic.Because("pod " + pod.Name + " has traffic that bypasses Torpor's proxy, and is no probe or scrape: " +
			"if that is with another enrolled app, restart its pods once, so that Torpor sees the call; " +
			"if it is other background traffic, set torpor/busy-bytes above it, such as 4Ki")
	}
	// Use that pauses has quiet spans, and shows only in the sum.
	inAll := func(f flow) float64 { return f.unexplainedOver(min(u.idleAfter, history).Seconds(), 2*scrapeRate) }
	// What its callers send holds back its sleep until they have gone, and is no use of its own.
	polled := u.polled()
	if u.trial {
		polled += u.mostFrom(u.circle.Callers)
	}
	e.Doubt = because(cmp.Or(beyond(flow.lately, polled), beyond(inAll, polled)))
	fromCircle := u.mostFrom(slices.Concat(u.circle.Callers, u.circle.Callees))
	if e.Doubt.Exists() && len(u.circle.Callers) > 0 && cmp.Or(beyond(flow.lately, fromCircle), beyond(inAll, fromCircle)) == nil {
		e.Doubt = keepawake.Called.Because("an app that calls it is still up")
	}
	for _, pod := range u.pods {
		if len(u.group) == 0 && u.flows[pod.UID].sendsMuch() {
			e.Doubt = cmp.Or(e.Doubt, because(pod))
		}
	}
	e.Called = e.Doubt.Exists()
	if u.idleFor >= history && !u.circle.Shrunk {
		e.KeepAwake = because(beyond(flow.throughout, fromCircle))
	}
	return e
}

// lately returns what is unexplained at present.
func (f flow) lately() float64 { return f.unexplained(0) }

// throughout returns what has been unexplained for all of the history.
func (f flow) throughout() float64 {
	if run, _ := f.last(history.Seconds()); run.seconds < history.Seconds() {
		return 0
	}
	least := f.unexplainedOver(history.Seconds(), scrapeRate)
	for i := range f.spans {
		least = min(least, f.unexplained(i))
	}
	return least
}
