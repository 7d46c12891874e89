package room

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// mostMissing bounds how many of the pods that one workload lacks are planned for at once.
const mostMissing = 100

// A waiter is a pod that wants room.
type waiter struct {
	*pod
	// owner is nil for a pod whose workload is not among the cluster's Groups.
	owner *Member
	since time.Time
	// unmade means that it has yet to pass the quotas. unknown means that nothing is known of the node that it needs.
	unmade, unknown bool
	// first means that its app has no pod that serves, so callers may be waiting.
	first bool
	// dormant means that its app has given way, and nobody has woken it since.
	dormant bool
}

// waiters returns them all, the one that has waited longest first.
func (l *ledger) waiters() []*waiter {
	var all []*waiter
	// An operator's object and the workload below it have the same pods. The app speaks for those that exist, and the
	// workload, whose template is the real one, for those that it lacks.
	owned, hasParts := map[types.UID]bool{}, map[[2]string]bool{}
	for _, t := range l.tenants {
		for _, m := range t.Members {
			hasParts[[2]string{m.Workload.Namespace, m.PartOf}] = true
		}
	}
	for _, t := range l.tenants {
		for i, m := range t.Members {
			for _, w := range l.waitersOf(&t.Members[i], t) {
				if owned[w.UID] || w.tenant != nil && w.tenant != t || w.unknown && m.Workload.Size > 0 &&
					hasParts[[2]string{w.Namespace, m.Workload.String()}] {
					continue
				}
				// Nobody gives way for more pods of an app that is idle itself.
				owned[w.UID] = true
				if t.stance != warm {
					all = append(all, w)
				}
			}
		}
	}
	for i := range l.all {
		if p := &l.all[i]; p.node == nil && p.tenant == nil && !p.leaving && lacksRoom(p.Pod) && !owned[p.UID] {
			all = append(all, &waiter{pod: p, since: p.CreationTimestamp.Time})
		}
	}
	slices.SortFunc(all, func(a, b *waiter) int {
		return cmp.Or(compareBools(a.dormant, b.dormant), a.since.Compare(b.since), cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Name, b.Name))
	})
	return all
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// lacksRoom leaves out a pod for which the scheduler is making room itself.
func lacksRoom(p *model.Pod) bool {
	return p.Unscheduled != nil && len(p.Unscheduled.Lacks) > 0 && p.Unscheduled.Nominated == ""
}

func (l *ledger) waitersOf(m *Member, t *tenant) (found []*waiter) {
	w, r := m.Workload, m.Record
	queued := r != nil && r.Queue.Exists()
	var present []*model.Pod
	for _, given := range m.Pods {
		p, u := l.pods[given.UID], given.Unscheduled
		if p == nil || p.leaving {
			continue
		}
		present = append(present, given)
		// An app keeps its place while the scheduler has yet to look at its new pod.
		if u != nil && p.node == nil && (lacksRoom(given) || queued && !u.Refused && !u.Gated) {
			found = append(found, &waiter{pod: p, since: p.CreationTimestamp.Time})
		}
	}
	last := l.memory.recall(w.UID, present)
	switch missing := w.MissingPods(present); {
	case r != nil && r.Request.Exists():
	case queued && len(present) == 0 && (r.Phase() == stored.PhaseAsleep || missing > 0):
		for i, given := range last {
			found = append(found, l.unmade(m, t, given, i))
		}
		if len(last) == 0 {
			found = append(found, l.unmade(m, t, nil, 0))
		}
	case len(l.quotas[w.Namespace]) > 0:
		for i := range min(int(missing), mostMissing) {
			found = append(found, l.unmade(m, t, nil, i))
		}
	}
	since := m.waitsSince()
	for _, one := range found {
		one.owner, one.first, one.dormant = m, !since.IsZero(), since.IsZero() && w.Size == 0
		one.since = cmp.Or(since, one.since)
	}
	return found
}

// unmade returns the waiter for a pod that a workload is yet to make. That will be like an earlier one, unless this is nil.
func (l *ledger) unmade(m *Member, t *tenant, earlier *model.Pod, index int) *waiter {
	w := m.Workload
	like := cmp.Or(earlier, &model.Pod{Needs: w.Needs})
	p := l.newPod(&model.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: fmt.Sprint(w.Name, "/", index),
			UID: types.UID(fmt.Sprint(w.UID, "/", index))},
		Workload: w.String(), Labels: like.Labels, Needs: like.Needs,
	})
	if m.Record != nil {
		p.tenant = t
	}
	if earlier == nil {
		p.charge = maps.Clone(p.charge)
		p.charge.RaiseTo(m.Refused)
	}
	return &waiter{pod: &p, since: l.memory.firstSeen(p.UID, l.now), unmade: true, unknown: earlier == nil}
}
