package controllers

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/controllers/apps"
	"github.com/torpor/torpor/internal/controllers/idle"
	"github.com/torpor/torpor/internal/controllers/loop"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/room"
	"github.com/torpor/torpor/internal/process/logs"
)

const longestJoinPause = 5 * time.Minute

// A Member is a process that is a part of an install, and is no DLX. An account that may only write on workloads never
// manages to join. Its commands still work while another process is the leader.
type Member struct {
	serves    string
	allocator room.Allocator
	// tried is closed once the first attempt to join has ended. judges passes on the one that StartJudging has made.
	tried  chan struct{}
	judges chan *idle.Judge
	latest atomic.Pointer[attempt]

	stop    context.CancelFunc
	running sync.WaitGroup
}

type attempt struct {
	env *loop.Env
	err error
}

// Join joins the install that serves a namespace, in the background, and takes part in its election until Close.
func Join(clients *kube.Clients, serves string, allocator room.Allocator, metrics *apps.Metrics, log logs.Logger) *Member {
	ctx, stop := context.WithCancel(context.Background())
	m := &Member{serves: serves, allocator: allocator, tried: make(chan struct{}), judges: make(chan *idle.Judge, 1), stop: stop}
	m.latest.Store(&attempt{})
	tried := sync.OnceFunc(func() { close(m.tried) })
	m.running.Go(func() {
		for pause := time.Second; ctx.Err() == nil; pause = min(2*pause, longestJoinPause) {
			var env *loop.Env
			in, err := leases.Find(ctx, clients, serves)
			if err == nil {
				env, err = loop.Open(ctx, clients, in, &metrics.Refusals, log)
			}
			m.latest.Store(&attempt{env, err})
			tried()
			if err == nil {
				loop.All(ctx, func(ctx context.Context) { Lead(ctx, env, metrics) }, m.judge)
				env.Close()
			} else if kube.Pause(ctx, pause) {
				log.WarnWith("Cannot join the install, and will try again", "error", err.Error())
			}
		}
	})
	return m
}

func (m *Member) judge(ctx context.Context) {
	select {
	case judge := <-m.judges:
		Judge(ctx, m.Present(), judge, m.allocator, m.serves)
	case <-ctx.Done():
	}
}

// Close gives up the Leases and stops the watches.
func (m *Member) Close() {
	m.stop()
	m.running.Wait()
}

// Present returns the Env, or nil while the process has not joined.
func (m *Member) Present() *loop.Env { return m.latest.Load().env }

// Joined waits for the first attempt to join, and returns the outcome of the latest.
func (m *Member) Joined(ctx context.Context) (*loop.Env, error) {
	select {
	case <-m.tried:
		latest := m.latest.Load()
		return latest.env, latest.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// StartJudging starts the loops of the autoscaler. After torpor release --all, it has the apps enrolled again. A settle
// above zero replaces the install's.
func (m *Member) StartJudging(ctx context.Context, options idle.Options, settle time.Duration) (*idle.Judge, error) {
	env, err := m.Joined(ctx)
	if err != nil {
		return nil, err
	}
	in := env.Install()
	if settle > 0 {
		_, err = leases.Publish(ctx, env.Clients, in.Namespace, in.Serves, func(spec *install.Spec) { spec.Settle.Duration = settle })
	}
	if err == nil {
		err = leases.SetRestoring(ctx, env.Clients, in, false)
	}
	if err != nil {
		return nil, err
	}
	judge, err := idle.NewJudge(env, options)
	if err == nil && len(m.judges) == 0 {
		m.judges <- judge
	}
	return judge, err
}
