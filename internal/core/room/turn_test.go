package room

import (
	"strings"
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

func TestTurnEndsOnlyForAnAppThatWaits(t *testing.T) {
	t.Parallel()
	play(t, []scene{
		{"once it is over", []int64{2}, func(r *rig) {
			r.add("shorter", "a", 1).busy(3 * minute).turn(2 * minute)
			r.add("longer", "a", 1).busy(4 * minute).turn(2 * minute)
			r.add("new", "", 1).woken(0)
		}, "longer's turn for new"},
		{"not before", []int64{1}, func(r *rig) {
			r.add("holder", "a", 1).busy(2*minute - time.Second).turn(2 * minute)
			r.add("new", "", 1).woken(time.Hour)
		}, ""},
		{"not before it has served anyone", []int64{1}, func(r *rig) {
			r.add("holder", "a", 1).woken(time.Hour).turn(2 * minute).pod.Status.Conditions = nil
			r.add("new", "", 1).woken(2 * time.Hour)
		}, ""},
		{"not for a pod that is not an app's", []int64{1}, func(r *rig) {
			r.add("holder", "a", 1).busy(time.Hour).turn(2 * minute)
			r.add("new", "", 1)
		}, ""},
		{"not if it is held awake", []int64{1}, func(r *rig) {
			r.add("holder", "a", 1).busy(time.Hour).turn(2 * minute).Settings.AwakeUntil = r.now.Add(minute)
			r.add("new", "", 1).woken(0)
		}, ""},
		{"not if a warm app can go", []int64{1, 1}, func(r *rig) {
			r.add("holder", "a", 1).busy(time.Hour).turn(2 * minute)
			r.add("idle", "b", 1).warm(2 * minute).Settings.Priority = 9
			r.add("new", "", 1).woken(0)
		}, "idle for new"},
		{"not if a member of its group takes none", []int64{1}, func(r *rig) {
			r.add("holder", "a", 1).busy(time.Hour).turn(2 * minute).group("chat")
			r.add("db", "a", 0).busy(time.Hour).group("chat")
			r.add("new", "", 1).woken(0)
		}, ""},
		{"the longest waiter goes first", []int64{1}, func(r *rig) {
			r.add("holder", "a", 1).busy(time.Hour).turn(2 * minute)
			r.add("later", "", 1).woken(minute)
			r.add("earlier", "", 1).woken(2 * minute)
		}, "holder's turn for earlier"},
		{"a small one does not take what a large one waits for", []int64{2}, func(r *rig) {
			r.add("over", "a", 1).busy(3 * minute).turn(2 * minute)
			r.add("running", "a", 1).busy(minute).turn(2 * minute)
			r.add("large", "", 2).woken(2 * minute)
			r.add("small", "", 1).woken(minute)
		}, ""},
		{"but what it does not need", []int64{2, 1}, func(r *rig) {
			r.add("running", "a", 2).busy(minute).turn(2 * minute)
			r.add("over", "b", 1).busy(3 * minute).turn(2 * minute)
			r.add("large", "", 2).woken(2 * minute)
			r.add("small", "", 1).woken(minute)
		}, "over's turn for small"},
		{"of two with half of their room, the later one gives way", []int64{2}, func(r *rig) {
			for i, name := range []string{"earlier", "later"} {
				r.add(name, "a", 1).busy(5 * minute).turn(2 * minute).group(name)
				r.add(name+"-half", "", 1).woken(time.Duration(6-i) * minute).turn(2 * minute).group(name)
			}
		}, "later's turn for earlier-half"},
	})
}

func (w *workload) wantQueue(place int, behind bool) {
	w.rig.t.Helper()
	if q := w.Record.Queue; q.Place != place || q.Behind != behind {
		w.rig.t.Errorf("%s has %+v, want place %d and behind %t", w.Workload.Name, q, place, behind)
	}
}

func TestAppsWaitAtZeroUntilThoseBeforeThemHaveTheirRoom(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, 1)
	r.cluster.Nodes[1].Labels["pool"] = "other"
	const here = "nodeSelector: {kubernetes.io/hostname: a}"
	holder := r.add("holder", "a", 1).busy(minute).turn(2 * minute).with(here)
	r.add("stranger", "b", 1)
	huge := r.add("huge", "", 8).woken(time.Hour).turn(2 * minute)
	first, second := r.add("first", "", 1).woken(3*time.Second).turn(2*minute).with(here), r.add("second", "", 1).woken(2*time.Second).turn(2*minute).with(here)
	plain := r.add("plain", "", 1).woken(time.Second).with(here)
	elsewhere := r.add("elsewhere", "", 1).woken(0).turn(2 * minute).with("nodeSelector: {pool: other}")
	r.want("")
	huge.wantQueue(0, false)
	first.wantQueue(1, false)
	second.wantQueue(2, true)
	plain.wantQueue(3, false)
	elsewhere.wantQueue(0, false)

	second.toZero(second.Record.LastWake.At)
	r.now = r.now.Add(minute)
	r.want("holder's turn for first")
	if !second.Record.Queue.Noted.Equal(r.now) {
		t.Error("its wait is left to lapse")
	}
	holder.toZero(time.Time{})
	r.want("")
	holder.wantQueue(0, true)
	second.wantQueue(2, true)

	holder.toZero(r.now)
	first.on("a").pod.Status.Conditions = nil
	r.want("")
	second.wantQueue(1, false)
	holder.wantQueue(3, true)
	if first.Record.Queue.Exists() {
		t.Error("an app that has its room has ", first.Record.Queue)
	}

	// A new autoscaler does not know what their pods were like, and has them made again.
	r.memory = Memory{}
	r.want("")
	holder.wantQueue(1, false)
}

