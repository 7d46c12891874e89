package idle

import (
	"math/rand/v2"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
)

// A beat is traffic that comes at a period, in seconds. Its sizes are those of the recording.
type beat struct{ period, received, sent float64 }

func (b beat) counts(seconds, phase float64) (received, sent uint64) {
	n := float64(int(seconds/b.period + phase))
	return uint64(n * b.received), uint64(n * b.sent)
}

// A playedPod is read as cAdvisor does it, every 10 to 20 s, or else whenever the kubelet is asked. The time is cut to
// the second.
type playedPod struct {
	*model.Pod
	beats    []beat
	phases   []float64
	next     float64
	onDemand bool
	last     reading
}

func (p *playedPod) read(now float64, dice *rand.Rand) reading {
	for len(p.phases) < len(p.beats) {
		p.phases = append(p.phases, dice.Float64())
	}
	if p.onDemand {
		p.next = now + dice.Float64()/10
		now = p.next
	}
	for ; p.next <= now; p.next += 10 + 10*dice.Float64() {
		p.last = reading{at: second(int64(p.next))}
		for i, b := range p.beats {
			received, sent := b.counts(p.next, p.phases[i])
			p.last.received, p.last.sent = p.last.received+received, p.last.sent+sent
		}
	}
	return p.last
}

func TestOnlyTrafficThatNothingExplainsKeepsAnAppUp(t *testing.T) {
	t.Parallel()
	probe, prometheus, curl := beat{5, 514, 589}, beat{15, 413, 244}, beat{15, 890, 61000}
	event, query := beat{1, 66, 76}, beat{2, 147, 132}
	polls, slowPolls, answers := beat{1, 70, 200}, beat{5, 70, 200}, beat{1, 200, 70}
	page, rows, asked := beat{2, 500, 3000}, beat{2, 400, 150}, beat{2, 150, 400}
	calls := func(s *Subject) { s.Circle.Callees, s.GroupPods = s.GroupPods[1:], nil }
	for name, c := range map[string]struct {
		// pods has the traffic of each pod of the group, beside its probes. The first is judged.
		pods [][]beat
		// monitor is traffic that the DLX relays to it.
		monitor beat
		// openPorts means that its peers have a tcpSocket probe every 3 s in place of that.
		openPorts bool
		change    func(*Subject)
		used      bool
	}{
		"probes":                                  {pods: [][]beat{{}}},
		"scrapes":                                 {pods: [][]beat{{prometheus}}},
		"scrapes over new connections":            {pods: [][]beat{{{15, 560, 900}}}},
		"scrapes of a large page":                 {pods: [][]beat{{curl}}},
		"a load balancer's checks":                {pods: [][]beat{{prometheus}}, monitor: beat{2, 500, 600}},
		"a worker's polls":                        {pods: [][]beat{{answers, prometheus}, {polls}}},
		"the slow polls of many workers":          {pods: [][]beat{{{1, 200, 70}}, {slowPolls}, {slowPolls}, {slowPolls}, {slowPolls}, {slowPolls}}},
		"the answers of a Redis":                  {pods: [][]beat{{{1, 137, 140}, prometheus}, {{1, 140, 137}}}, openPorts: true},
		"the answers to a worker":                 {pods: [][]beat{{polls, prometheus}, {answers}}},
		"a stream under its owner's limit":        {pods: [][]beat{{event}}, change: func(s *Subject) { s.Settings.OwnBusyBytes = true }},
		"calls of its own, while in the path":     {pods: [][]beat{{polls}}, change: func(s *Subject) { s.Settings.StayInPath, s.Seen.Settings.StayInPath = true, true }},
		"polls of an app that it calls":           {pods: [][]beat{{polls, prometheus}, {answers}}, change: calls},
		"ten of those a second":                   {pods: [][]beat{{{0.1, 70, 200}}, {{0.1, 200, 70}}}, change: calls, openPorts: true},
		"pages beside its polls":                  {pods: [][]beat{{polls, page}, {answers}}, change: calls, used: true},
		"pages for which it queries":              {pods: [][]beat{{polls, page, rows}, {answers, asked}}, change: calls, used: true},
		"pages beside a callee that sends much":   {pods: [][]beat{{page}, {{1, 100, 9000}}}, change: calls, used: true},
		"queries beside a callee that others use": {pods: [][]beat{{query}, {page}}, change: func(s *Subject) { calls(s); s.Circle.Shared = true }, used: true},
		"queries from outside a group":            {pods: [][]beat{{query}, {}, {}}, used: true},
		"a stream":                                {pods: [][]beat{{event}}, used: true},
		"a stream of large events":                {pods: [][]beat{{{1, 66, 4000}}}, used: true},
		"a stream beside large scrapes":           {pods: [][]beat{{event, curl}}, used: true},
		"datagrams that nobody acknowledges":      {pods: [][]beat{{{0.01, 0, 1200}}}, used: true},
		"queries":                                 {pods: [][]beat{{query}}, used: true},
		"queries from outside a scraped group":    {pods: [][]beat{{query}, {prometheus}, {curl}}, used: true},
		"queries to a headless name":              {pods: [][]beat{{query}}, change: func(s *Subject) { s.Settings.StayInPath, s.Seen.Headless = true, true }, used: true},
	} {
		const rounds, warmUp, seeds = 90, 12, 20
		free, longestWait := 0, 0
		for seed := range uint64(seeds) {
			dice, r := rand.New(rand.NewPCG(seed, 1)), newRig(t) //nolint:gosec // A repeatable schedule.
			var pods []*playedPod
			for i, beats := range c.pods {
				spec, own := httpProbe("/healthz", 5), probe
				if i > 0 && c.openPorts {
					spec, own = tcpProbe(3), beat{3, 272, 140}
				}
				pod := probed(string(rune('a'+i)), spec, nil)
				pods, r.pods = append(pods, &playedPod{Pod: pod, beats: append([]beat{own}, beats...), next: dice.Float64(), onDemand: seed%4 == 0}), append(r.pods, pod)
			}
			s, waited := subject(r.pods[0]), 0
			if len(pods) > 1 {
				s.GroupPods = r.pods
			}
			if c.change != nil {
				c.change(&s)
			}
			if c.monitor.period > 0 {
				pods[0].beats = append(pods[0].beats, c.monitor)
			}
			for round := range rounds {
				now, readings := float64(10*(round+1)), map[types.UID]reading{}
				for _, pod := range pods {
					readings[pod.UID] = pod.read(now, dice)
				}
				if r.round(readings, sessions{}); c.monitor.period > 0 {
					relayed, _ := c.monitor.counts(now, 0)
					s.Seen.Replicas = []lifecycle.Replica{{Name: "dlx", Heard: r.now, IgnoredBytes: int64(relayed)}} //nolint:gosec // A few thousand.
				}
				switch code, use := r.against(s); {
				case round < warmUp:
				case code == "":
					free, waited = free+1, 0
				case use && !c.used:
					t.Fatalf("%s: counts as use in round %d of seed %d", name, round, seed)
				default:
					waited++
					longestWait = max(longestWait, waited)
				}
			}
		}
		wait := time.Duration(longestWait) * readEvery
		t.Logf("%s: may sleep in %d of %d rounds, and waits for %s at most", name, free, seeds*(rounds-warmUp), wait)
		if c.used && free > 0 || !c.used && wait > history {
			t.Errorf("%s: it may sleep in %d rounds, and waits for up to %s", name, free, wait)
		}
	}
}
