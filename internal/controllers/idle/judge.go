package idle

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/controllers/loop"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/room"
)

// reviewTimeout bounds the writes for one group, and the queries of one round.
const reviewTimeout = 30 * time.Second

// ErrStale means that the cache may be far behind.
var ErrStale = errors.New("the API server is out of reach, so no app is judged idle")

// A Judge decides which apps are due to sleep. Only one goroutine at a time may call Review or Run.
type Judge struct {
	*loop.Env
	options Options
	sources []Source
	warm    atomic.Pointer[WarmApps]
	// memories has one for each app that the last round has judged.
	memories map[types.UID]memory
}

// WarmApps are those that a round has found idle, and has left up for their torpor/keep-warm.
type WarmApps map[types.UID]room.Warmth

// A memory is what the judge keeps of an app from round to round.
type memory struct {
	// lastUse is by the sources, and anyUse by those and the DLX pods, which replicas names.
	lastUse, anyUse time.Time
	replicas        string
	clock           lifecycle.IdleClock
	// inUse means that a source has kept it up, and busy that its traffic has.
	inUse, busy bool
}

// A Sleeper is an app to request sleep for.
type Sleeper struct {
	*app.App
	// IdleFor goes into the request.
	IdleFor time.Duration
}

// NewJudge returns a judge that knows nothing yet.
func NewJudge(env *loop.Env, options Options) (*Judge, error) {
	sources, err := newSources(env, options)
	j := &Judge{Env: env, options: options, sources: sources}
	j.warm.Store(&WarmApps{})
	return j, err
}

// Warm returns the verdict of the last round, which must not be changed.
func (j *Judge) Warm() WarmApps { return *j.warm.Load() }

// Review is one round. It moves apps between Awake and Drowsy, and returns those that are due to sleep: one for each
// group, which the others follow.
func (j *Judge) Review(ctx context.Context, apps []*app.App) ([]Sleeper, error) {
	if !j.Live() {
		j.warm.Store(&WarmApps{})
		return nil, ErrStale
	}
	running := slices.DeleteFunc(slices.Clone(apps), func(a *app.App) bool {
		return a.Record == nil || a.Workload.Size == 0 || a.Record.IsPaused()
	})
	for _, source := range j.sources {
		end := j.Work.Begin("the gathering of evidence")
		source.Gather(ctx, j.Cluster, running, time.Now())
		end()
	}
	round := round{Judge: j, reviewed: map[types.UID]memory{}, found: WarmApps{}, circles: newCircles(j.Cluster, j.memories, time.Now())}
	var due []Sleeper
	for _, stale := range running {
		a := j.App(stale.Workload.UID)
		if _, done := round.reviewed[stale.Workload.UID]; a == nil || done {
			continue
		}
		group := j.GroupOf(a)
		if len(group.Apps) == 0 {
			group.Apps = []*app.App{a}
		}
		sleeper := round.review(ctx, group)
		if sleeper.App != nil {
			due = append(due, sleeper)
		}
	}
	j.memories = round.reviewed
	j.warm.Store(&round.found)
	return due, nil
}

// A round is one call of Review.
type round struct {
	*Judge
	reviewed map[types.UID]memory
	found    WarmApps
	circles  circles
}

// review judges apps that sleep as one. If they are due to, it returns the one to request sleep for.
func (r round) review(ctx context.Context, group app.Group) (sleeper Sleeper) {
	defer r.Work.Begin("the judging of an app")()
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	now := time.Now()
	var groupPods []*model.Pod
	if len(group.Apps)+len(group.Jobs) > 1 {
		groupPods = r.GroupPods(group)
	}
	members := make([]lifecycle.Member, len(group.Apps))
	for i, a := range group.Apps {
		m := &members[i]
		kept := r.memories[a.Workload.UID]
		m.Seen, m.Evidence.LastUse, m.Evidence.UseEnded = r.Snapshot(a, "", now).Observation, kept.lastUse, kept.inUse
		if replicas := namesOf(m.Seen.Replicas); replicas != kept.replicas {
			// Use outlives the DLX pod that has reported it.
			kept.lastUse, kept.replicas, m.Evidence.LastUse = kept.anyUse, replicas, kept.anyUse
		}
		if since := kept.clock.Read(&m.Seen, now); !m.Seen.InDryRun() {
			m.Evidence.LastUse = lifecycle.Latest(kept.lastUse, since)
		}
		r.reviewed[a.Workload.UID] = kept
		subject := r.circles.subject(a, group, groupPods, &m.Seen)
		for _, source := range r.sources {
			m.Evidence = m.Evidence.And(source.Evidence(subject, now))
		}
	}
	verdict := lifecycle.JudgeGroup(members, now)
	for i, a := range group.Apps {
		kept, evidence := r.reviewed[a.Workload.UID], members[i].Evidence
		kept.lastUse, kept.anyUse, kept.inUse = evidence.SourcesUse, evidence.LastUse, evidence.KeepAwake.Exists()
		kept.busy = evidence.Busy || a.Settings.DryRun && evidence.ShowsUse()
		r.reviewed[a.Workload.UID] = kept
		if step := verdict.Steps[i]; step.Action == lifecycle.Save {
			err := r.Write.Save(ctx, a.Workload, step)
			if err != nil && !apierrors.IsConflict(err) {
				r.Log.WarnWith("Cannot record an app's traffic", "app", a.Workload.Title(), "error", err.Error())
			}
		}
		if verdict.Warm {
			r.found[a.Workload.UID] = room.Warmth{LastUse: members[i].Evidence.LastUse, IdleFor: verdict.IdleFor}
		}
		if verdict.Sleeper == &members[i] {
			sleeper = Sleeper{a, verdict.IdleFor}
		}
	}
	return sleeper
}

func namesOf(replicas []lifecycle.Replica) (names string) {
	for _, replica := range replicas {
		names += replica.Name + " "
	}
	return names
}
