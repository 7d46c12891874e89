package probe

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/model"
)

// The pause between rounds is a hundredth of the time that the start has taken so far, within these bounds.
const (
	shortestPause = 25 * time.Millisecond
	longestPause  = time.Second
	// passedPause is the shortest pause for a pod that takes traffic already.
	passedPause = 250 * time.Millisecond
)

// A prober probes one pod, for as long as its checks stay the same.
type prober struct {
	dial   Dialer
	ip     string
	checks []model.Check
	eager  bool
	began  time.Time
	// running says for each run of a container when it was first seen running. That is after its start, by any clock.
	running map[string]time.Time
	// streaks counts the passes in a row of each probe.
	streaks map[*model.Probe]int32
	stop    context.CancelFunc
	passing atomic.Bool
}

// newProber returns nil for a pod whose readiness only the kubelet can tell. last is the pod's prober so far, or nil.
func newProber(dial Dialer, pod *model.Pod, eager bool, last *prober) *prober {
	if pod.KubeletOnly || len(pod.Gates()) > 0 || len(pod.Checks) == 0 || len(pod.IPs) == 0 {
		return nil
	}
	p := &prober{dial: dial, ip: pod.IPs[0], checks: pod.Checks, eager: eager, began: time.Now(), running: map[string]time.Time{},
		streaks: map[*model.Probe]int32{}}
	for _, check := range pod.Checks {
		if last != nil && !last.running[check.Run].IsZero() {
			p.running[check.Run] = last.running[check.Run]
		} else if check.Running {
			p.running[check.Run] = p.began
		}
	}
	return p
}

func (p *prober) run(ctx context.Context, notify func()) {
	for {
		passing := p.round(ctx)
		if p.passing.Swap(passing) != passing {
			notify()
		}
		pause := min(max(time.Since(p.began)/100, shortestPause), longestPause)
		if passing {
			pause = max(pause, passedPause)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (p *prober) verdict() Verdict {
	onlyConnects := func(probe *model.Probe) bool { return probe.TCPSocket != nil && probe.Store.Protocol == 0 }
	byOpenPort := slices.ContainsFunc(p.checks, func(check model.Check) bool { return slices.ContainsFunc(check.Probes, onlyConnects) })
	switch {
	case !p.passing.Load():
		return NotReady
	case byOpenPort && !p.eager:
		return ReadyForHTTP
	}
	return Ready
}

func (p *prober) round(ctx context.Context) bool {
	return !slices.ContainsFunc(p.checks, func(check model.Check) bool { return !p.passes(ctx, check) })
}

func (p *prober) passes(ctx context.Context, check model.Check) bool {
	for _, probe := range check.Probes {
		if !p.mayRun(check, probe) {
			return false
		}
		// MySQL blocks a host that has left too many handshakes unfinished.
		if probe.Store.Protocol == model.MySQL && p.streaks[probe] >= max(probe.SuccessThreshold, 1) {
			continue
		}
		asked := *probe
		if p.eager && probe.TCPSocket != nil {
			asked.Store = model.StorePort{} // Its owner has said that an open port is enough.
		}
		p.streaks[probe]++
		if !p.dial.passes(ctx, p.ip, check.Ports, &asked) {
			p.streaks[probe] = 0
			return false
		}
		if !p.eager && p.streaks[probe] < probe.SuccessThreshold {
			return false
		}
	}
	return check.Running || len(check.Probes) > 0
}

// mayRun reports whether it is time for a probe. Until its container is reported running, whatever answers may be an
// init container, or may wait for its postStart hook.
func (p *prober) mayRun(check model.Check, probe *model.Probe) bool {
	delay := time.Duration(probe.InitialDelaySeconds) * time.Second
	// Even an eager prober heeds the delay of a tcpSocket probe, since an open port says little.
	if p.eager && (probe.TCPSocket == nil || delay == 0) {
		return true
	}
	return check.Running && time.Since(p.running[check.Run]) >= delay
}

// A Verdict says which callers a starting pod may get.
type Verdict int

const (
	// NotReady is for none.
	NotReady Verdict = iota
	// ReadyForHTTP is for callers that speak HTTP. All that is known is that a port is open: a web server then keeps a
	// request until it can answer, but a database turns its callers away while it starts up.
	ReadyForHTTP
	// Ready is for all.
	Ready
)

// A Set probes the starting pods of one app. Its methods are for one goroutine at a time.
type Set struct {
	dial    Dialer
	notify  func()
	running sync.WaitGroup
	pods    map[types.UID]*prober
}

// NewSet returns a set that calls notify, which must not block, when a verdict changes.
func NewSet(dial Dialer, notify func()) *Set { return &Set{dial: dial, notify: notify} }

// Follow probes these pods from now on, and no others. Unless it is eager, it departs from the kubelet only in how
// often it probes.
func (s *Set) Follow(pods []*model.Pod, eager bool) {
	next := map[types.UID]*prober{}
	for _, pod := range pods {
		p := s.pods[pod.UID]
		switch fresh := newProber(s.dial, pod, eager, p); {
		case fresh == nil:
		case p != nil && p.ip == fresh.ip && p.eager == eager && reflect.DeepEqual(p.checks, fresh.checks):
			next[pod.UID] = p
		default:
			ctx, stop := context.WithCancel(context.Background())
			next[pod.UID], fresh.stop = fresh, stop
			s.running.Go(func() { fresh.run(ctx, s.notify) })
		}
	}
	for uid, p := range s.pods {
		if next[uid] != p {
			p.stop()
		}
	}
	s.pods = next
}

// Verdict returns what the last round of a pod's probes has shown.
func (s *Set) Verdict(pod types.UID) Verdict {
	if s.pods[pod] == nil {
		return NotReady
	}
	return s.pods[pod].verdict()
}

// Close stops all probing.
func (s *Set) Close() {
	s.Follow(nil, false)
	s.running.Wait()
}
