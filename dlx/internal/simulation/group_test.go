package simulation

import (
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file models a group. It leaves out routing and stale caches, which the model of one app covers.

type member struct {
	name    string
	order   int32
	size    int32
	record  *lifecycle.Record
	pod     *model.Pod
	use     lifecycle.Use
	agreed  string
	blocked bool
}

type group struct {
	t       rapid.TB
	now     time.Time
	members []*member
	job     string
	cron    lifecycle.Pause
	writes  int
	// sleeps counts the writes to zero.
	sleeps int
}

func (g *group) add(i int, order int32) {
	g.members = append(g.members, &member{
		name: fmt.Sprint("app-", i), order: order, size: 1, pod: &model.Pod{Ready: true},
		record: new(lifecycle.FromStored(stored.Record{Install: "torpor", Phase: stored.PhaseAwake, Size: 1})),
	})
}

func (m *member) serving() bool { return m.size > 0 && m.pod != nil && m.pod.Serving() }

func (g *group) peers(without *member) (peers []lifecycle.Peer) {
	for _, m := range g.members {
		if m != without {
			peers = append(peers, lifecycle.Peer{
				Name: m.name, Order: m.order, Record: *m.record, Size: m.size, HasPods: m.pod != nil, Serving: m.serving(), Agreed: []string{m.agreed},
			})
		}
	}
	return peers
}

func (g *group) apply(m *member, step lifecycle.Step) {
	if step.Action != lifecycle.Save {
		return
	}
	for _, other := range g.members {
		switch {
		case step.Size == nil || other == m:
		case *step.Size > 0 && other.order < m.order && !other.serving():
			g.t.Fatalf("%s starts before %s is ready", m.name, other.name)
		case *step.Size == 0 && other.order > m.order && other.pod != nil:
			g.t.Fatalf("%s stops before %s has", m.name, other.name)
		case *step.Size == 0 && (other.use.Active > 0 || g.job != ""):
			g.t.Fatalf("%s stops while its group is at work", m.name)
		}
	}
	if m.record, g.writes = &step.Record, g.writes+1; step.Size != nil {
		m.size = *step.Size
		if m.size == 0 {
			m.pod = &model.Pod{ObjectMeta: metav1.ObjectMeta{UID: "old", DeletionTimestamp: &metav1.Time{Time: g.now}}}
			g.sleeps++
		}
	}
}

func (g *group) reconcile(m *member) {
	seen := lifecycle.Observation{
		Install: "torpor", Enrolled: true, Record: m.record, QueueSince: g.now, NextClosingID: fmt.Sprint(g.now.UnixNano()),
		Workload: &model.Workload{Size: m.size, Observed: true, RolledOut: m.serving()},
		Settings: settings.Settings{Order: m.order, IdleAfter: time.Hour, StartTimeout: time.Hour},
		Replicas: []lifecycle.Replica{{Name: "dlx", Ready: true, Agreed: m.agreed}}, Group: lifecycle.Group{Peers: g.peers(m), Job: g.job},
	}
	if m.pod != nil {
		seen.Pods = []*model.Pod{m.pod}
	}
	if m.blocked {
		seen.Settings.Invalid = "a bad setting"
	}
	g.apply(m, lifecycle.Next(seen, g.now))
	g.cron = lifecycle.NextPause(g.cron, g.peers(nil))
}

func (g *group) runKubelet(m *member) {
	switch {
	case m.pod != nil && !m.pod.Live():
		m.pod = nil
	case m.pod == nil && m.size > 0:
		m.pod = &model.Pod{ObjectMeta: metav1.ObjectMeta{UID: types.UID(g.now.String())}}
	case m.pod != nil && !m.pod.Ready:
		m.pod = &model.Pod{ObjectMeta: m.pod.ObjectMeta, Ready: true}
	default:
		return
	}
	g.writes++
}

func (g *group) serve(m *member) {
	var wake bool
	if m.agreed, wake = lifecycle.Answer(m.record, m.size, m.use); wake {
		g.apply(m, lifecycle.WakeByTraffic(*m.record, m.size, "a request", g.now))
	}
	if lifecycle.Admit(m.record, m.size) == lifecycle.Forward && m.serving() && m.use.Held > 0 {
		m.use.Held, m.use.Active = 0, 1
	}
}

func (g *group) finish(m *member) {
	if m.use.Active > 0 {
		m.use.Active, m.use.Last = 0, g.now
	}
}

// makeRoom lets a member start again, once its group is no longer on its way to zero.
func (g *group) makeRoom(m *member) {
	if m.record.Queue.Exists() && !slices.ContainsFunc(g.members, func(other *member) bool { return other.record.Request.Exists() }) {
		g.apply(m, lifecycle.NoteQueue(*m.record, stored.Queue{}))
	}
}

// play gives each member one turn at each of moves.
func (g *group) play(moves ...func(*group, *member)) {
	for _, move := range moves {
		for _, m := range g.members {
			g.now = g.now.Add(time.Millisecond)
			move(g, m)
		}
	}
}

func TestGroupSleepsAndWakesAsOneUnderAnySchedule(t *testing.T) {
	t.Parallel()
	ordinary := []func(*group, *member){(*group).reconcile, (*group).runKubelet, (*group).serve, (*group).finish, (*group).makeRoom}
	requestSleep := func(g *group, m *member) {
		if m.size > 0 {
			request := lifecycle.SleepRequest{ID: g.now.String(), Manual: g.now.UnixMilli()%2 == 0}
			if g.now.UnixMilli()%3 == 0 {
				request.For, request.EndsTurn = "another", true
			}
			g.apply(m, lifecycle.RequestSleep(*m.record, request))
		}
	}
	moves := slices.Concat(ordinary, ordinary[:1], ordinary[:3], []func(*group, *member){
		requestSleep,
		func(g *group, _ *member) { g.play(ordinary...) },
		func(g *group, _ *member) { g.play(ordinary...) },
		func(g *group, m *member) { m.use.Held, m.use.Last = 1, g.now },
		func(g *group, m *member) {
			g.apply(m, lifecycle.WakeByCommand(*m.record, m.size, 0, "a person", g.now))
		},
		func(g *group, m *member) {
			if m.order == 0 {
				g.job = map[bool]string{true: "job/backup"}[g.job == ""]
			} else if m.size > 0 {
				m.blocked = !m.blocked
			}
		},
	})
	sleeps, runs := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		g := &group{t: t, now: time.Unix(1e9, 0)}
		for i, order := range rapid.SliceOfN(rapid.Int32Range(0, 2), 2, 4).Draw(t, "orders") {
			g.add(i, order)
		}
		requestSleep(g, g.members[0])
		for range rapid.IntRange(0, 12).Draw(t, "lead") {
			g.play(ordinary...)
		}
		for _, n := range rapid.SliceOfN(rapid.Uint32(), 0, 40).Draw(t, "turns") {
			pick := int(n * 2654435761 >> 8)
			g.now = g.now.Add(time.Millisecond)
			moves[pick%len(moves)](g, g.members[pick/len(moves)%len(g.members)])
		}
		for rounds, still := 0, 0; still < 3; rounds++ {
			before := g.writes
			if g.play(ordinary...); g.writes == before {
				still++
			} else if still = 0; rounds > 100 {
				t.Fatal("it never comes to rest")
			}
		}
		asleep := g.members[0].size == 0
		for _, m := range g.members {
			r := m.record
			if asleep != (r.Phase() == stored.PhaseAsleep) || !asleep && (r.Phase() != stored.PhaseAwake && r.Phase() != stored.PhaseDrowsy || !m.serving()) || r.Request.ID != "" || r.AwaitsStart() || m.use.Held > 0 {
				t.Fatalf("%s is out of step with its group, or holds a caller for good: %s", m.name, r)
			}
		}
		if g.cron.Suspended != asleep || asleep && g.job != "" {
			t.Fatalf("the CronJob is %+v and the Job %q, and the group sleeps: %t", g.cron, g.job, asleep)
		}
		runs, sleeps = runs+1, sleeps+g.sleeps
	})
	if !t.Failed() && sleeps < runs {
		t.Errorf("%d schedules reach only %d sleeps", runs, sleeps)
	}
}

func TestCallersOfOneMemberDoNotKeepAGroupPastItsTurn(t *testing.T) {
	t.Parallel()
	call := func(g *group, m *member) { m.use.Held, m.use.Last = 1, g.now }
	// Three members have each mix of orders, and each is asked.
	for mix := range int32(81) {
		g := &group{t: t, now: time.Unix(1e9, 0)}
		for i, order := range []int32{mix % 3, mix / 3 % 3, mix / 9 % 3} {
			g.add(i, order)
		}
		first := g.members[mix/27]
		g.apply(first, lifecycle.RequestSleep(*first.record, lifecycle.SleepRequest{ID: "request", For: "another", EndsTurn: true}))
		for rounds := 0; slices.ContainsFunc(g.members, func(m *member) bool { return m.size > 0 }); rounds++ {
			if g.play(call, (*group).reconcile, (*group).runKubelet, (*group).serve, (*group).finish); rounds > 20 {
				t.Fatalf("with mix %d, the group is still up: %s", mix, first.record)
			}
		}
	}
}
