package cache

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/app"
)

const mostDoubts = 50000

// A Subset has the apps with some quality. To list them costs nothing for the others, unless those have changed.
type Subset struct {
	cache *Cache
	has   func(*app.App) bool
	// Close stops its following of changes.
	Close func()

	mu sync.Mutex
	// doubtful has its members, and the apps that have changed since it was last listed.
	doubtful map[types.UID]struct{}
}

// NewSubset follows the apps for which has holds. That must depend on nothing but the app.
func (c *Cache) NewSubset(has func(*app.App) bool) *Subset {
	s := &Subset{cache: c, has: has, doubtful: map[types.UID]struct{}{Everything: {}}}
	s.Close = c.Subscribe(s.doubt)
	return s
}

func (s *Subset) doubt(uid types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// One that is seldom listed would otherwise remember every Job that has ever run.
	if len(s.doubtful) > mostDoubts {
		s.doubtful, uid = map[types.UID]struct{}{}, Everything
	}
	s.doubtful[uid] = struct{}{}
}

// Apps returns the members that are known, and that this install manages. It is for one goroutine at a time.
func (s *Subset) Apps(now time.Time) (apps []*app.App) {
	s.mu.Lock()
	uids := s.doubtful
	s.doubtful = map[types.UID]struct{}{}
	s.mu.Unlock()
	if _, all := uids[Everything]; all {
		for _, uid := range s.cache.Workloads() {
			uids[uid] = struct{}{}
		}
	}
	for uid := range uids {
		if a := s.cache.App(uid); a != nil && a.Known() && s.has(a) {
			if s.doubt(uid); s.cache.Manages(a, now) {
				apps = append(apps, a)
			}
		}
	}
	return apps
}

// Workloads returns the UIDs of all, enrolled or not.
func (c *Cache) Workloads() (uids []types.UID) {
	for _, m := range c.workloads() {
		for _, one := range m.All() {
			uids = append(uids, one.UID)
		}
	}
	return uids
}
