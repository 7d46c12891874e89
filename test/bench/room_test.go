//go:build cluster

package bench

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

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
}

func newPair(c *crowd) *pair {
	p := &pair{crowd: c, up: "left", down: "right", addresses: map[string]string{}}
	gpu := corev1.ResourceList{corev1.ResourceName("example.com/" + c.namespace): resource.MustParse("1")}
	capacity := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("10")}
	maps.Copy(capacity, gpu)
	_, err := c.Clients.Typed.Core.Nodes().Create(c.b.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: c.namespace}, Status: corev1.NodeStatus{Capacity: capacity, Allocatable: capacity},
	}, metav1.CreateOptions{})
	check(c.b, err)
	p.keepNodeAlive()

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

func (p *pair) keepNodeAlive() {
	status := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": %q}]}}`, time.Now().UTC().Format(time.RFC3339))
	_, err := p.Clients.Typed.Core.Nodes().Patch(p.b.Context(), p.namespace, types.MergePatchType, status, metav1.PatchOptions{}, "status")
	check(p.b, err)
}

// call has one request wake an app, and plays its kubelet once it has the node.
func (p *pair) call(name string) {
	var calling sync.WaitGroup
	defer calling.Wait()
	calling.Go(func() {
		if _, err := get(p.b.Context(), p.addresses[name], "bench"); err != nil {
			p.b.Error(err)
		}
	})
	check(p.b, p.runPod(p.awaitPod(p.workload(name), func(pod *model.Pod) bool { return pod.Node != "" }).Name, corev1.ConditionTrue))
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
	scaled := p.when(p.up, func(w *model.Workload, _ []*model.Pod) bool { return w.Size == 0 })
	p.call(p.down)
	p.up, p.down = p.down, p.up
	return milliseconds(scaled().Sub(refused()))
}

func BenchmarkGivingWay(b *testing.B) {
	defer listenAsPod(b, func() {})()
	large, small := newCrowd(b, "127.0.0.7", 1000), newCrowd(b, "127.0.0.8", 10)
	check(b, small.createApp("bare", unscheduled(podPort), podPort, nil))
	all := interleave(40, newPair(small).swap, newPair(large).swap, func() float64 {
		write, done := small.timeScaleWrite("bare", func() { small.scale("bare", 1) })
		done()
		small.scale("bare", 0)
		return write
	})
	p95 := func(s series) series { return series{s.quantile(0.95)} }
	compare("From a pod's being unschedulable to a warm app's scale write, ms", all[0], "a bare patch", all[2])
	compare("The same at p95", p95(all[0]), "a bare patch at p95", p95(all[2]))
	compare("The same at p95, with 1,000 apps and 10,000 pods", p95(all[1]), "with 10 apps", p95(all[0]))
}
