//go:build cluster

package bench

import (
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/room"
	"github.com/torpor/torpor/internal/core/stored"
)

// A pair is two apps of a crowd that share a node with one GPU. The real scheduler places their pods.
type pair struct {
	*crowd
	// up has the GPU.
	up, down  string
	addresses map[string]string
	// decisions are the parts of the swaps until the request for sleep.
	decisions series
}

func newPair(c *crowd) *pair {
	p := &pair{crowd: c, up: "left", down: "right", addresses: map[string]string{}}
	gpu := corev1.ResourceList{corev1.ResourceName("example.com/" + c.namespace): resource.MustParse("1")}
	capacity := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("10")}
	maps.Copy(capacity, gpu)
	p.addNode(capacity)

	pod, settings := unscheduled(podPort), enrolled()
	pod.SchedulerName, pod.TerminationGracePeriodSeconds, pod.Containers[0].Resources.Limits = "", new(int64), gpu
	maps.Copy(settings, map[string]string{"torpor/keep-warm": "forever", "torpor/idle-after": "100ms", "torpor/stay-in-path": "true"})
	for _, name := range []string{p.up, p.down} {
		check(c.b, c.createApp(name, pod, podPort, settings))
		p.addresses[name] = c.stage.address(name, "web")
	}
	p.call(p.up)
	return p
}

// call has one request wake an app, and plays its kubelet once it has the node.
func (p *pair) call(name string) {
	// To begin a watch, the API server goes through every pod of the namespace. That must not fall into the time that is measured.
	var pod string
	placed := p.when(name, func(_ *model.Workload, pods []*model.Pod) bool {
		if at := slices.IndexFunc(pods, func(pod *model.Pod) bool { return pod.Live() && pod.Node != "" }); at >= 0 {
			pod = pods[at].Name
		}
		return pod != ""
	})
	var calling sync.WaitGroup
	defer calling.Wait()
	calling.Go(func() {
		if _, err := get(p.b.Context(), p.addresses[name], "bench"); err != nil {
			p.b.Error(err)
		}
	})
	placed()
	check(p.b, p.runPod(pod, corev1.ConditionTrue))
}

// when starts a watch on an app, and returns the function that tells when that first showed something.
func (p *pair) when(name string, holds func(*model.Workload, []*model.Pod) bool) func() time.Time {
	w, begun, seen := p.workload(name), make(chan struct{}), make(chan time.Time, 1)
	begin := sync.OnceFunc(func() { close(begun) })
	go func() {
		defer begin()
		if err := kube.WatchUntil(p.b.Context(), p.Clients, w, func(w *model.Workload, pods []*model.Pod) (bool, error) {
			begin()
			return holds(w, pods), nil
		}); err != nil {
			p.b.Error(err)
		}
		seen <- time.Now()
	}()
	<-begun
	return func() time.Time { return <-seen }
}

// swap returns the milliseconds from the scheduler's refusal of one app's pod to the other's write to zero.
func (p *pair) swap() float64 {
	p.keepNodeAlive()
	eventually(p.b, p.up+" is warm", 100*time.Millisecond, func() bool {
		record, _ := stored.ReadRecord(p.workload(p.up).ObjectMeta)
		return record != nil && !record.WarmSince.IsZero()
	})
	// The verdict counts from the end of the judge's round.
	time.Sleep(200 * time.Millisecond)
	refused := p.when(p.down, func(_ *model.Workload, pods []*model.Pod) bool { return slices.ContainsFunc(pods, room.Refused) })
	var asked time.Time
	scaled := p.when(p.up, func(w *model.Workload, _ []*model.Pod) bool {
		if record, _ := stored.ReadRecord(w.ObjectMeta); asked.IsZero() && (w.Size == 0 || record.SleepRequest.ID != "") {
			asked = time.Now()
		}
		return w.Size == 0
	})
	p.call(p.down)
	p.up, p.down = p.down, p.up
	began, ended := refused(), scaled()
	p.decisions = append(p.decisions, milliseconds(asked.Sub(began)))
	return milliseconds(ended.Sub(began))
}

func BenchmarkGivingWay(b *testing.B) {
	defer listenAsPod(b, func() {})()
	large, small := newCrowd(b, "127.0.0.7", 1000), newCrowd(b, "127.0.0.8", 10)
	check(b, small.createApp("bare", unscheduled(podPort), podPort, nil))
	few, thousand := newPair(small), newPair(large)
	all := interleave(40, few.swap, thousand.swap, func() float64 {
		write, done := small.timeScaleWrite("bare", func() { small.scale("bare", 1) })
		done()
		small.scale("bare", 0)
		return write
	})
	p95 := func(s series) series { return series{s.quantile(0.95)} }
	compare("From a pod's being unschedulable to a warm app's scale write, ms", all[0], "a bare patch", all[2])
	compare("The same at p95", p95(all[0]), "a bare patch at p95", p95(all[2]))
	compare("The same at p95, with 1,000 apps and 10,000 pods", p95(all[1]), "with 10 apps", p95(all[0]))
	compare("Its median", all[1], "with 10 apps", all[0])
	compare("Of that, until the request for sleep", thousand.decisions, "with 10 apps", few.decisions)
}
