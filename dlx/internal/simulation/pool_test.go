package simulation

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/settings"
)

// This file has several apps, each in a world of its own, that share the places of one device. The leader's view of each lags
// by itself, and a new leader's may be older than the last one's writes.
//
// Nobody but the kubelet decides when a container restarts. So the model assumes that some leader runs in the time that a
// restarted server takes before it loads its model.

const poolSchedules = 120

// A fault is one that the simulation must find: the leader takes something from its cache that it should read.
type fault string

const (
	trustsPool   fault = "more apps use the device"
	trustsRecord fault = "in a paused pod"
)

type pool struct {
	worlds []*world
	places int32
	fault  fault
	// These show that the schedules reach what they are meant to.
	resumes, crashes, failures int
}

// A server is what an app's pods do with the device.
type server struct {
	name types.UID
	// loaded has the pods that use it.
	loaded map[types.UID]bool
	// calls have reached the pods, which carry them out in order. The last one may be the present leader's.
	calls   []lifecycle.PodCall
	outcome lifecycle.Outcome
	// written is the record after the leader's last write.
	written *lifecycle.Record
	// past is a view that a new leader may start from.
	past cache
}

func (w *world) load(pod *model.Pod) {
	if w.pool != nil {
		w.loaded[pod.UID] = true
	}
}

func (w *world) usesDevice() bool {
	return slices.ContainsFunc(w.pods, func(pod *model.Pod) bool { return w.loaded[pod.UID] })
}

func (w *world) settings() settings.Settings {
	return settings.Settings{
		IdleAfter: idleAfter, StartTimeout: time.Hour, StayInPath: true, KeepWarm: 30 * tick, PlaceTurn: 3 * tick,
		LightSleep: settings.LightSleep{Server: settings.VLLM}, Places: settings.Places{Count: w.pool.places},
	}
}

func (w *world) rival(seen view) lifecycle.Rival {
	v := lifecycle.Rival{UID: w.server.name, Name: string(w.server.name), Size: seen.workload.size, Pods: seen.pods, Settings: new(w.settings())}
	v.Record = *cmp.Or(seen.workload.record, &lifecycle.Record{})
	v.Busy = slices.ContainsFunc(seen.replicas, func(r lifecycle.Replica) bool { return r.Open > 0 })
	return v
}

func (w *world) addPool(o *lifecycle.Observation) {
	if w.pool == nil {
		return
	}
	o.Workload.UID, o.Settings, o.LastCall = w.server.name, w.settings(), w.outcome
	for _, other := range w.pool.worlds {
		o.Pool = append(o.Pool, other.rival(other.holder.view))
	}
}

// read has the stored workloads, and the cache's pods.
func (p *pool) read(own *world) (rivals lifecycle.Pool) {
	for _, w := range p.worlds {
		if w != own && p.fault != trustsPool {
			w.holder.workload = w.workload
		}
		rivals = append(rivals, w.rival(w.holder.view))
	}
	return rivals
}

// noteWrite keeps some views of a pause, since none is worse for a new leader to start from.
func (w *world) noteWrite() {
	if w.written = w.workload.record; w.written != nil && w.written.IsPaused() && !w.written.AwaitsStart() && w.writes%3 > 0 {
		w.past = w.holder
	}
}

func (w *world) begin(call lifecycle.PodCall) {
	if w.pool.fault != trustsRecord && w.holder.workload.record != w.written && w.holder.workload.record != w.workload.record {
		w.holder.workload = w.workload
		return
	}
	w.calls, w.outcome = append(w.calls, call), lifecycle.Outcome{Key: call.Key}
	w.writes++
	for _, pod := range call.Pods {
		if call.Resume {
			w.load(pod) // It takes the memory as it begins.
		}
	}
}

// answer has the pods carry out their oldest call, or fail it and stay as they are.
func (w *world) answer(fails bool) {
	if len(w.calls) == 0 {
		return
	}
	call := w.calls[0]
	w.calls = w.calls[1:]
	for _, pod := range call.Pods {
		if !fails {
			w.loaded[pod.UID] = call.Resume
		}
	}
	if len(w.calls) == 0 && w.outcome.Key == call.Key {
		w.outcome.Returned = true
		if fails {
			w.outcome.Failure = "it hangs"
			w.pool.failures++
		} else if call.Resume {
			w.pool.resumes++
		}
	}
}

// crashPod restarts a pod's container, or replaces the pod. The leader and Kubernetes' controllers act before it loads.
func (w *world) crashPod(replace bool) {
	at := slices.IndexFunc(w.pods, (*model.Pod).Live)
	if at < 0 {
		return
	}
	pod := *w.pods[at]
	w.pool.crashes++
	w.giveUpPods()
	w.pods, w.loaded[pod.UID] = slices.Clone(w.pods), false
	pod.Restarts, pod.Ready = pod.Restarts+1, false
	if w.pods[at] = &pod; replace {
		w.pods[at] = w.newPod()
	}
	// Its connections are gone, and so are the calls that were made to it.
	for len(w.calls) > 0 {
		w.answer(true)
	}
	for range 3 {
		w.holder = cache{w.view, w.now}
		w.reconcile()
		w.runDeploymentController()
		w.runReplicaSetController()
	}
}

func (p *pool) changeLeader() {
	for _, w := range p.worlds {
		w.crash()
		if w.outcome, w.written = (lifecycle.Outcome{}), nil; w.past.workload.record != nil {
			w.holder.workload = w.past.workload
		}
	}
}

