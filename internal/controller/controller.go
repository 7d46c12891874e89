package controller

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/torpor/torpor/internal/cache"
	"github.com/torpor/torpor/internal/events"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/logs"
	"github.com/torpor/torpor/internal/routing"
)

const (
	workers = 8
	// stepTimeout outlasts the 10 s for which the API server waits for a webhook by default.
	stepTimeout = 15 * time.Second
)

// A controller lasts for one term of the Lease, so each holder starts its waits afresh.
type controller struct {
	cache   *cache.Cache
	log     logs.Logger
	queue   kube.Queue
	metrics *Metrics
	events  *events.Publisher
	pace    *rate.Limiter

	// The queue gives a key to one worker at a time, so only the map needs the lock.
	mu       sync.Mutex
	memories map[types.UID]*memory

	ports  portKeeper
	patrol patrol
}

func newController(cache *cache.Cache, metrics *Metrics, log logs.Logger) *controller {
	return &controller{
		cache: cache, metrics: metrics, log: log, pace: newPace(), memories: map[types.UID]*memory{},
		queue: newQueue(), ports: portKeeper{queue: newQueue(), needs: map[types.UID]need{}},
	}
}

func newQueue() kube.Queue {
	return workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[types.UID](5*time.Millisecond, 5*time.Second))
}

func (c *controller) run(ctx context.Context) {
	c.events = events.NewPublisher(c.cache.Clients, c.log)
	defer c.events.Close()
	defer c.cache.Subscribe(c.notify)()
	c.patrol.standing = c.cache.Standing(time.Now())
	c.queue.Add(cache.Everything)
	c.queue.AddAfter(patrolKey, patrolEvery)
	defer c.metrics.lead()()
	// A lost table is rebuilt from the redirects before any step takes one away. If this fails, the queue tries again.
	_ = c.work(ctx, c.ports.queue, cache.PortTable)
	var allocating sync.WaitGroup
	defer allocating.Wait()
	allocating.Go(func() {
		kube.Work(ctx, c.ports.queue, 1, func(key types.UID) error { return c.work(ctx, c.ports.queue, key) })
	})
	kube.Work(ctx, c.queue, workers, func(key types.UID) error { return c.work(ctx, c.queue, key) })
}

// notify takes in a change. To go through the port table costs time for each app, so that waits for the patrol unless the
// stored table needs repair.
func (c *controller) notify(key types.UID) {
	c.ports.stale.Store(true)
	if table := c.cache.Ports(); key != cache.PortTable {
		c.queue.Add(key)
	} else if table.Unsaved || table.Lost() {
		c.ports.ask()
	}
}

func (c *controller) work(term context.Context, queue kube.Queue, key types.UID) error {
	defer c.cache.Work.Begin("a step of the controller")()
	ctx, cancel := context.WithTimeout(term, stepTimeout)
	defer cancel()
	after, err := c.reconcile(ctx, key)
	if err == nil && after > 0 {
		queue.AddAfter(key, after)
	} else if err != nil && !isRace(err) && term.Err() == nil {
		c.log.WarnWith("A step failed, and will be tried again", "key", string(key), "error", err.Error())
	}
	return err
}

// isRace reports whether a write lost to another, which the cache is about to show.
func isRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

// reconcile returns when to look again although nothing has changed.
func (c *controller) reconcile(ctx context.Context, key types.UID) (time.Duration, error) {
	switch {
	case !c.cache.Live():
		c.forget(key)
		return time.Second, nil
	case key == cache.Everything:
		c.ports.ask()
		for _, uid := range c.cache.NeedingAttention() {
			c.queue.Add(uid)
		}
		return 0, nil
	case key == patrolKey:
		c.goOnPatrol(time.Now())
		return patrolEvery, nil
	case key == cache.PortTable:
		return c.keepPorts(ctx)
	}
	if a := c.cache.App(key); a != nil {
		return c.step(ctx, a)
	}
	if cron := c.cache.CronJob(key, time.Now()); cron != nil {
		return 0, c.pause(ctx, cron)
	}
	if one, orphan := c.cache.Switched(key, time.Now()); one != nil {
		return 0, c.tidy(ctx, one, orphan)
	}
	if c.drop(key); c.cache.UnreadApps() != "" {
		return 0, nil // It may be of that kind. The end of this brings a look at everything.
	}
	return 0, c.sweep(ctx, key)
}

// sweep restores what is still redirected for a workload that is gone.
func (c *controller) sweep(ctx context.Context, uid types.UID) error {
	for _, left := range c.cache.Leftovers(uid, nil) {
		if !c.cache.Serves(left.Objects()[0].GetNamespace(), time.Now()) {
			continue
		}
		for _, write := range left.Writes(routing.Goal{Position: routing.PodsOnly}) {
			if err := c.cache.Reroute(ctx, write); err != nil {
				return err
			}
		}
	}
	return nil
}
