package room

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/stored"
)

const minute = time.Minute

func TestOnlyAsManyGoAsAreNeeded(t *testing.T) {
	t.Parallel()
	play(t, []scene{
		{"the longest idle goes", []int64{2, 1}, func(r *rig) {
			r.add("recent", "a", 1).warm(5 * minute)
			r.add("old", "a", 1).warm(9 * minute)
			r.add("middle", "b", 1).warm(7 * minute)
			r.add("new", "", 1)
		}, "old for new"},
		{"a lower priority goes first", []int64{1, 1}, func(r *rig) {
			r.add("old", "a", 1).warm(9 * minute).Settings.Priority = 1
			r.add("recent", "b", 1).warm(5 * minute)
			r.add("new", "", 1)
		}, "recent for new"},
		{"one that has none of what is short stays", []int64{1}, func(r *rig) {
			r.add("web", "a", 0).warm(9 * minute)
			r.add("model", "a", 1).warm(5 * minute)
			r.add("new", "", 1)
		}, "model for new"},
		{"one that is too small to matter stays", []int64{3}, func(r *rig) {
			r.add("small", "a", 1).warm(9 * minute)
			r.add("large", "a", 2).warm(5 * minute)
			r.add("new", "", 2)
		}, "large for new"},
		{"one goes rather than two", []int64{2, 2}, func(r *rig) {
			r.add("one", "a", 1).warm(9 * minute)
			r.add("two", "a", 1).warm(9 * minute)
			r.add("large", "b", 2).warm(5 * minute)
			r.add("new", "", 2)
		}, "large for new"},
		{"all are on one node", []int64{2, 2}, func(r *rig) {
			r.add("old", "a", 1).warm(9 * minute)
			r.add("busy", "a", 1).busy(minute)
			r.add("one", "b", 1).warm(6 * minute)
			r.add("two", "b", 1).warm(5 * minute)
			r.add("new", "", 2)
		}, "one for new, two for new"},
		{"none if that would not do", []int64{2, 1}, func(r *rig) {
			r.add("old", "a", 1).warm(9 * minute)
			r.add("stranger", "a", 1)
			r.add("other", "b", 1).warm(9 * minute)
			r.add("new", "", 2)
		}, ""},
		{"none if something else is short too", []int64{1}, func(r *rig) {
			r.add("old", "a", 1).warm(9 * minute)
			r.add("stranger", "a", 0).with("containers: [{name: app, resources: {requests: {cpu: 7500m}}}]")
			r.add("new", "", 1).with("initContainers: [{name: load, resources: {requests: {cpu: 1}}}]")
		}, ""},
		{"none while the pod of an app at zero has yet to be deleted", []int64{1, 1}, func(r *rig) {
			r.add("asleep", "a", 1).recorded(stored.Record{Phase: stored.PhaseAsleep, Since: r.now, PodsRemain: true}).Workload.Size = 0
			r.add("old", "b", 1).warm(9 * minute)
			r.add("new", "", 1)
		}, ""},
		{"for CPU too", []int64{0}, func(r *rig) {
			r.add("old", "a", 0).warm(9 * minute).with("containers: [{name: app, resources: {requests: {cpu: 7500m}}}]")
			r.add("other/new", "", 0).with("containers: [{name: app, resources: {requests: {cpu: 600m}}}]").refused("0/1 nodes are available: 1 Insufficient cpu.")
		}, "old for a pod of another namespace"},
		{"none if the scheduler has another complaint", []int64{1}, func(r *rig) {
			r.add("old", "a", 1).warm(9 * minute)
			r.add("new", "", 1).refused("0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims.")
		}, ""},
		{"none while the scheduler preempts", []int64{1, 1}, func(r *rig) {
			r.add("victim", "a", 1)
			r.add("old", "b", 1).warm(9 * minute)
			r.add("new", "", 1).pod.Status.NominatedNodeName = "a"
		}, ""},
		{"none for a place that is being freed", []int64{2}, func(r *rig) {
			r.add("deleted", "a", 1).pod.DeletionTimestamp = new(metav1.NewTime(r.now))
			r.add("old", "a", 1).warm(9 * minute)
			r.add("new", "", 1)
		}, ""},
		{"unless that pod is stuck", []int64{2}, func(r *rig) {
			r.add("deleted", "a", 1).pod.DeletionTimestamp = new(metav1.NewTime(r.ago(minute)))
			r.add("old", "a", 1).warm(9 * minute)
			r.add("new", "", 1)
		}, "old for new"},
		{"a pod that has ended takes no room", []int64{2}, func(r *rig) {
			r.add("done", "a", 1).pod.Status.Phase = corev1.PodSucceeded
			r.add("old", "a", 1).warm(9 * minute)
			r.add("new", "", 1)
		}, ""},
		{"two never count on one place", []int64{3}, func(r *rig) {
			r.add("deleted", "a", 1).pod.DeletionTimestamp = new(metav1.NewTime(r.now))
			r.add("old", "a", 1).warm(9 * minute)
			r.add("recent", "a", 1).warm(5 * minute)
			r.add("first", "", 1)
			r.add("second", "", 1)
			r.add("third", "", 1)
			r.add("fourth", "", 1)
		}, "old for second, recent for third"},
		{"nor while a volume is made for the first", []int64{2}, func(r *rig) {
			r.add("old", "a", 1).warm(9 * minute)
			r.add("second", "", 1)
			r.claims["weights"] = ReadClaim(read(r, "metadata: {annotations: {volume.kubernetes.io/selected-node: a}}", &corev1.PersistentVolumeClaim{}))
			r.add("first", "", 1).with("volumes: [{name: weights, persistentVolumeClaim: {claimName: weights}}]")
		}, "old for second"},
		{"two may share what one frees", []int64{3}, func(r *rig) {
			r.add("large", "a", 2).warm(9 * minute)
			r.add("recent", "a", 1).warm(5 * minute)
			r.add("first", "", 1)
			r.add("second", "", 1)
		}, "large for first"},
		{"a group goes as one", []int64{1, 1}, func(r *rig) {
			r.add("api", "a", 1).warm(9 * minute).group("shop").Settings.Order = 1
			r.add("db", "b", 1).warm(9 * minute).group("shop")
			r.add("first", "", 1)
			r.add("second", "", 1)
		}, "db for first"},
		{"or not at all", []int64{1, 1}, func(r *rig) {
			r.add("api", "a", 1).warm(9 * minute).group("shop")
			r.add("db", "b", 0).busy(minute).group("shop")
			r.add("stranger", "b", 1)
			r.add("new", "", 1)
		}, ""},
		{"none for another pod of a warm app", []int64{2}, func(r *rig) {
			r.add("old", "a", 1).warm(9 * minute)
			r.add("api", "a", 1).warm(5 * minute).group("shop")
			r.add("db", "", 1).warm(5 * minute).group("shop")
		}, ""},
	})
}

