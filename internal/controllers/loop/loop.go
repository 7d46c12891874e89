// Package loop has what the controllers share: their access to the cluster, and the running of a queue.
package loop

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/torpor/torpor/internal/cluster/cache"
	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/write"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/internal/process/logs"
)

// StepTimeout outlasts the 10 s for which the API server waits for a webhook by default.
const StepTimeout = 15 * time.Second

// Env is how a loop reads and writes the cluster.
type Env struct {
	*cache.Cache
	Write *write.Writer
	Log   logs.Logger
}

// Open returns an Env that must be closed. ctx bounds only the filling of its cache.
func Open(ctx context.Context, clients *kube.Clients, in *install.Install, refusals *write.Refusals, log logs.Logger) (*Env, error) {
	cached, err := cache.Open(ctx, clients, in)
	if err != nil {
		return nil, err
	}
	return &Env{cached, write.New(cached, refusals, log), log}, nil
}

// Close stops the watches and the Events.
func (e *Env) Close() {
	e.Cache.Close()
	e.Write.Close()
}

// A Look handles one object, and returns when to look again although nothing has changed, or 0.
type Look func(ctx context.Context, uid types.UID) (time.Duration, error)

// Serve gives what comes into a queue to look, until ctx ends. What fails comes again. While the cache may be far behind,
// stale, if given, is called in place of look.
func (e *Env) Serve(ctx context.Context, queue kube.Queue, workers int, look Look, stale func(types.UID)) {
	kube.Work(ctx, queue, workers, func(uid types.UID) error {
		if !e.Live() {
			if stale != nil {
				stale(uid)
			}
			queue.AddAfter(uid, time.Second)
			return nil
		}
		defer e.Work.Begin("a step of the controller")()
		bounded, cancel := context.WithTimeout(ctx, StepTimeout)
		defer cancel()
		after, err := look(bounded, uid)
		if err == nil && after > 0 {
			queue.AddAfter(uid, after)
		} else if err != nil && !IsRace(err) && ctx.Err() == nil {
			e.Log.WarnWith("A step failed, and will be tried again", "key", string(uid), "error", err.Error())
		}
		return err
	})
}

// IsRace reports whether a write lost to another, which the cache is about to show.
func IsRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

// IsDenied reports whether the server will not have a write as it is.
func IsDenied(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// All runs some functions side by side, and returns when all of them have.
func All(ctx context.Context, loops ...func(context.Context)) {
	var running sync.WaitGroup
	for _, run := range loops {
		running.Go(func() { run(ctx) })
	}
	running.Wait()
}

// An object gets a look when something about it changes, or a deadline of its own comes. The patrol is for what neither
// tells of, and its cost at rest does not grow with the number of objects.
const (
	// PatrolEvery is the pause between two patrols.
	PatrolEvery = 30 * time.Second
	// patrolKeys is how many objects get a look at each patrol, by turns.
	patrolKeys = 100
)

// Objects are what one loop looks after. Their UIDs are the keys of its queue.
type Objects struct {
	Changed *observe.Topic[types.UID]
	// List returns all that may need a look.
	List func() []types.UID
	Look Look
	// Stale is for Serve.
	Stale func(types.UID)
}

// Follow has each object looked at: at first, when it changes, and on patrol. It returns once ctx has ended.
func (e *Env) Follow(ctx context.Context, queue kube.Queue, objects Objects) {
	const workers = 8
	everything := kube.NewSignal()
	defer objects.Changed.Subscribe(queue.Add)()
	defer e.Changes.Everything.Subscribe(everything.Raise)()
	everything.Raise()
	add := func(list func() []types.UID) {
		// While the cache is stale, a look would only make the loop forget the object.
		for !e.Live() && kube.Pause(ctx, time.Second) { //nolint:revive // The condition waits.
		}
		for _, uid := range list() {
			queue.Add(uid)
		}
	}
	round, standing := patrol{}, e.Standing(time.Now())
	goOnPatrol := func(context.Context) {
		add(func() []types.UID { return round.next(objects.List) })
		if now := e.Standing(time.Now()); now != standing {
			standing = now
			everything.Raise()
		}
	}
	All(ctx,
		func(ctx context.Context) { e.Serve(ctx, queue, workers, objects.Look, objects.Stale) },
		func(ctx context.Context) { everything.Each(ctx, func() { add(objects.List) }) },
		func(ctx context.Context) { wait.UntilWithContext(ctx, goOnPatrol, PatrolEvery) })
}

// A patrol has the keys whose turn is still to come.
type patrol struct{ ahead []types.UID }

// next returns the keys whose turn it is. all lists them, and is called once for each time round.
func (p *patrol) next(all func() []types.UID) (turn []types.UID) {
	if len(p.ahead) == 0 {
		p.ahead = all()
	}
	count := min(len(p.ahead), patrolKeys)
	turn, p.ahead = p.ahead[:count], p.ahead[count:]
	return turn
}
