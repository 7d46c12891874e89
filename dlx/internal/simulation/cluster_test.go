// Package simulation runs the controller's real steps and the DLX's real gate on a model cluster, under random schedules.
package simulation

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
)

// The model assumes what the design does: that routing and the Lease holder's cache together lag less than settle.
// A DLX's cache may lag without bound.
const (
	tick      = time.Second
	lag       = tick
	settle    = 4 * tick
	idleAfter = 6 * tick
)

// These are the stored objects. None is changed in place, so an old copy is a stale view.
type (
	workload struct {
		version, template int
		size              int32
		record            *lifecycle.Record
		// byHand means that the size is not Torpor's doing.
		observed, byHand bool
		optedOut, risky  bool
	}
	service struct {
		version  int
		position routing.Position
		// listed are the replicas in Torpor's slice.
		listed []string
	}
	view struct {
		workload workload
		service  service
		second   second
		pods     []*model.Pod
		replicas []lifecycle.Replica
	}
)

// A world is the model: one app, its controllers, a proxy, a Lease holder and some DLX replicas.
type world struct {
	view
	// now follows the fake clock of the bubble that the world is in.
	began, now    time.Time
	routing       routing.Name
	stays, sticky bool
	// turn is the app's torpor/turn.
	turn time.Duration
	// deploymentSize and replicaSetSize are the sizes that the two controllers have last acted on.
	deploymentSize, replicaSetSize int32
	deploymentByHand               bool
	// broken means that new pods cannot start.
	broken bool
	serial int

	proxy, holder cache
	memory        lifecycle.Memory
	remembered    *lifecycle.Record
	dlx           []*replica
	requests      []*request

	// withoutAgreement is the fault that the simulation must find.
	withoutAgreement bool
	neighbour
	// pool is nil unless the app shares places with the apps of other worlds.
	pool *pool
	server
	excuses
	tally
	everStopped bool
	writes      int
	violation   error
}

func (w workload) zeroByHand() bool { return w.byHand && w.size == 0 }

type cache struct {
	view
	at time.Time
}

func newWorld(routing routing.Name, stays bool) *world {
	w := &world{began: time.Now(), now: time.Now(), routing: routing, stays: stays, deploymentSize: 1, replicaSetSize: 1}
	w.workload = workload{size: 1, observed: true}
	w.pods = []*model.Pod{w.newPod()}
	w.pods[0].Ready = true
	for range 2 {
		w.addReplica().ready = true
	}
	for _, r := range w.dlx {
		w.publish(r)
	}
	w.proxy, w.holder = cache{w.view, w.now}, cache{w.view, w.now}
	return w
}

func (w *world) fail(rule string) {
	if w.violation == nil {
		w.violation = fmt.Errorf("%s, at %s with size %d and the Service %s: %v", rule, w.now.Sub(w.began), w.workload.size, w.service.position, w.workload.record)
	}
}

func (w *world) name() string {
	w.serial++
	return fmt.Sprint("n", w.serial)
}

func (w *world) newPod() *model.Pod {
	return &model.Pod{ObjectMeta: metav1.ObjectMeta{UID: types.UID(w.name())}, IPs: []string{fmt.Sprintf("fd00::%x", w.serial)}}
}

func (w *world) edit(change func(*workload)) {
	change(&w.workload)
	w.workload.version++
	w.workload.observed = false
	w.writes++
}

// save makes one of Torpor's writes, under the precondition of the version that it was decided on.
func (w *world) save(on workload, step lifecycle.Step) bool {
	if on.version != w.workload.version || step.Action == lifecycle.Wait {
		return false
	}
	w.checkWrite(step)
	w.checkCompanion(step)
	w.edit(func(stored *workload) {
		if stored.record = &step.Record; step.Action == lifecycle.Forget {
			stored.record = nil
		}
		if step.Size != nil {
			stored.size, stored.byHand = *step.Size, false
		}
	})
	return true
}

func (w *world) passTime() {
	for _, c := range []*cache{&w.proxy, &w.holder} {
		if w.now.Sub(c.at) >= lag {
			*c = cache{w.view, w.now}
		}
	}
	w.sleep(tick)
}

// sleep lets the gates' timers run.
func (w *world) sleep(span time.Duration) {
	time.Sleep(span)
	w.now = time.Now()
	w.dial()
}

func (w *world) runDeploymentController() {
	if !w.workload.observed {
		w.deploymentSize, w.deploymentByHand, w.workload.observed = w.workload.size, w.workload.byHand, true
		w.workload.version++
	}
}

func (w *world) runReplicaSetController() {
	w.replicaSetSize = w.deploymentSize
	w.pods = slices.Clone(w.pods)
	live := int32(0)
	for i, pod := range w.pods {
		if pod.Live() {
			if live++; live > w.replicaSetSize {
				deleted := *pod
				deleted.DeletionTimestamp = &metav1.Time{Time: w.now}
				if w.pods[i] = &deleted; w.deploymentByHand {
					w.taken = append(w.taken, pod.UID)
				}
			}
		}
	}
	for ; live < w.replicaSetSize; live++ {
		w.pods = append(w.pods, w.newPod())
	}
}

// runKubelet takes one pod a step further. A terminating pod looks Ready to the end, and a failed one stays so.
func (w *world) runKubelet(pick int) {
	if len(w.pods) == 0 {
		return
	}
	w.pods = slices.Clone(w.pods)
	i := pick % len(w.pods)
	switch pod := *w.pods[i]; {
	case !pod.Live():
		w.pods = slices.Delete(w.pods, i, i+1)
	case pod.Ready || pod.Finding.Final:
	case w.broken:
		pod.Finding = diagnose.Finding{Class: diagnose.Image, Final: true, Detail: "no image"}
		w.pods[i] = &pod
	default:
		pod.Ready = true
		w.pods[i] = &pod
		w.load(&pod)
	}
}

func (w *world) pod(uid types.UID) *model.Pod {
	if i := slices.IndexFunc(w.pods, func(pod *model.Pod) bool { return pod.UID == uid }); i >= 0 {
		return w.pods[i]
	}
	return nil
}

func readyNames(replicas []lifecycle.Replica) []string {
	var names []string
	for _, r := range replicas {
		if r.Ready {
			names = append(names, r.Name)
		}
	}
	return names
}

// endpoints returns where the proxy sends a new connection.
func (w *world) endpoints() (pods []types.UID, replicas []string) {
	seen := w.proxy.view
	for _, pod := range seen.pods {
		if pod.Serving() && seen.service.position != routing.ProxyOnly {
			pods = append(pods, pod.UID)
		}
	}
	if w.routing == routing.Selector && seen.service.position == routing.ProxyOnly {
		return pods, readyNames(seen.replicas)
	}
	return pods, seen.service.listed
}
