package idle

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
)

// This file says which of the kubelet's counters speak for an app.

func (c *counters) Evidence(subject Subject, now time.Time) lifecycle.Evidence {
	evidence := c.evidence(subject.Pods, subject.GroupPods, subject.Settings.BusyBytes, now)
	fresh := func(pods []*model.Pod) []*model.Pod {
		return slices.DeleteFunc(slices.Clone(pods), func(pod *model.Pod) bool {
			counter, followed := c.counters[pod.UID]
			return !followed || !metered(pod) || now.Sub(counter.heard) > staleAfter
		})
	}
	pods, rule := fresh(subject.Pods), ruleFor(subject)
	for _, pod := range pods {
		evidence = evidence.And(new(c.counters[pod.UID].work).evidence(pod, rule, c.unclaimed[pod.Node], now))
	}
	return evidence.And(c.trafficEvidence(subject, pods, fresh(subject.GroupPods), now))
}

func ruleFor(subject Subject) workRule {
	s := subject.Settings
	// A server in a group works for the other members, whose use does not count. An app's own word beats any guess.
	rises := !s.BusyProbe.Exists() && (len(subject.GroupPods) == 0 || len(subject.Seen.Routes) == 0 && !subject.Seen.Headless)
	// Some servers keep a process for each silent connection.
	return workRule{ownCPU: s.BusyCPU, byCPU: rises, byProcesses: rises && !s.CloseQuietStreams}
}

func (c *counters) trafficEvidence(subject Subject, pods, group []*model.Pod, now time.Time) lifecycle.Evidence {
	s, seen, uid := subject.Settings, subject.Seen, subject.Workload.UID
	if s.OwnBusyBytes || !seen.NeedsCounters() && !seen.Headless && !s.DryRun || seen.Record == nil || subject.Workload.Scrapes {
		return lifecycle.Evidence{}
	}
	traffic := unseenTraffic{pods: pods, group: group, flows: map[types.UID]flow{}, idleAfter: seen.IdleAfter()}
	if watch, _ := seen.Record.Watch(); watch.FullyRedirected {
		c.relays[uid], traffic.relayed = c.relays[uid].follow(seen.Replicas, now)
		traffic.idleFor = now.Sub(seen.IdleSince(now))
	} else {
		delete(c.relays, uid)
	}
	var asked []model.Pulse
	if s.BusyProbe.Exists() {
		asked = append(asked, model.HTTPPulse(int32(askEvery/time.Second), s.BusyProbe.Path))
	}
	for _, pod := range pods {
		traffic.flows[pod.UID] = newFlow(pod, c.counters[pod.UID].spans, asked)
	}
	for _, peer := range group {
		if _, own := traffic.flows[peer.UID]; !own {
			traffic.flows[peer.UID] = newFlow(peer, c.counters[peer.UID].spans, nil)
		}
	}
	evidence := traffic.evidence()
	evidence.Pending = evidence.Pending && (seen.NeedsCounters() || s.DryRun)
	return evidence
}
