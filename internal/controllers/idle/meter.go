package idle

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// staleAfter is how long a counter may stand without a new reading. The kubelet takes one every 10 to 30 s.
const staleAfter = 90 * time.Second

// A reading is a pod's counts of bytes, at a time by its node's clock.
type reading struct {
	at             time.Time
	received, sent uint64
	work           workReading
}

type counter struct {
	last reading
	// heard is when the last reading arrived, or when the pod was first asked about.
	heard time.Time
	// spans are between the readings of the history, the newest first.
	spans []span
	work  work
}

// rate returns the bytes a second in a span, counted from the newest. There are none in one that is not known.
func (c counter) rate(index int) span {
	if index >= len(c.spans) {
		return span{}
	}
	s := c.spans[index]
	return span{1, s.received / s.seconds, s.sent / s.seconds}
}

// A meter turns the kubelets' readings into rates.
type meter struct {
	counters map[types.UID]counter
	// problems says for a node why it has no fresh readings.
	problems map[string]string
	// late has the nodes whose next readings are overdue.
	late map[string]bool
}

// note takes in a reading. suspect says which kinds of session may lead to the pod.
func (m *meter) note(pod *model.Pod, next reading, suspect [sessionKinds]bool, now time.Time) {
	c := m.counters[pod.UID]
	c.work.note(next.work, pod.Ready, suspect, now)
	switch last := c.last; {
	case next.at.Equal(last.at):
	case last.at.IsZero() || next.at.Before(last.at) || next.received < last.received || next.sent < last.sent:
		// A count or a clock that went back has been reset, and gives no rate.
		c.last, c.heard, c.spans = next, now, nil
	default:
		spans := slices.Insert(c.spans, 0,
			span{next.at.Sub(last.at).Seconds(), float64(next.received - last.received), float64(next.sent - last.sent)})
		_, kept := flow{spans: spans}.last(history.Seconds())
		c.last, c.heard, c.spans = next, now, spans[:kept]
	}
	m.counters[pod.UID] = c
}

// metered reports whether a pod can receive anything.
func metered(pod *model.Pod) bool { return pod.Live() && len(pod.IPs) > 0 }

// follow keeps the counters of pods, and no others.
func (m *meter) follow(pods []*model.Pod, now time.Time) {
	kept := make(map[types.UID]counter, len(pods))
	for _, pod := range pods {
		c, known := m.counters[pod.UID]
		if !known {
			c.heard = now
		}
		kept[pod.UID] = c
	}
	m.counters = kept
}

// explained returns the most that a pod can be receiving from the others of its group: all that they send. The pods are
// read at different times, so it takes the higher of two rates, and a margin.
func (m *meter) explained(pod *model.Pod, group []*model.Pod) (sum float64) {
	const margin = 1.25
	for _, other := range group {
		if c := m.counters[other.UID]; other.UID != pod.UID {
			sum += margin * max(c.rate(0).sent, c.rate(1).sent)
		}
	}
	return sum
}

// evidence says whether an app's pods are above busyBytes. group has those of its whole group, if it is in one.
func (m *meter) evidence(pods, group []*model.Pod, busyBytes int64, now time.Time) lifecycle.Evidence {
	evidence := lifecycle.Evidence{Counted: true}
	for _, pod := range pods {
		if !metered(pod) {
			continue
		}
		c, limit := m.counters[pod.UID], float64(busyBytes)+float64(pod.Background.LeaseRate)+m.explained(pod, group)
		switch {
		case m.problems[pod.Node] != "":
			evidence.Counted, evidence.Uncounted = false, m.problems[pod.Node]
		case now.Sub(c.heard) > staleAfter:
			evidence.Counted, evidence.Uncounted = false, "the kubelet of "+pod.Node+" has no fresh network counters for pod "+pod.Name
		case len(c.spans) == 0:
			evidence.Counted = false
		case c.rate(0).received <= limit:
			evidence.Counted = evidence.Counted && !m.late[pod.Node]
		case len(group) > 0 && c.rate(1).received <= limit:
			evidence.Counted = false // The reading of whoever sent it may be yet to come.
		default:
			evidence.Busy = true
		}
	}
	return evidence
}

// The rest of this file says which of the kubelet's counters speak for an app.

func (c *counters) Evidence(subject Subject, now time.Time) lifecycle.Evidence {
	var fromCircle float64
	if len(subject.Pods) > 0 {
		fromCircle = min(c.explained(subject.Pods[0], slices.Concat(subject.Circle.Callers, subject.Circle.Callees)), mostPolling)
	}
	evidence := c.evidence(subject.Pods, subject.GroupPods, subject.Settings.BusyBytes+int64(fromCircle), now)
	if evidence.Busy && subject.Circle.Shrunk && subject.Seen.Record != nil && subject.Seen.Record.Phase() == stored.PhaseDrowsy &&
		!c.evidence(subject.Pods, subject.GroupPods, subject.Settings.BusyBytes+mostPolling, now).Busy {
		evidence.Busy, evidence.Counted = false, false
	}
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
	subject.Circle.Callers, subject.Circle.Callees = fresh(subject.Circle.Callers), fresh(subject.Circle.Callees)
	return evidence.And(c.trafficEvidence(subject, pods, fresh(subject.GroupPods), now))
}

func ruleFor(subject Subject) workRule {
	s := subject.Settings
	// A server in a group works for the other members, whose use does not count. An app's own word beats any guess.
	rises := !s.BusyProbe.Exists() && (len(subject.GroupPods) == 0 || len(subject.Seen.Routes) == 0 && !subject.Seen.Headless)
	// So does a store for its callers, with which it stays up.
	rises = rises && (!subject.Workload.IsStore || len(subject.Seen.Callers) == 0)
	// Some servers keep a process for each silent connection.
	return workRule{ownCPU: s.BusyCPU, byCPU: rises, byProcesses: rises && !s.CloseQuietStreams}
}

func (c *counters) trafficEvidence(subject Subject, pods, group []*model.Pod, now time.Time) lifecycle.Evidence {
	s, seen, uid := subject.Settings, subject.Seen, subject.Workload.UID
	if s.OwnBusyBytes || !seen.NeedsCounters() && !seen.Headless && !s.DryRun || seen.Record == nil || subject.Workload.Scrapes {
		return lifecycle.Evidence{}
	}
	traffic := unseenTraffic{pods: pods, group: group, flows: map[types.UID]flow{}, idleAfter: seen.IdleAfter()}
	traffic.circle, traffic.resting, traffic.trial = subject.Circle, c.resting[uid], s.DryRun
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
	for _, peer := range slices.Concat(group, subject.Circle.Callers, subject.Circle.Callees) {
		if _, own := traffic.flows[peer.UID]; !own {
			traffic.flows[peer.UID] = newFlow(peer, c.counters[peer.UID].spans, nil)
		}
	}
	evidence := traffic.evidence()
	if len(subject.Circle.Callees) > 0 && !subject.Circle.Shared && !evidence.Pending && !evidence.Doubt.Exists() {
		c.resting[uid] = traffic.received()
	}
	evidence.Pending = evidence.Pending && (seen.NeedsCounters() || s.DryRun)
	return evidence
}