func TestAppThatIsInUseOrKeptUpNeverGoes(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*workload){
		"the judge has not found it idle": func(w *workload) { w.Warm = Warmth{} },
		"the DLX has seen use since":      func(w *workload) { w.UnusedSince = w.rig.ago(time.Second) },
		"it is held awake":                func(w *workload) { w.Settings.AwakeUntil = w.rig.now.Add(minute) },
		"a rule keeps it up":              func(w *workload) { w.Record.Rule = keepawake.Backup.Because("one runs") },
		"its busy-probe has objected":     func(w *workload) { w.Record.Evidence = keepawake.BusyProbe.Because("it is at work") },
		"a setting is bad":                func(w *workload) { w.Settings.Invalid = "bad" },
	} {
		r := newRig(t, 2)
		change(r.add("old", "a", 1).warm(9 * minute))
		r.add("recent", "a", 1).warm(5 * minute)
		if r.add("new", "", 1); r.decide() != "recent for new" {
			t.Errorf("%s, and it is not passed over", name)
		}
	}
}

func TestAnotherGoesIfTheFirstStaysUpOrAStrangerTakesThePlace(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	old, middle := r.add("old", "a", 1).warm(9*minute), r.add("middle", "a", 1).warm(7*minute)
	r.add("recent", "a", 1).warm(5 * minute)
	r.add("new", "", 1)
	r.want("old for new")
	old.warm(9 * minute)
	r.want("middle for new")
	middle.toZero(time.Time{})
	r.want("")
	r.add("stranger", "a", 1)
	r.want("recent for new")
}

func TestPodThatLeavesItsRoomUnusedCostsEverFewerSleeps(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	old := r.add("old", "a", 1).warm(9 * minute)
	r.add("odd", "", 1)
	for _, pause := range []time.Duration{minute, 2 * minute, 4 * minute} {
		r.want("old for odd")
		old.toZero(time.Time{})
		r.want("")
		r.now = r.now.Add(schedulerPatience)
		r.want("")

		old.Workload.Size = 1
		old.on("a").warm(2 * minute)
		r.now = r.now.Add(pause - time.Second)
		r.want("")
		r.now = r.now.Add(time.Second)
	}
}

func TestRequestThatCouldNotBeWrittenIsMadeAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.add("holder", "a", 1).busy(time.Hour).turn(minute)
	r.add("new", "", 1).woken(0)
	for _, write := range Decide(r.observe(), &r.memory, r.now) {
		r.memory.Failed(write)
	}
	r.want("holder's turn for new")
}

func TestInstallOfOneNamespaceFreesAllThatAPodLacks(t *testing.T) {
	t.Parallel()
	for _, readsNodes := range []bool{true, false} {
		// Other namespaces have six of the eight.
		r := newRig(t, 8)
		if r.cluster.OneNamespace = true; !readsNodes {
			r.cluster.Nodes = nil
		}
		old := r.add("old", "a", 1).warm(9 * minute)
		r.add("recent", "a", 1).warm(5 * minute)
		r.add("large", "", 3)
		r.add("elsewhere", "", 1).with("nodeSelector: {pool: other}")
		r.add("new", "", 1)
		r.want("old for new")
		old.toZero(time.Time{})
		r.now = r.now.Add(freedFor)
		r.want("")
		r.now = r.now.Add(time.Second)
		r.want("recent for new")
	}
}