func (p *pool) check() error {
	using := 0
	for _, w := range p.worlds {
		w.checkRules()
		for _, q := range w.requests {
			if pod := w.pod(q.pod); pod != nil && pod.Ready && !w.loaded[q.pod] && !slices.Contains(w.taken, q.pod) {
				w.fail("a request is at work in a paused pod")
			}
		}
		if w.usesDevice() {
			if using++; using > int(p.places) {
				w.fail("more apps use the device than it has places")
			}
		}
		if w.violation != nil {
			return fmt.Errorf("%s: %w", w.server.name, w.violation)
		}
	}
	return nil
}

// round lets one tick pass, and gives each part of each world a turn with fresh views.
func (p *pool) round() {
	time.Sleep(tick)
	for _, w := range p.worlds {
		w.now = time.Now()
		w.proxy, w.holder = cache{w.view, w.now}, cache{w.view, w.now}
	}
	for _, w := range p.worlds {
		w.work()
		w.answer(false)
	}
}

func newPool(places int32, apps int) *pool {
	p := &pool{places: places}
	for i := range apps {
		w := newWorld(routing.Slice, true)
		w.pool, w.server = p, server{name: types.UID(fmt.Sprint("app-", i)), loaded: map[types.UID]bool{}}
		w.workload.size, w.deploymentSize, w.replicaSetSize, w.pods, w.down = 0, 0, 0, nil, true
		for _, r := range w.dlx {
			r.workload, r.pods = w.workload, nil
		}
		p.worlds = append(p.worlds, w)
	}
	for range 3 * settle / tick {
		p.round()
	}
	return p
}

func poolMoves() []move {
	moves := slices.DeleteFunc(ordinaryMoves(), func(m move) bool {
		return slices.Contains([]string{"time passes", "everything runs once", "the holder crashes, or loses the Lease", "someone asks for sleep"}, m.name)
	})
	return append(moves,
		move{"everything runs once", 16, func(w *world, _ int) { w.pool.round() }},
		move{"one app's parts run", 24, func(w *world, _ int) { w.holder = cache{w.view, w.now}; w.work(); w.answer(false) }},
		move{"a caller comes", 12, (*world).arrive},
		move{"the pods answer a call", 8, func(w *world, pick int) { w.answer(pick < 4) }},
		move{"a cache falls behind", 3, func(w *world, _ int) { w.past = cache{w.view, w.now} }},
		move{"the leader crashes", 2, func(w *world, _ int) { w.pool.changeLeader() }},
		move{"a pod crashes", 1, func(w *world, pick int) { w.crashPod(pick%2 == 0) }},
		move{"someone asks for sleep", 1, func(w *world, _ int) { w.requestSleep(true) }},
		move{"someone asks for a wake", 1, func(w *world, _ int) {
			w.save(w.workload, lifecycle.WakeByCommand(*w.workload.record, w.workload.size, 0, "a person", w.now))
		}},
	)
}

// playPool plays one schedule, and then waits until every caller is served.
func playPool(t *testing.T, seed uint64, with fault) (p *pool, violation error) {
	var moves []move
	for _, m := range poolMoves() {
		moves = append(moves, slices.Repeat([]move{m}, m.weight)...)
	}
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // No secret.
	synctest.Test(t, func(*testing.T) {
		p = newPool(1+random.Int32N(2), 3+random.IntN(2))
		p.fault = with
		for i := 0; i < 1000 && violation == nil; i++ {
			w, next := p.worlds[random.IntN(len(p.worlds))], moves[random.IntN(len(moves))]
			w.sleep(time.Microsecond)
			next.make(w, random.IntN(6))
			if violation = p.check(); violation != nil {
				violation = fmt.Errorf("turn %d (%s): %w", i, next.name, violation)
			}
		}
		waits := func(w *world) bool { return len(w.requests) > 0 || w.workload.record.AwaitsStart() }
		for rounds := 0; violation == nil && slices.ContainsFunc(p.worlds, waits); rounds++ {
			p.round()
			if violation = p.check(); rounds > 200 {
				violation = fmt.Errorf("a caller is held for good: %v", p.worlds[slices.IndexFunc(p.worlds, waits)].workload.record)
			}
		}
		for _, w := range p.worlds {
			for _, q := range w.requests {
				q.ticket.Withdraw()
			}
		}
		time.Sleep(time.Minute) // The gates' sweeps end.
	})
	return p, violation
}

func TestNoMoreAppsUseADeviceThanItHasPlaces(t *testing.T) {
	t.Parallel()
	var resumes, crashes, failures int
	for seed := range uint64(poolSchedules) {
		p, violation := playPool(t, seed, "")
		if violation != nil {
			t.Fatalf("schedule %d: %v", seed, violation)
		}
		resumes, crashes, failures = resumes+p.resumes, crashes+p.crashes, failures+p.failures
	}
	if t.Logf("%d resumes, %d crashes of pods, %d failed calls", resumes, crashes, failures); min(resumes/4, crashes, 8*failures) < poolSchedules {
		t.Error("the schedules reach too little")
	}
}

func TestSimulationFailsIfALeaderTrustsItsCache(t *testing.T) {
	t.Parallel()
	for _, with := range []fault{trustsPool, trustsRecord} {
		found := false
		for seed := uint64(0); seed < poolSchedules && !found; seed++ {
			_, violation := playPool(t, seed, with)
			found = violation != nil && strings.Contains(violation.Error(), string(with))
		}
		if !found {
			t.Errorf("no schedule ends with %q", with)
		}
	}
}
