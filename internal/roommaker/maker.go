// Package roommaker makes the writes that package room decides on. It runs in the autoscaler, since only the judge there
// knows which apps are idle at present.
package roommaker

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/cache"
	"github.com/torpor/torpor/internal/events"
	"github.com/torpor/torpor/internal/idle"
	"github.com/torpor/torpor/internal/keepawake"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/logs"
	"github.com/torpor/torpor/internal/room"
)

const (
	// lookEvery catches what no signal tells of: the end of a turn, a new verdict, a change to a node.
	lookEvery = 500 * time.Millisecond
	// The pause after a round gathers changes. It is a multiple of the time to decide, which bounds the share of a core.
	leastPause, pauseFactor = 20 * time.Millisecond, 4
	// notesFor is how long a round goes on writing notes, which a pod that comes meanwhile has to wait for.
	notesFor     = 200 * time.Millisecond
	writeTimeout = 10 * time.Second
	retryPause   = 10 * time.Second
)

// A Maker puts apps to sleep for pods that have no room, and keeps the queue of the apps that wait.
type Maker struct {
	Cache  *cache.Cache
	Events *events.Publisher
	Log    logs.Logger
	// Warm returns the judge's last verdict.
	Warm func() idle.WarmApps
	// LastWord asks an app's query and its group's busy-probes, and AskProbes only those.
	LastWord, AskProbes func(context.Context, *app.App) keepawake.Reason

	watch  *cache.RoomWatch
	memory room.Memory
	// sawWarm means that some pod has lacked room ever since there was a warm app.
	sawWarm bool
	// draining passes on the apps whose busy-probes the end of a turn waits for.
	draining chan types.UID

	mu sync.Mutex
	// changed has the workloads that are concerned, or have changed since they were found not to be.
	changed map[types.UID]bool
}

// Run returns when ctx ends.
func (m *Maker) Run(ctx context.Context) {
	m.watch, m.changed, m.draining = m.Cache.NewRoomWatch(), map[types.UID]bool{}, make(chan types.UID, mostDraining)
	defer m.Cache.Subscribe(func(uid types.UID) {
		m.mark(uid)
		m.watch.Changed().Raise()
	})()
	defer m.watch.Close()
	m.mark(m.Cache.Workloads()...)
	var probing sync.WaitGroup
	defer probing.Wait()
	probing.Go(func() { m.followProbes(ctx) })
	for {
		pause := retryPause
		if err := m.watch.Start(ctx); err == nil {
			pause = max(leastPause, pauseFactor*m.round(ctx))
		} else if ctx.Err() == nil {
			m.Log.WarnWith("Cannot watch nodes, quotas and volumes, so no app gives way yet", "error", err.Error())
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		select {
		case <-ctx.Done():
			return
		case <-m.watch.Changed():
		case <-time.After(lookEvery):
		}
	}
}

func (m *Maker) mark(uids ...types.UID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, uid := range uids {
		m.changed[uid] = true
	}
}

// concerned returns the workloads that give a round something to do.
func (m *Maker) concerned() (found []*app.App) {
	m.mu.Lock()
	uids := slices.Collect(maps.Keys(m.changed))
	m.changed = map[types.UID]bool{}
	m.mu.Unlock()
	for _, uid := range uids {
		if a := m.Cache.App(uid); a != nil && m.watch.Concerned(a) {
			found = append(found, a)
			m.mark(uid)
		}
	}
	return found
}

// round returns how long it took to decide.
func (m *Maker) round(ctx context.Context) time.Duration {
	now, concerned, warm := time.Now(), m.concerned(), m.Warm()
	ownApp := slices.ContainsFunc(concerned, func(a *app.App) bool { return a.Record != nil && m.Cache.Manages(a, now) })
	// Only a warm app would give way to anything else. Once one has, the memory must see what comes of that.
	m.sawWarm = (m.sawWarm || len(warm) > 0) && (len(concerned) > 0 || m.watch.HasRefusedPods())
	if !m.watch.Live() || !ownApp && !m.sawWarm {
		m.memory = room.Memory{}
		return 0
	}
	end := m.Cache.Work.Begin("the making of room")
	cluster := m.watch.Cluster(concerned, warm, now)
	cluster.NextRequestID = rand.Text()[:12]
	writes := room.Decide(cluster, &m.memory, now)
	end()
	took := time.Since(now)
	for _, write := range writes {
		if write.CanWait && time.Since(now) > took+notesFor {
			m.watch.Changed().Raise()
			break
		}
		if write.IfIdle && m.LastWord(ctx, write.App).Exists() {
			m.watch.Changed().Raise() // Another may go in its place.
		} else if !m.save(ctx, write.App, write.Step) {
			m.memory.Failed(write)
		}
	}
	m.passOnDraining(concerned)
	return took
}

// save reports whether it has made the write.
func (m *Maker) save(ctx context.Context, a *app.App, step lifecycle.Step) bool {
	writing, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err := m.Cache.Save(writing, a.Workload, step)
	if err == nil {
		m.Events.Publish(a.Workload, step.Event)
	} else if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil {
		m.Log.WarnWith("Cannot write to an app to make room, and will try again", "app", a.Workload.Title(), "error", err.Error())
	}
	return err == nil
}
