// Package idle gathers the evidence on which an app is judged idle: the kubelet's counters, and Prometheus.
package idle

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/object"
)

// staleAfter is how long a counter may stand without a new reading. The kubelet takes one every 10 to 30 s.
const staleAfter = 90 * time.Second

// A reading is a pod's count of received bytes, at a time by its node's clock.
type reading struct {
	at    time.Time
	bytes uint64
}

type counter struct {
	last reading
	// heard is when the last reading arrived, or when the pod was first asked about.
	heard time.Time
	// rate is in bytes a second between the last two readings, if rated.
	rate  float64
	rated bool
}

// A meter turns the kubelets' readings into rates.
type meter struct {
	counters map[types.UID]counter
	// problems says for a node why it gave no readings.
	problems map[string]string
}

func (m *meter) note(pod types.UID, next reading, now time.Time) {
	c := m.counters[pod]
	if next.at.Equal(c.last.at) {
		return
	}
	// A count or a clock that went back has been reset, and gives no rate.
	c.rated = !c.last.at.IsZero() && next.at.After(c.last.at) && next.bytes >= c.last.bytes
	if c.rated {
		c.rate = float64(next.bytes-c.last.bytes) / next.at.Sub(c.last.at).Seconds()
	}
	c.last, c.heard = next, now
	m.counters[pod] = c
}

// metered reports whether a pod can receive anything.
func metered(pod *object.Pod) bool { return pod.Live() && len(pod.IPs) > 0 }

// follow keeps the counters of pods, and no others.
func (m *meter) follow(pods []*object.Pod, now time.Time) {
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

func (m *meter) evidence(pods []*object.Pod, busyBytes int64, now time.Time) lifecycle.Evidence {
	evidence := lifecycle.Evidence{Counted: true}
	for _, pod := range pods {
		if !metered(pod) {
			continue
		}
		c := m.counters[pod.UID]
		switch {
		case m.problems[pod.Node] != "":
			evidence.Counted, evidence.Uncounted = false, m.problems[pod.Node]
		case now.Sub(c.heard) > staleAfter:
			evidence.Counted, evidence.Uncounted = false, "the kubelet of "+pod.Node+" has no fresh network counters for pod "+pod.Name
		case !c.rated:
			evidence.Counted = false
		case c.rate > float64(busyBytes):
			evidence.Busy = true
		}
	}
	return evidence
}
