package room

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/core/model"
)

// limit gives the namespace dev a quota.
func (r *rig) limit(spec string) {
	r.cluster.Quotas = append(r.cluster.Quotas, ReadQuota(read(r, "{metadata: {namespace: dev, name: team}, spec: "+spec+"}", &corev1.ResourceQuota{})))
}

func (r *rig) unmade(name string, gpus int) *workload {
	w := r.add(name, "", gpus)
	w.gone = true
	return w
}

func TestWarmAppsGiveWayToAPodThatAQuotaRefuses(t *testing.T) {
	t.Parallel()
	const twoGPUs = "{hard: {requests.nvidia.com/gpu: 2}}"
	var scenes []scene
	for name, c := range map[string]struct {
		quota  string
		change func(*rig, *workload)
		want   string
	}{
		"the longest idle of its namespace": {twoGPUs, func(r *rig, _ *workload) { r.add("other/older", "a", 1).warm(time.Hour) }, "old for new"},
		"as many as it lacks pods":          {twoGPUs, func(_ *rig, w *workload) { w.Workload.Size = 2 }, "old for new, recent for new"},
		"or one, if it makes one by one":    {twoGPUs, func(_ *rig, w *workload) { w.Workload.Size, w.Workload.OneByOne = 2, true }, "old for new"},
		"none if it has room":               {"{hard: {requests.nvidia.com/gpu: 3, services: 0}}", func(*rig, *workload) {}, ""},
		"a count of pods":                   {"{hard: {pods: 9, count/pods: 2}}", func(*rig, *workload) {}, "old for new"},
		"none if another quota stops it": {twoGPUs, func(r *rig, w *workload) {
			r.limit("{hard: {limits.memory: 1Gi}}")
			w.with("initContainers: [{name: load, resources: {limits: {memory: 2Gi}}}]")
		}, ""},
		"none for a Job that has ended": {twoGPUs, func(_ *rig, w *workload) { w.Workload.Job = &model.JobState{End: batchv1.JobFailed} }, ""},
		"only those in its scope": {"{hard: {pods: 1}, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}}", func(r *rig, w *workload) {
			r.workloads[1].with("priorityClassName: high")
			w.with("priorityClassName: high")
		}, "recent for new"},
		"none for a pod out of it": {"{hard: {pods: 0}, scopes: [Terminating]}", func(*rig, *workload) {}, ""},
		"what admission has added": {"{hard: {cpu: 1}}", func(r *rig, w *workload) {
			r.workloads[1].with("containers: [{name: app, resources: {requests: {cpu: 600m}}}]")
			w.Refused = ReadRefusal(`Error creating: pods "new-x" is forbidden: exceeded quota: team, requested: cpu=500m,limits.memory=1Gi, used: cpu=600m, limited: cpu=1`)
		}, "recent for new"},
	} {
		scenes = append(scenes, scene{name, []int64{8}, func(r *rig) {
			r.limit(c.quota)
			r.add("old", "a", 1).warm(9 * minute)
			r.add("recent", "a", 1).warm(5 * minute)
			c.change(r, r.unmade("new", 1))
		}, c.want})
	}
	play(t, scenes)
}

func TestRecordIsWrittenAgainUntilAControllerUsesTheQuotasRoom(t *testing.T) {
	t.Parallel()
	r := newRig(t, 8)
	r.limit("{hard: {pods: 1}}")
	holder, waiter := r.add("holder", "a", 1), r.unmade("new", 1).woken(time.Hour)
	written := func() bool {
		before := waiter.Record
		r.now = r.now.Add(nudgeEvery)
		r.want("")
		return waiter.Record != before
	}
	if !written() || written() {
		t.Error("while the quota is full, its record is not written just once")
	}
	holder.gone, holder.Workload.Size = true, 0
	for range 2 {
		if !written() {
			t.Error("its controller is left to wait out its back-off")
		}
	}
	if waiter.on("a"); !written() || waiter.Record.Queue.Exists() {
		t.Error("with its pod made, it has ", waiter.Record.Queue)
	}
}

func TestPodOfAnOperatorsObjectCountsOnce(t *testing.T) {
	t.Parallel()
	for _, quota := range []bool{false, true} {
		r := newRig(t, 2)
		r.add("old", "a", 1).warm(9 * minute)
		r.add("recent", "a", 1).warm(5 * minute)
		part, whole := r.add("part", "", 1), r.add("whole", "", 1).woken(0)
		part.pod, part.PartOf, part.gone, whole.gone = whole.pod, whole.Workload.String(), quota, quota
		if quota {
			r.limit("{hard: {pods: 2}}")
			r.want("old for part")
		} else {
			r.want("old for whole")
		}
	}
}
