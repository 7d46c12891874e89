package idle

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/logs"
	"github.com/torpor/torpor/internal/object"
)

const (
	// A kubelet has no news more often than readEvery. While one of its pods has no rate yet, it is asked twice as often.
	readEvery = 10 * time.Second
	// roundPatience is how long a round waits for the kubelets. A later round takes a slower one's answer, so that a
	// node in trouble holds up no other.
	roundPatience = 2 * time.Second
	// kubeletTimeout is long, because a kubelet that is starting many pods waits for their runtime before it answers.
	kubeletTimeout = time.Minute
)

// counters keep a meter supplied from the kubelets.
type counters struct {
	meter
	log   logs.Logger
	read  func(ctx context.Context, node string) (map[types.UID]reading, error)
	nodes map[string]*source
	// turns has an element for each request that is under way.
	turns chan struct{}
}

// A source is one node's kubelet.
type source struct {
	// since is when it was asked, or, with no request under way, when it answered.
	since time.Time
	// worked is when it last gave readings.
	worked  time.Time
	request *request
	problem string
}

// A request ends with its context or with kubeletTimeout, and then closes done.
type request struct {
	done     chan struct{}
	readings map[types.UID]reading
	err      error
}

func newCounters(log logs.Logger, read func(context.Context, string) (map[types.UID]reading, error)) counters {
	const kubeletsAtOnce = 64
	return counters{log: log, read: read, turns: make(chan struct{}, kubeletsAtOnce)}
}

// count asks each node that runs one of pods, once.
func (c *counters) count(ctx context.Context, pods []*object.Pod, now time.Time) {
	c.follow(pods, now)
	onNode, nodes := map[string][]*object.Pod{}, map[string]*source{}
	for _, pod := range pods {
		onNode[pod.Node] = append(onNode[pod.Node], pod)
	}
	var asked []*request
	for node := range onNode {
		s := c.nodes[node]
		if s == nil {
			s = &source{}
		}
		nodes[node] = s
		if age := now.Sub(s.since); s.request == nil && (age >= readEvery || age >= readEvery/2 && !c.evidence(onNode[node], nil, 0, now).Counted) {
			s.since, s.request = now, c.ask(ctx, node)
			asked = append(asked, s.request)
		}
	}
	patience, stop := context.WithTimeout(ctx, roundPatience)
	defer stop()
	for _, r := range asked {
		select {
		case <-r.done:
		case <-patience.Done():
		}
	}
	c.nodes, c.problems, c.late = nodes, map[string]string{}, map[string]bool{}
	for node, s := range nodes {
		c.collect(s, onNode[node], now)
		c.late[node] = s.problem != "" || s.request != nil && now.Sub(s.since) >= readEvery
		// A container that is being removed can fail its whole node's read. The next readings cover the gap.
		if now.Sub(s.worked) > staleAfter {
			c.problems[node] = s.problem
		}
	}
}

func (c *counters) ask(ctx context.Context, node string) *request {
	r, read, turns := &request{done: make(chan struct{})}, c.read, c.turns
	go func() {
		defer close(r.done)
		turns <- struct{}{}
		defer func() { <-turns }()
		ctx, cancel := context.WithTimeout(ctx, kubeletTimeout)
		defer cancel()
		r.readings, r.err = read(ctx, node)
	}()
	return r
}

// collect takes a node's answer, if it has come.
func (c *counters) collect(s *source, pods []*object.Pod, now time.Time) {
	r := s.request
	if r == nil {
		return
	}
	select {
	case <-r.done:
	default:
		return
	}
	if r.err != nil {
		*s = source{since: now, worked: s.worked, problem: r.err.Error()}
		c.log.WarnWith("Cannot read traffic counters", "error", s.problem, "cause", fault.Line(r.err))
		return
	}
	*s = source{since: now, worked: now}
	for _, pod := range pods {
		if next, ok := r.readings[pod.UID]; ok {
			c.note(pod.UID, next, now)
		}
	}
}
