package room

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/model"
)

const (
	// schedulerPatience is how long a pod may leave the room unused that it seems to have. The scheduler tries again within
	// 10 s. After that it must know of something else in the pod's way, and the pod is passed over.
	schedulerPatience = 30 * time.Second
	// The time for which it is passed over doubles whenever that happens again.
	firstPassOver, passOverDoublings = time.Minute, 6
	// freedFor is how long the room of a pod that has gone counts as free, on a node whose other pods cannot be seen.
	freedFor = 15 * time.Second
)

// Memory has what Decide must know of earlier calls. Losing it is safe: the apps that wait at zero make their pods again,
// and keep their order. Start with the zero value, and again after any time without calls.
type Memory struct {
	// asked is when each app was last asked to give way.
	asked map[types.UID]time.Time
	// scarce has none of each resource that the scheduler has found short.
	scarce model.Amounts
	// The rest is kept from one call to the next, if that has used it.
	needs recent[model.PackedNeeds, unpacked]
	pods  recent[types.UID, []*model.Pod]
	waits recent[types.UID, *wait]
	peaks recent[string, []peak]
}

// A recent forgets each entry that a round has not set.
type recent[Key comparable, Value unpacked | []*model.Pod | *wait | []peak] struct{ last, next map[Key]Value }

func (r *recent[Key, Value]) beginRound() { r.last, r.next = r.next, map[Key]Value{} }

// keep returns the entry for a key, which fresh makes if there is none.
func (r *recent[Key, Value]) keep(key Key, fresh func() Value) Value {
	value, known := r.next[key]
	if !known {
		if value, known = r.last[key]; !known {
			value = fresh()
		}
		r.next[key] = value
	}
	return value
}

func (m *Memory) beginRound(cluster Cluster) {
	m.needs.beginRound()
	m.pods.beginRound()
	m.waits.beginRound()
	m.peaks.beginRound()
	asked := map[types.UID]time.Time{}
	for _, group := range cluster.Groups {
		for _, member := range group.Members {
			if w := member.Workload; w.Size > 0 && !m.asked[w.UID].IsZero() {
				asked[w.UID] = m.asked[w.UID]
			}
		}
	}
	m.asked = asked
}

// Failed notes that a write has not been made, so that its app does not count as asked.
func (m *Memory) Failed(write Write) {
	if !write.App.Record.Request.Exists() && write.Step.Record.Request.Exists() {
		delete(m.asked, write.App.Workload.UID)
	}
}

type unpacked struct {
	needs  *model.Needs
	charge model.Amounts
}

func (m *Memory) unpack(packed model.PackedNeeds) unpacked {
	return m.needs.keep(packed, func() unpacked {
		needs := packed.Unpack()
		return unpacked{needs, charge(needs)}
	})
}

// recall returns the pods that a workload has, or else those that it last had.
func (m *Memory) recall(workload types.UID, present []*model.Pod) []*model.Pod {
	if len(present) > 0 {
		m.pods.next[workload] = present
	}
	return m.pods.keep(workload, func() []*model.Pod { return nil })
}

// A wait is how one waiter has fared. Each time is zero while that is not so.
type wait struct {
	began, hasRoom, passedOver time.Time
	// repeats counts the times before the last that it was passed over.
	repeats int
}

func (m *Memory) waitOf(waiter types.UID, now time.Time) *wait {
	return m.waits.keep(waiter, func() *wait { return &wait{began: now} })
}

func (m *Memory) firstSeen(waiter types.UID, now time.Time) time.Time {
	return m.waitOf(waiter, now).began
}

// follow notes whether the waiter has room now, and reports whether it is passed over.
func (w *wait) follow(hasRoom bool, now time.Time) bool {
	switch {
	case !hasRoom:
		w.hasRoom = time.Time{}
	case w.hasRoom.IsZero():
		w.hasRoom = now
	case now.Sub(w.hasRoom) >= schedulerPatience:
		if !w.passedOver.IsZero() && w.passedOver.Before(w.hasRoom) {
			w.repeats++
		}
		w.passedOver = now
	}
	return now.Sub(w.passedOver) < firstPassOver<<min(w.repeats, passOverDoublings)
}

// A peak is what the pods that can be seen had of a node, at one time.
type peak struct {
	at   time.Time
	used model.Amounts
}

// guessLimits is for nodes with pods that cannot be seen. Of whatever the scheduler has found short, those are taken to
// have all that the others have not had lately. A plan that fits then is sure to.
func (m *Memory) guessLimits(nodes map[string]*node, cluster Cluster, now time.Time) {
	queued := func(group Group) bool {
		return slices.ContainsFunc(group.Members, func(m Member) bool { return m.Record != nil && m.Record.Queue.Exists() })
	}
	scarce := model.Amounts{}
	if slices.ContainsFunc(cluster.Groups, queued) {
		maps.Copy(scarce, m.scarce) // Those who wait at zero have no pod to show what is short.
	}
	for _, p := range cluster.Pods {
		if lacksRoom(p) {
			for _, name := range p.Unscheduled.Lacks {
				scarce[name] = 0
			}
		}
	}
	m.scarce = scarce
	for name, n := range nodes {
		peaks := m.peaks.keep(name, func() []peak { return nil })
		for len(peaks) > 0 && now.Sub(peaks[0].at) > freedFor {
			peaks = peaks[1:]
		}
		if last := len(peaks) - 1; last >= 0 && maps.Equal(peaks[last].used, n.pool.used) {
			peaks = peaks[:last]
		}
		peaks = append(peaks, peak{now, maps.Clone(n.pool.used)})
		limit := model.Amounts{}
		maps.Copy(limit, n.pool.limit)
		maps.Copy(limit, scarce)
		for _, one := range peaks {
			for resource := range scarce {
				limit[resource] = max(limit[resource], one.used[resource])
			}
		}
		m.peaks.next[name], n.pool.limit = peaks, limit
	}
}
