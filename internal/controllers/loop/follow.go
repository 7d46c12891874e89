package loop

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/observe"
)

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
	// Stale may be nil. See Serve.
	Stale func(types.UID)
}

// Follow has each object looked at: at first, when it changes, and on patrol. It returns once ctx has ended.
func (e *Env) Follow(ctx context.Context, queue kube.Queue, objects Objects) {
	const workers = 8
	everything := kube.NewSignal()
	defer objects.Changed.Subscribe(queue.Add)()
	defer e.Changes.Everything.Subscribe(everything.Raise)()
	everything.Raise()
	add := func(uids []types.UID) {
		for _, uid := range uids {
			queue.Add(uid)
		}
	}
	var round patrol
	standing := e.Standing(time.Now())
	goOnPatrol := func(context.Context) {
		if now := e.Standing(time.Now()); now != standing {
			standing = now
			everything.Raise()
		}
		add(round.next(objects.List))
	}
	if objects.Stale == nil {
		objects.Stale = func(types.UID) {}
	}
	All(ctx,
		func(ctx context.Context) { e.Serve(ctx, queue, workers, objects.Look, objects.Stale) },
		func(ctx context.Context) { everything.Each(ctx, func() { add(objects.List()) }) },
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