func TestTurnGoesOnIfNobodyWaitsAnyMore(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, 1)
	r.add("holder", "a", 1).busy(time.Hour).turn(2 * minute)
	stranger, waiter := r.add("stranger", "b", 1), r.add("new", "", 1).woken(0)
	r.want("holder's turn for new")
	stranger.gone = true
	waiter.on("b")
	r.want("holder goes on")
}

func TestWaiterIsToldWhatIsInItsWayAndNoNameOfAnotherNamespace(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		holder     func(*workload)
		own, other string
	}{
		{func(w *workload) { w.busy(minute) },
			"deployment/secret has the room, and no torpor/keep-warm: give it that", "an app of another namespace has the room, and no torpor/keep-warm"},
		{func(w *workload) { w.busy(minute).Settings.KeepWarm = settings.Forever },
			"deployment/secret has the room until it has been idle for 1m: give it torpor/turn", "an app of another namespace has the room until it is idle"},
		{func(w *workload) { w.busy(minute).turn(time.Hour) }, "deployment/secret has its turn", "an app of another namespace has its turn"},
		{func(w *workload) {
			w.warm(time.Hour).Record.Rule = keepawake.Backup.Because("backup/secret has not ended")
		},
			"deployment/secret has the room, and stays up: backup/secret has not ended", "an app of another namespace has the room, and is kept up"},
		{func(w *workload) { w.warm(time.Hour) }, "room is being made for it", "room is being made for it"},
		{func(*workload) {}, "no app's sleep would make room", "no app's sleep would make room"},
	} {
		for namespace, want := range map[string]string{"dev": c.own, "hidden": c.other} {
			r := newRig(t, 1)
			c.holder(r.add(namespace+"/secret", "a", 1))
			waiter := r.add("new", "", 1).woken(0)
			r.decide()
			told := waiter.Record.Queue.For
			if !strings.HasPrefix(told, gpu+": "+want) || namespace != "dev" && (strings.Contains(told, "secret") || strings.Contains(told, namespace)) {
				t.Errorf("of an app in %s, it is told %q, want %q", namespace, told, want)
			}
		}
	}
}

func TestAppThatIsStillLoadingIsNotSaidToHaveItsTurn(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	loading := r.add("loading", "a", 1).woken(time.Second).turn(minute)
	loading.pod.Status.Conditions = nil
	waiter := r.add("new", "", 1).woken(0)
	if r.want(""); !strings.HasSuffix(waiter.Record.Queue.For, "deployment/loading is starting, and has its turn after that") {
		t.Error("it is told: ", waiter.Record.Queue.Describe())
	}
}

func TestPausedAppGivesUpItsRoomEvenWhileItWaitsForAPlace(t *testing.T) {
	t.Parallel()
	paused := func(w *workload, tenure stored.Tenure) {
		w.Settings.LightSleep.Server = settings.VLLM
		w.recorded(stored.Record{
			Phase: stored.PhaseClosing, ClosingID: stored.PausedID, Seat: stored.Seat{Tenure: tenure}, QueuedWake: stored.WakeCause{At: w.rig.now},
		})
	}
	play(t, []scene{
		{"vacated", []int64{1}, func(r *rig) { paused(r.add("old", "a", 1), stored.Vacated); r.add("new", "", 1) }, "old for new"},
		{"being resumed", []int64{1}, func(r *rig) { paused(r.add("old", "a", 1), stored.Claimed); r.add("new", "", 1) }, ""},
	})
}

func TestQueueHoldsWhileAGroupStartsInOrder(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.add("model", "a", 1).woken(time.Hour).turn(minute).group("chat").pod.Status.Conditions = nil
	front := r.add("front", "a", 0).woken(time.Hour).turn(minute).group("chat")
	front.toZero(r.ago(time.Hour))
	front.Record.Queue.Behind = false
	first, second := r.add("first", "", 1).woken(2*minute).turn(minute), r.add("second", "", 1).woken(minute).turn(minute)
	r.want("")
	first.wantQueue(1, false)
	second.wantQueue(2, true)
}

func TestGroupIsOutgrownOnlyIfItsOwnAppsHaveAllTheRoom(t *testing.T) {
	t.Parallel()
	for holder, want := range map[string]bool{"models": true, "others": false} {
		r := newRig(t, 2)
		r.add("a", "a", 1).busy(time.Hour).group("models")
		r.add("b", "a", 1).busy(time.Hour).group(holder)
		r.add("c", "", 1).woken(time.Second).group("models")
		writes := Decide(r.observe(), &r.memory, r.now)
		if len(writes) != 1 || writes[0].Step.Record.Queue.Outgrown != want {
			t.Errorf("with the second GPU in the group %s, the writes are %v", holder, writes)
		}
	}
}
