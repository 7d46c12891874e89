package controller

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cache"
)

// The controller looks at an app when something about it changes, or a deadline of its own comes. The patrol is for what
// neither tells of, and its cost at rest does not grow with the number of apps.

const (
	// patrolKey stands for the patrol in the queue.
	patrolKey   types.UID = "patrol"
	patrolEvery           = 30 * time.Second
	// patrolApps is how many apps get a look at each patrol, by turns, although nothing says that they need one.
	patrolApps = 100
)

type patrol struct {
	// standing is that of the installs at the last patrol.
	standing string
	// ahead are the apps whose turn is still to come.
	ahead []types.UID
}

// next returns the apps whose turn it is. all lists them, and is called once for each time round.
func (p *patrol) next(all func() []types.UID) (turn []types.UID) {
	if len(p.ahead) == 0 {
		p.ahead = all()
	}
	count := min(len(p.ahead), patrolApps)
	turn, p.ahead = p.ahead[:count], p.ahead[count:]
	return turn
}

func (c *controller) goOnPatrol(now time.Time) {
	if standing := c.cache.Standing(now); standing != c.patrol.standing {
		c.patrol.standing = standing
		c.queue.Add(cache.Everything)
	}
	if c.ports.stale.Load() {
		c.ports.reviewDue.Store(true)
		c.ports.ask()
	}
	for _, uid := range c.patrol.next(c.cache.NeedingAttention) {
		c.queue.Add(uid)
	}
}
