package reconcile

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/torpor/torpor/internal/cluster"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/logs"
	"github.com/torpor/torpor/internal/route"
)

const (
	workers     = 8
	stepTimeout = 10 * time.Second
	// resync catches what only time changes, such as an install that is abandoned.
	resync = 30 * time.Second
	// portsKey stands for the port table in the queue.
	portsKey types.UID = "ports"
)

// A reconciler lasts for one term of the Lease, so each holder starts its waits afresh.
type reconciler struct {
	cache   *cluster.Cache
	log     logs.Logger
	queue   kube.Queue
	metrics *Metrics
	events  *events
	pace    *rate.Limiter

	// The queue gives a key to one worker at a time, so only the map needs the lock.
	mu       sync.Mutex
	memories map[types.UID]*memory

	allocator route.Allocator
}

func newReconciler(cache *cluster.Cache, metrics *Metrics, log logs.Logger) *reconciler {
	return &reconciler{
		cache: cache, metrics: metrics, log: log, pace: newPace(), memories: map[types.UID]*memory{},
		queue: workqueue.NewTypedRateLimitingQueue(
			workqueue.NewTypedItemExponentialFailureRateLimiter[types.UID](5*time.Millisecond, 5*time.Second)),
	}
}

func (r *reconciler) run(ctx context.Context) {
	r.events = newEvents(r.cache.Clients, r.log)
	defer r.events.close()
	defer r.cache.Subscribe(r.queue.Add)()
	r.queue.Add(cluster.Everything)
	r.metrics.held.Store(r.cache)
	defer r.metrics.held.Store(nil)
	// A lost table is rebuilt from the redirects before any step takes one away. If this fails, the queue tries again.
	_ = r.work(ctx, portsKey)
	kube.Work(ctx, r.queue, workers, func(key types.UID) error { return r.work(ctx, key) })
}

func (r *reconciler) work(term context.Context, key types.UID) error {
	ctx, cancel := context.WithTimeout(term, stepTimeout)
	defer cancel()
	after, err := r.reconcile(ctx, key)
	if err == nil && after > 0 {
		r.queue.AddAfter(key, after)
	} else if err != nil && !isRace(err) && term.Err() == nil {
		r.log.WarnWith("A step failed, and will be tried again", "key", string(key), "error", err.Error())
	}
	return err
}

// isRace reports whether a write lost to another, which the cache is about to show.
func isRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

// reconcile returns when to look again although nothing has changed.
func (r *reconciler) reconcile(ctx context.Context, key types.UID) (time.Duration, error) {
	switch {
	case !r.cache.Live():
		r.forget(key)
		return time.Second, nil
	case key == cluster.Everything:
		r.queue.Add(portsKey)
		for _, uid := range r.cache.Concerned() {
			r.queue.Add(uid)
		}
		return resync, nil
	case key == portsKey:
		return 0, r.allocate(ctx, time.Now())
	}
	if a := r.cache.App(key); a != nil {
		return r.step(ctx, a)
	}
	if cron := r.cache.CronJob(key, time.Now()); cron != nil {
		return 0, r.pause(ctx, cron)
	}
	r.forget(key)
	return 0, r.sweep(ctx, key)
}

// sweep restores what is still redirected for a workload that is gone.
func (r *reconciler) sweep(ctx context.Context, uid types.UID) error {
	for _, left := range r.cache.Leftovers(uid, nil) {
		if !r.cache.Serves(cluster.Members(left)[0].GetNamespace(), time.Now()) {
			continue
		}
		for _, write := range left.Writes(route.Goal{Position: route.Direct}) {
			if err := r.cache.Reroute(ctx, write); err != nil {
				return err
			}
		}
	}
	return nil
}
