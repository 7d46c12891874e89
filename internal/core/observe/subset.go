package observe

import (
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
)

const mostDoubts = 50000

// A Subset has the apps with some quality. To list them costs nothing for the others, unless those have changed.
type Subset struct {
	cluster *Cluster
	has     func(*app.App) bool
	// Close stops its following of changes.
	Close func()

	mu sync.Mutex
	// doubtful has its members, and the apps that have changed since it was last listed.
	doubtful map[types.UID]struct{}
	// doubtsAll means that any other app may be one too.
	doubtsAll atomic.Bool
}

// NewSubset follows the apps for which has holds. That must depend on nothing but the app.
func (c *Cluster) NewSubset(has func(*app.App) bool) *Subset {
	s := &Subset{cluster: c, has: has, doubtful: map[types.UID]struct{}{}}
	s.doubtsAll.Store(true)
	one, all := c.Changes.Workload.Subscribe(s.doubt), c.Changes.Everything.Subscribe(func() { s.doubtsAll.Store(true) })
	s.Close = func() { one(); all() }
	return s
}

func (s *Subset) doubt(uid types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// One that is seldom listed would otherwise remember every Job that has ever run.
	if s.doubtful[uid] = struct{}{}; len(s.doubtful) > mostDoubts {
		s.doubtful = map[types.UID]struct{}{}
		s.doubtsAll.Store(true)
	}
}

// Apps returns the members that are known, and that this install manages. It is for one goroutine at a time.
func (s *Subset) Apps(now time.Time) (apps []*app.App) {
	s.mu.Lock()
	uids := s.doubtful
	s.doubtful = map[types.UID]struct{}{}
	s.mu.Unlock()
	if s.doubtsAll.Swap(false) {
		for _, uid := range s.cluster.Workloads() {
			uids[uid] = struct{}{}
		}
	}
	for uid := range uids {
		if a := s.cluster.App(uid); a != nil && a.Known() && s.has(a) {
			if s.doubt(uid); s.cluster.Manages(a, now) {
				apps = append(apps, a)
			}
		}
	}
	return apps
}

// Workloads returns the UIDs of all, enrolled or not.
func (c *Cluster) Workloads() (all []types.UID) {
	for _, m := range c.Kinds() {
		all = append(all, uids(m.All())...)
	}
	return all
}
