package dlx

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/dlx/internal/relay"
	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
)

const (
	// workers is high because a wake waits for the API server, and must not wait for another app's wake.
	workers = 32
	// wakeTimeout outlasts the 10 s for which the API server waits for a webhook by default.
	wakeTimeout = 15 * time.Second
	// A wake that is refused is tried again after heldPause while a caller is held, and else after wantedPause.
	heldPause, wantedPause = time.Second, 8 * time.Second
	// rebindPause follows a port that could not be bound.
	rebindPause = time.Second
	// keptFor is how long an app is served after its last caller, and after it has stopped running.
	keptFor = relay.IdleTimeout + 2*time.Minute
)

// apps keeps each app's gate up to date with the cluster, and writes the wakes that the gates ask for.
type apps struct {
	*replica
	held *gate.Budget
	// queue has the UIDs of workloads.
	queue            kube.Queue
	allDue, portsDue kube.Signal
	names            names
	// calling has the calls that prove a way.
	calling sync.WaitGroup

	mu     sync.Mutex
	served map[types.UID]*served
}

func newApps(r *replica, held *gate.Budget) *apps {
	return &apps{
		replica: r, held: held, served: map[types.UID]*served{},
		queue: kube.NewQueue(time.Second), allDue: kube.NewSignal(), portsDue: kube.NewSignal(),
	}
}

func (a *apps) run(ctx context.Context) {
	var following sync.WaitGroup
	following.Go(func() { a.allDue.Each(ctx, a.refreshAll) })
	following.Go(func() { a.followPorts(ctx) })
	kube.Work(ctx, a.queue, workers, func(uid types.UID) error {
		defer a.cache.Work.Begin("the look at an app")()
		return a.refresh(ctx, uid)
	})
	following.Wait()
	a.calling.Wait()
	for _, s := range a.all() {
		s.close()
	}
}

func (a *apps) followPorts(ctx context.Context) {
	for pause := rebindPause; a.portsDue.Await(ctx, pause); {
		end := a.cache.Work.Begin("the binding of ports")
		pause = rebindPause
		if a.ports.follow(a.cache.Ports().Claims) {
			pause = kube.Forever
		}
		end()
	}
}

func (a *apps) refreshAll() {
	for known := range a.cache.Apps(time.Now()) {
		if a.needsGate(known) {
			a.serve(known.Workload.UID)
		}
	}
	for uid := range a.all() {
		a.queue.Add(uid)
	}
}

// needsGate reports whether an app must be served although nobody calls it. One at zero has nothing to report or to agree
// to, so its first caller brings its gate. But names must be known beforehand, and a failure's pause runs from its news.
func (a *apps) needsGate(current *app.App) bool {
	if current == nil || current.Record == nil || current.Record.Install != a.cache.Install().Namespace {
		return false
	}
	return current.Record.Runs() || current.Workload.Size > 0 || current.Record.StartHasFailed() ||
		current.Settings.Routing.Traits().SharedPort
}

func (a *apps) all() map[types.UID]*served {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.served)
}

func (a *apps) find(uid types.UID) *served {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.served[uid]
}

// serve returns the app with this workload, and starts to serve it if need be.
func (a *apps) serve(uid types.UID) *served {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.served[uid]
	if s == nil {
		s = newServed(a.cache.Cluster, a.cache.App(uid), &a.options, a.held, func() { a.queue.Add(uid) })
		a.served[uid] = s
		a.queue.Add(uid)
	}
	s.needed = time.Now()
	return s
}

// retire stops serving an app once it has not been needed for long.
func (a *apps) retire(uid types.UID, s *served) {
	a.mu.Lock()
	use, _ := s.gate.Use()
	expired := time.Since(s.needed) > keptFor && time.Since(s.refusal.Last) > keptFor && use.Held+use.Active == 0 &&
		s.gate.Account.Sockets.Load() == 0 && len(s.links.Pods()) == 0
	if expired {
		delete(a.served, uid)
	}
	a.mu.Unlock()
	if !expired {
		a.queue.AddAfter(uid, keptFor)
		return
	}
	a.names.set(s, nil)
	s.show(nil)
	s.close()
}

func (a *apps) refresh(ctx context.Context, uid types.UID) error {
	// A gate that comes after this look reads the cache later than it.
	s, current := a.find(uid), a.cache.App(uid)
	switch needed := a.needsGate(current); {
	case needed || s != nil && s.neededLast:
		s = a.serve(uid)
		s.neededLast = needed
		if !needed {
			a.queue.AddAfter(uid, keptFor+time.Second)
		}
		current = a.cache.App(uid)
	case s == nil:
		return nil
	default:
		defer a.retire(uid, s)
	}
	s.show(current)
	names, until := s.names(current, time.Now())
	a.names.set(s, names)
	if !until.IsZero() {
		a.queue.AddAfter(uid, time.Until(until))
	}
	by, changed := s.gate.Answer()
	if changed || s.busyIsNews() {
		a.report.urgent.Raise()
	}
	if by == "" {
		return a.tend(ctx, s, current)
	}
	step := lifecycle.WakeByTraffic(*current.Record, current.Workload.Size, by, time.Now())
	if step.Action != lifecycle.Save {
		return a.tend(ctx, s, current)
	}
	return a.wake(ctx, s, current.Workload, step, by)
}

func (a *apps) wake(ctx context.Context, s *served, w *model.Workload, step lifecycle.Step, by string) error {
	if left := time.Until(s.refusal.Last.Add(heldPause)); left > 0 {
		a.queue.AddAfter(w.UID, left)
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, wakeTimeout)
	defer cancel()
	err := a.cache.Write.Save(ctx, w, step)
	switch {
	case err == nil:
		a.log.InfoWith("Woke an app", "app", w.Title(), "by", by)
	case kube.IsRefusal(err):
		pause := wantedPause
		if !s.refusal.Lasts(err, time.Now()) || s.gate.RefuseWake() {
			pause = heldPause
		}
		a.queue.AddAfter(w.UID, pause)
		return nil
	case !apierrors.IsConflict(err):
		a.log.WarnWith("Cannot wake an app, and will try again", "app", w.Title(), "error", err.Error())
	}
	return err
}

func (a *apps) longestHold() time.Duration {
	holds := []time.Duration{0}
	for _, s := range a.all() {
		holds = append(holds, s.gate.View().Settings.HoldTimeout)
	}
	return slices.Max(holds)
}

func (a *apps) dialsThroughPlaceholders() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(a.all())), func(s *served) bool { return s.links.InUse.Load() })
}
