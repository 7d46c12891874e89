package main

import (
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/room"
)

// This file has the DLX, the controller and the autoscaler. They only read and write: every decision is that of package
// lifecycle or package room.

const install = "torpor"

func (w *world) observe(a *served) lifecycle.Observation {
	dlx := lifecycle.Replica{Name: "dlx", Ready: true, Heard: w.now, LastUse: a.lastUse, Agreed: a.agreed}
	if !a.heldSince.IsZero() {
		dlx.Open = 1
	}
	return lifecycle.Observation{
		Install: install, Enrolled: true, Workload: a.Workload, Record: a.Record, Settings: a.Settings, Pods: a.pods(), Replicas: []lifecycle.Replica{dlx},
	}
}

func (a *served) save(step lifecycle.Step) bool {
	if step.Action != lifecycle.Save {
		return false
	}
	if a.Record, a.busy = &step.Record, true; step.Size != nil {
		a.Workload.Size = *step.Size
	}
	return true
}

func (w *world) runController(a *served) bool {
	seen := w.observe(a)
	seen.NextClosingID = w.nextID()
	a.memory.Fill(&seen, w.now)
	return a.save(lifecycle.Next(seen, w.now))
}

// runDLX passes how long a request was held to answered. It takes no time to answer one.
func (w *world) runDLX(a *served, answered func(held time.Duration)) bool {
	use := lifecycle.Use{Last: a.lastUse, RequestSeen: w.now}
	if !a.heldSince.IsZero() {
		if lifecycle.Admit(a.Record, a.Workload.Size) == lifecycle.Forward && a.pod != nil && a.pod.Ready {
			answered(w.now.Sub(a.heldSince))
			a.heldSince, a.lastUse = time.Time{}, w.now
			return true
		}
		use.Held = 1
	}
	agreed, wake := lifecycle.Answer(a.Record, a.Workload.Size, use)
	changed := agreed != a.agreed
	a.agreed = agreed
	return wake && a.save(lifecycle.WakeByTraffic(*a.Record, a.Workload.Size, "a request", w.now)) || changed
}

func (w *world) judge() {
	for _, a := range w.apps {
		if a.warm = (room.Warmth{}); a.Workload.Size == 0 {
			continue
		}
		members := []lifecycle.Member{{Seen: w.observe(a), Evidence: lifecycle.Evidence{Counted: true}}}
		verdict := lifecycle.JudgeGroup(members, w.now)
		if a.save(verdict.Steps[0]); verdict.Sleeper != nil {
			a.save(lifecycle.RequestSleep(*a.Record, lifecycle.SleepRequest{ID: w.nextID(), IdleFor: verdict.IdleFor}))
		} else if verdict.Warm {
			a.warm = room.Warmth{LastUse: members[0].Evidence.LastUse, IdleFor: verdict.IdleFor}
		}
	}
}

func (w *world) makeRoom() bool {
	cluster, concerned := room.Cluster{Nodes: w.nodes, NextRequestID: w.nextID()}, false
	for _, a := range w.apps {
		concerned = concerned || room.Concerned(a.App, a.pods(), false)
	}
	if !concerned {
		w.memory = room.Memory{}
		return false
	}
	for _, a := range w.apps {
		if room.HasRoom(a.App) || a.Record.Queue.Exists() {
			seen := w.observe(a)
			member := room.Member{App: a.App, Pods: a.pods(), Warm: a.warm, UnusedSince: seen.IdleSince(w.now)}
			cluster.Groups, cluster.Pods = append(cluster.Groups, room.Group{Members: []room.Member{member}}), append(cluster.Pods, a.pods()...)
		}
	}
	writes := room.Decide(cluster, &w.memory, w.now)
	for _, write := range writes {
		w.apps[slices.IndexFunc(w.apps, func(a *served) bool { return a.App == write.App })].save(write.Step)
	}
	return len(writes) > 0
}

// settle runs everything but the judge until nothing changes any more.
func (w *world) settle(answered func(held time.Duration)) {
	for changed := true; changed; changed = changed || w.makeRoom() {
		changed = false
		for _, a := range w.apps {
			if a.busy || !a.heldSince.IsZero() {
				a.busy = w.runDLX(a, answered) || w.runController(a) || w.runKubernetes(a)
				changed = changed || a.busy
			}
		}
	}
}
