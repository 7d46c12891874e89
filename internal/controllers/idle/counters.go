package idle

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/internal/process/logs"
)

const (
	// A kubelet has no news more often than readEvery. While one of its pods has no rate yet, it is asked twice as often.
	readEvery = 10 * time.Second
	// roundPatience is how long a round waits for the kubelets. A later round takes a slower one's answer, so that a
	// node in trouble holds up no other.
	roundPatience = 2 * time.Second
	// kubeletTimeout is long, because a kubelet that is starting many pods waits for their runtime before it answers.
	kubeletTimeout = time.Minute
	// sessionsKept is how long the sessions of a node are remembered after it was last asked.
	sessionsKept = 7 * 24 * time.Hour
)

// counters are the Source of what kubelets count: bytes, CPU, processes and sessions. They keep a meter supplied from the kubelets.
type counters struct {
	meter
	log   logs.Logger
	read  func(ctx context.Context, node string) (nodeReading, error)
	nodes map[string]*nodeState
	// sessions outlast a node's last app, so that the next is known to be younger than they are.
	sessions map[string]*sessionLog
	// unclaimed has the nodes with a port-forward of which no pod shows a trace.
	unclaimed map[string]bool
	relays    map[types.UID]relayLog
	// resting has the bytes a second that an app has received while nothing that it calls had other work. It outlasts a sleep.
	resting map[types.UID]float64
	// turns has an element for each request that is under way.
	turns chan struct{}
}

// A nodeState is how the reading of one node's kubelet stands.
type nodeState struct {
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
	readings nodeReading
	err      error
}

func newCounters(log logs.Logger, read func(context.Context, string) (nodeReading, error)) counters {
	const kubeletsAtOnce = 64
	return counters{log: log, read: read, turns: make(chan struct{}, kubeletsAtOnce), sessions: map[string]*sessionLog{},
		relays: map[types.UID]relayLog{}, resting: map[types.UID]float64{}}
}

func (c *counters) Gather(ctx context.Context, cluster *observe.Cluster, apps []*app.App, now time.Time) {
	var pods []*model.Pod
	relays := map[types.UID]relayLog{}
	for _, a := range apps {
		// Counting starts before judging can, so that a rate is there by then.
		if s := a.Settings; len(s.Metrics) == 0 || s.DryRun {
			pods = append(pods, slices.DeleteFunc(cluster.Pods(a.Workload), func(pod *model.Pod) bool { return !metered(pod) })...)
			relays[a.Workload.UID] = c.relays[a.Workload.UID]
		}
	}
	c.relays = relays
	maps.DeleteFunc(c.resting, func(uid types.UID, _ float64) bool { return !cluster.Has(uid) })
	c.count(ctx, pods, now)
}

// count asks each node that runs one of pods, once.
func (c *counters) count(ctx context.Context, pods []*model.Pod, now time.Time) {
	c.follow(pods, now)
	onNode, nodes := map[string][]*model.Pod{}, map[string]*nodeState{}
	for _, pod := range pods {
		onNode[pod.Node] = append(onNode[pod.Node], pod)
	}
	var asked []*request
	for node := range onNode {
		s := c.nodes[node]
		if s == nil {
			s = &nodeState{}
		}
		nodes[node] = s
		if age := now.Sub(s.since); s.request == nil &&
			(age >= readEvery || age >= readEvery/2 && !c.evidence(onNode[node], nil, 0, now).Counted) {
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
	c.nodes, c.problems, c.late, c.unclaimed = nodes, map[string]string{}, map[string]bool{}, map[string]bool{}
	maps.DeleteFunc(c.sessions, func(_ string, log *sessionLog) bool { return now.Sub(log.heard) > sessionsKept })
	for node, s := range nodes {
		c.collect(s, node, onNode[node], now)
		if log := c.sessions[node]; log != nil {
			traces := model.Count(onNode[node], func(pod *model.Pod) bool { return new(c.counters[pod.UID].work).mayHaveForward() })
			c.unclaimed[node] = log.last.open[forward] > float64(traces)
		}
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
func (c *counters) collect(s *nodeState, node string, pods []*model.Pod, now time.Time) {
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
		if s.problem != r.err.Error() {
			c.log.WarnWith("Cannot read traffic counters", "error", r.err.Error(), "cause", fault.Line(r.err))
		}
		*s = nodeState{since: now, worked: s.worked, problem: r.err.Error()}
		return
	}
	log := &sessionLog{}
	if r.readings.sessions != nil {
		log = cmp.Or(c.sessions[node], log)
		log.note(*r.readings.sessions, now)
		c.sessions[node] = log
	} else {
		delete(c.sessions, node)
	}
	if r.readings.sessions == nil && s.worked.IsZero() {
		c.log.WarnWith("Cannot see kubectl exec and port-forward: the autoscaler needs get on nodes/metrics", "node", node)
	}
	*s = nodeState{since: now, worked: now}
	for _, pod := range pods {
		if next, ok := r.readings.pods[pod.UID]; ok {
			c.note(pod, next, log.mayLeadTo(next.work.started), now)
		}
	}
}
