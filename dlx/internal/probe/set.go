package probe

import (
	"context"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/model"
)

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
	notify  func()
	running sync.WaitGroup
	pods    map[types.UID]*prober
}

// NewSet returns a set that calls notify, which must not block, when a verdict changes.
func NewSet(notify func()) *Set { return &Set{notify: notify} }

// Follow probes these pods from now on, and no others. Unless it is eager, it departs from the kubelet only in how
// often it probes.
func (s *Set) Follow(pods []*model.Pod, eager bool) {
	next := map[types.UID]*prober{}
	for _, pod := range pods {
		p := s.pods[pod.UID]
		switch fresh := newProber(pod, eager, p); {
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
