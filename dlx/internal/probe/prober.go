package probe

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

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
	ip     string
	checks []model.Check
	eager  bool
	began  time.Time
	// running says for each run of a container when it was first seen running. That is after its start, by any clock.
	running map[string]time.Time
	// streaks counts the passes in a row of each probe.
	streaks map[*corev1.Probe]int32
	stop    context.CancelFunc
	passing atomic.Bool
}

// newProber returns nil for a pod whose readiness only the kubelet can tell. last is the pod's prober so far, or nil.
func newProber(pod *model.Pod, eager bool, last *prober) *prober {
	if pod.KubeletOnly || len(pod.Checks) == 0 || len(pod.IPs) == 0 {
		return nil
	}
	p := &prober{ip: pod.IPs[0], checks: pod.Checks, eager: eager, began: time.Now(), running: map[string]time.Time{}, streaks: map[*corev1.Probe]int32{}}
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
	byOpenPort := slices.ContainsFunc(p.checks, func(check model.Check) bool {
		return slices.ContainsFunc(check.Probes, func(probe *corev1.Probe) bool { return probe.TCPSocket != nil })
	})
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
		if p.streaks[probe]++; !passes(ctx, p.ip, check.Ports, probe) {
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
func (p *prober) mayRun(check model.Check, probe *corev1.Probe) bool {
	delay := time.Duration(probe.InitialDelaySeconds) * time.Second
	// Even an eager prober heeds the delay of a tcpSocket probe, since an open port says little.
	if p.eager && (probe.TCPSocket == nil || delay == 0) {
		return true
	}
	return check.Running && time.Since(p.running[check.Run]) >= delay
}
