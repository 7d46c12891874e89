// Package makeroom makes the writes that package room decides on. It runs in the autoscaler, since only the judge there
// knows which apps are idle at present.
package makeroom

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster/cache"
	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/controllers/idle"
	"github.com/torpor/torpor/internal/controllers/loop"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/room"
)

const (
	// lookEvery catches what no signal tells of: the end of a turn, a new verdict, a change to a node.
	lookEvery = 500 * time.Millisecond
	// The pause after a round gathers changes. It is longer only once the rounds have taken more than their share of a core,
	// so the few that one pod brings do not wait for each other.
	leastPause            = 20 * time.Millisecond
	coreShare, mostAtOnce = 0.2, 500 * time.Millisecond
	// notesFor is how long a round goes on writing notes, which a pod that comes meanwhile has to wait for.
	notesFor     = 200 * time.Millisecond
	writeTimeout = 10 * time.Second
	retryPause   = 10 * time.Second
)

type maker struct {
	*loop.Env
	judge     *idle.Judge
	allocator room.Allocator

	watch  *cache.RoomWatch
	due    kube.Signal
	memory room.Memory
	// sawWarm means that some pod has lacked room ever since there was a warm app.
	sawWarm bool
	// draining passes on the apps whose busy-probes the end of a turn waits for.
	draining chan types.UID

	mu sync.Mutex
	// changed has the workloads that are concerned, or have changed since they were found not to be.
	changed map[types.UID]bool
}

// Run puts apps to sleep for pods that have no room, and keeps the queue of the apps that wait, until ctx ends.
func Run(ctx context.Context, env *loop.Env, judge *idle.Judge, allocator room.Allocator) {
	m := &maker{
		Env: env, judge: judge, allocator: allocator, watch: env.NewRoomWatch(), due: kube.NewSignal(),
		changed: map[types.UID]bool{}, draining: make(chan types.UID, mostDraining),
	}
	defer m.watch.Close()
	defer m.Changes.Room.Subscribe(m.due.Raise)()
	defer m.Changes.Everything.Subscribe(m.due.Raise)()
	defer m.Changes.Workload.Subscribe(func(uid types.UID) { m.mark(uid); m.due.Raise() })()
	m.mark(m.Workloads()...)
	loop.All(ctx, m.followProbes, m.makeRounds)
}

func (m *maker) makeRounds(ctx context.Context) {
	// Its tokens are microseconds.
	budget := rate.NewLimiter(coreShare*1e6, int(mostAtOnce.Microseconds()))
	for ctx.Err() == nil {
		pause := retryPause
		err := m.watch.Start(ctx)
		if err == nil {
			took := m.round(ctx)
			pause = max(leastPause, budget.ReserveN(time.Now(), int(min(took, mostAtOnce).Microseconds())).Delay())
		} else if ctx.Err() == nil {
			m.Log.WarnWith("Cannot watch nodes, quotas and volumes, so no app gives way yet", "error", err.Error())
		}
		kube.Pause(ctx, pause)
		m.due.Await(ctx, lookEvery)
	}
}

func (m *maker) mark(uids ...types.UID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, uid := range uids {
		m.changed[uid] = true
	}
}

// concerned returns the workloads that give a round something to do.
func (m *maker) concerned() (found []*app.App) {
	m.mu.Lock()
	uids := slices.Collect(maps.Keys(m.changed))
	m.changed = map[types.UID]bool{}
	m.mu.Unlock()
	for _, uid := range uids {
		if a := m.App(uid); a != nil && m.watch.Concerned(a) {
			found = append(found, a)
			m.mark(uid)
		}
	}
	return found
}

// round returns how long it took to decide.
func (m *maker) round(ctx context.Context) time.Duration {
	now, concerned, warm := time.Now(), m.concerned(), m.judge.Warm()
	ownApp := slices.ContainsFunc(concerned, func(a *app.App) bool { return a.Record != nil && m.Manages(a, now) })
	// Only a warm app would give way to anything else. Once one has, the memory must see what comes of that.
	m.sawWarm = (len(concerned) > 0 || m.watch.HasRefusedPods()) && (m.sawWarm || len(warm) > 0 || m.watch.HasPausedApps(now))
	if !m.watch.Live() || !ownApp && !m.sawWarm {
		m.memory = room.Memory{}
		return 0
	}
	end := m.Work.Begin("the making of room")
	cluster := m.watch.Cluster(concerned, warm, now)
	cluster.NextRequestID, cluster.Devices.Allocator = rand.Text()[:12], m.allocator
	writes := room.Decide(cluster, &m.memory, now)
	end()
	took := time.Since(now)
	for _, write := range writes {
		if write.CanWait && time.Since(now) > took+notesFor {
			m.due.Raise()
			break
		}
		if write.IfIdle && m.judge.LastWord(ctx, write.App).Exists() {
			m.due.Raise() // Another may go in its place.
			continue
		}
		saved := m.save(ctx, write.App, write.Step)
		if !saved {
			m.memory.Failed(write)
		}
	}
	m.passOnDraining(concerned)
	return took
}

// save reports whether it has made the write.
func (m *maker) save(ctx context.Context, a *app.App, step lifecycle.Step) bool {
	writing, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err := m.Write.Save(writing, a.Workload, step)
	if err != nil && !loop.IsRace(err) && ctx.Err() == nil {
		m.Log.WarnWith("Cannot write to an app to make room, and will try again", "app", a.Workload.Title(), "error", err.Error())
	}
	return err == nil
}

// The rest of this file lets a turn end only once the app's torpor/busy-probe says that its work has. A slow probe holds up no round.

const (
	mostDraining = 100
	probeEvery   = time.Second
)

func (m *maker) passOnDraining(apps []*app.App) {
	if len(m.draining) > 0 {
		return
	}
	for _, a := range apps {
		if a.Record != nil && a.Record.Request.AwaitsProbe && len(m.draining) < mostDraining {
			m.draining <- a.Workload.UID
		}
	}
}

func (m *maker) followProbes(ctx context.Context) {
	for kube.Pause(ctx, probeEvery) {
		for range len(m.draining) {
			a := m.App(<-m.draining)
			if a != nil && m.drained(a) && a.Record.Request.AwaitsProbe && !m.judge.AskProbes(ctx, a).Exists() {
				m.save(ctx, a, lifecycle.NoteProbeIdle(*a.Record))
			}
		}
	}
}

// drained reports whether no request is open that could still give the app's group new work.
func (m *maker) drained(own *app.App) bool {
	open := func(a *app.App) bool { return !m.Snapshot(a, "", time.Now()).Drained(time.Now()) }
	return !open(own) && !slices.ContainsFunc(m.GroupOf(own).Apps, func(a *app.App) bool { return a.Workload.Size > 0 && open(a) })
}
