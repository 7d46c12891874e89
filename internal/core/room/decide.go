package room

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/stored"
)

// nudgeEvery is how often an app's record is written while its quota has room or is gone, and its pod is still not made. Its
// controller tries again at each write, and else only after a back-off of up to 16 minutes.
const nudgeEvery = time.Second

// A Write is a step for one app.
type Write struct {
	App  *app.App
	Step lifecycle.Step
	// IfIdle means that the app's query and busy-probes must be asked first, and that any objection cancels the write.
	IfIdle bool
	// CanWait means that no room is lost if this write and those after it are left to the next call.
	CanWait bool
}

// Decide returns the writes that make room, in the order in which to make them. Any may be left out: the next call goes by
// what is there then. Tell the memory of one that fails.
func Decide(cluster Cluster, memory *Memory, now time.Time) []Write {
	memory.beginRound(cluster)
	l := newLedger(cluster, memory, now)
	plans := l.planAll()
	stepsBack, notes := l.noteQueues(plans)
	var requests []Write
	for _, p := range plans {
		for i := 0; i < len(p.victims) && p.outlook == soon && !p.dormant; i++ {
			requests = append(requests, l.ask(p.victims[i], p))
		}
	}
	// Those who come later must be out of the way before any room is free.
	return slices.Concat(stepsBack, requests, l.withdrawals(plans), notes)
}

// ask returns the request that has a tenant give way.
func (l *ledger) ask(t *tenant, p *plan) Write {
	m := t.running[0]
	request := lifecycle.SleepRequest{ID: l.NextRequestID, For: p.nameFor(m.Workload.Namespace), IdleFor: m.Warm.IdleFor}
	if t.stance == takesTurns {
		request.IdleFor, request.EndsTurn = 0, true
		request.AwaitsProbe = !t.all(func(member Member) bool { return !member.Settings.BusyProbe.Exists() })
	}
	l.memory.asked[m.Workload.UID] = l.now
	step := lifecycle.RequestSleep(*m.Record, request)
	step.Event = lifecycle.Event{Reason: "GivingWay",
		Message: "It gives way " + stored.GaveWay{To: request.For, EndedTurn: request.EndsTurn}.Describe()}
	return Write{App: m.App, Step: step, IfIdle: t.stance == warm && !m.Record.IsPaused()}
}

// withdrawals lets the apps go on whose turns are ending, once nobody waits any more. Open work can take minutes.
func (l *ledger) withdrawals(plans []*plan) (writes []Write) {
	if slices.ContainsFunc(plans, func(p *plan) bool { return p.outlook == soon && !p.dormant }) {
		return nil
	}
	for _, t := range l.tenants {
		// A group of which a part is at zero has lost its start already.
		if len(t.running) == len(t.Members) && len(t.running) > 0 && t.running[0].Record.Request.EndsTurn &&
			!t.running[0].Record.Request.Manual && !t.running[0].Record.Request.ForPlace {
			m := t.running[0]
			writes = append(writes, Write{App: m.App, Step: lifecycle.Withdraw(*m.Record, m.Record.Request.ID, l.now)})
		}
	}
	return writes
}

// noteQueues returns the writes that bring the apps' Queues up to date: those that put one behind others, and the rest.
func (l *ledger) noteQueues(plans []*plan) (stepsBack, notes []Write) {
	// An app's note is about the first of its pods that has no room, or else about its first.
	byApp := map[types.UID]*plan{}
	for _, p := range plans {
		if p.owner == nil || !p.first && !p.dormant {
			continue
		}
		if other := byApp[p.owner.Workload.UID]; other == nil || other.outlook == free && p.outlook != free {
			byApp[p.owner.Workload.UID] = p
		}
	}
	for _, t := range l.tenants {
		for _, m := range t.Members {
			if m.Record == nil || t.leaving && m.Record.Queue.Behind {
				continue // The rest of its group has yet to reach zero.
			}
			p, old := byApp[m.Workload.UID], m.Record.Queue
			queue := l.queueOf(p, old)
			if queue == old {
				continue
			}
			write := Write{App: m.App, Step: lifecycle.NoteQueue(*m.Record, queue)}
			if blocked := p != nil && p.outlook == hopeless && !p.behind; queue.For != old.For && queue.For != "" &&
				(old.For == "" || blocked) {
				write.Step.Event = lifecycle.Event{Reason: "WaitingForRoom", Message: "It " + queue.Describe(), Warning: blocked}
			}
			if queue.Behind && !old.Behind {
				stepsBack = append(stepsBack, write)
			} else {
				write.CanWait = queue.Behind == old.Behind
				notes = append(notes, write)
			}
		}
	}
	slices.SortStableFunc(notes, func(a, b Write) int { return compareBools(a.CanWait, b.CanWait) })
	return stepsBack, notes
}

// queueOf returns the Queue of an app with this plan, which is nil if it does not wait.
func (l *ledger) queueOf(p *plan, old stored.Queue) (queue stored.Queue) {
	switch {
	case p == nil:
		return queue
	case p.dormant && !p.behind, p.outlook == free && (p.dormant || !old.Exists()), p.outlook == passedOver && !old.Exists():
		return queue
	case p.dormant:
		queue.Behind = true
	case p.outlook == free:
		queue.Place, queue.For = min(old.Place, 1), old.For
	default:
		queue.Behind, queue.For, queue.Place = p.behind && p.tenant.sharesRoom(), l.explain(p), p.place
		queue.Outgrown = p.outgrown
	}
	queue.Noted = old.Noted
	age := l.now.Sub(old.Noted)
	if queue != old || !old.Exists() || queue.Behind && age >= lifecycle.QueueLapse/3 ||
		p.outlook == free && p.unmade && p.owner.Workload.Size > 0 && age >= nudgeEvery {
		queue.Noted = l.now
	}
	return queue
}
