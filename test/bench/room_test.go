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
	sights    map[string]<-chan sight
	// decisions are the parts of the swaps until the request for sleep.
	decisions series
}

func newPair(c *crowd) *pair {
	p := &pair{crowd: c, up: "left", down: "right", addresses: map[string]string{}, sights: map[string]<-chan sight{}}
	gpu := corev1.ResourceList{corev1.ResourceName("example.com/" + c.namespace): resource.MustParse("1")}
	capacity := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("10")}
	maps.Copy(capacity, gpu)
	p.addNode(capacity)

	pod, settings := unscheduled(podPort), enrolled()
	pod.SchedulerName, pod.TerminationGracePeriodSeconds, pod.Containers[0].Resources.Limits = "", new(int64), gpu
	maps.Copy(settings, map[string]string{"torpor/keep-warm": "forever", "torpor/idle-after": "100ms", "torpor/stay-in-path": "true"})
	for _, name := range []string{p.up, p.down} {
		check(c.b, c.createApp(name, pod, podPort, settings))
		p.addresses[name], p.sights[name] = c.stage.address(name, "web"), c.follow(name)
	}
	p.call(p.up, func() {})
	return p
}

// A sight is what a watch has shown of an app, and when.
type sight struct {
	at       time.Time
	workload *model.Workload
	pods     []*model.Pod
}

// follow watches an app until the benchmark ends. To begin a watch, the API server reads every pod of the namespace, and it
// collects that garbage for half a second after. So no round may begin one.
func (s *stage) follow(name string) <-chan sight {
	w, sights := s.workload(name), make(chan sight, 1000)
	go func() {
		defer close(sights)
		_ = kube.WatchUntil(s.b.Context(), s.Clients, w, func(w *model.Workload, pods []*model.Pod) (bool, error) {
			sights <- sight{time.Now(), w, pods}
			return false, nil
		}) // Whoever awaits a sight fails.
	}()
	return sights
}

// await returns the next sight of an app for which holds.
func (p *pair) await(name string, holds func(sight) bool) sight {
	for seen := range p.sights[name] {
		if holds(seen) {
			return seen
		}
	}
	p.b.Fatal("the watch of ", name, " has ended")
	return sight{}
}

// call has one request wake an app, and plays its kubelet once meanwhile has returned and the app has the node.
func (p *pair) call(name string, meanwhile func()) {
	var calling sync.WaitGroup
	defer calling.Wait()
	calling.Go(func() {
		if _, err := get(p.b.Context(), p.addresses[name], "bench"); err != nil {
			p.b.Error(err)
		}
	})
	meanwhile()
	placed := func(pod *model.Pod) bool { return pod.Live() && pod.Node != "" }
	pods := p.await(name, func(seen sight) bool { return slices.ContainsFunc(seen.pods, placed) }).pods
	check(p.b, p.runPod(pods[slices.IndexFunc(pods, placed)].Name, corev1.ConditionTrue))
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
	var refused, asked, scaled time.Time
	p.call(p.down, func() {
		refused = p.await(p.down, func(seen sight) bool { return slices.ContainsFunc(seen.pods, room.Refused) }).at
		scaled = p.await(p.up, func(seen sight) bool {
			record, _ := stored.ReadRecord(seen.workload.ObjectMeta)
			if asked.IsZero() && (seen.workload.Size == 0 || record.SleepRequest.ID != "") {
				asked = seen.at
			}
			return seen.workload.Size == 0
		}).at
	})
	p.up, p.down = p.down, p.up
	p.decisions = append(p.decisions, milliseconds(asked.Sub(refused)))
	return milliseconds(scaled.Sub(refused))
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
