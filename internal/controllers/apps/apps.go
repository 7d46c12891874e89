// Package apps takes each app through its life cycle. It observes the app, has package lifecycle plan the next step,
// and makes that write.
package apps

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/controllers/loop"
	"github.com/torpor/torpor/internal/controllers/ports"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// A controller lasts for one term of the Lease, so each holder starts its waits afresh. Its keys are the UIDs of
// workloads, and of Services with torpor/models.
type controller struct {
	*loop.Env
	ports   *ports.Loop
	metrics *Metrics
	queue   kube.Queue
	pace    *rate.Limiter
	// calling has the requests to pods, which outlast a look and end with the term.
	calling sync.WaitGroup
	term    context.Context

	// The queue gives a key to one worker at a time, so only the map needs the lock.
	mu       sync.Mutex
	memories map[types.UID]*memory
}

// memory is what the loop remembers of one app.
type memory struct {
	lifecycle.Memory
	warned      []string
	heard       *hearsay
	wakeRefusal kube.Refusal
	lastCall    atomic.Pointer[lifecycle.Outcome]
	// written is the text of the record after this leader's last write, for an app with light sleep.
	written string
}

// Run returns when ctx ends.
func Run(ctx context.Context, env *loop.Env, table *ports.Loop, metrics *Metrics) {
	l := &controller{
		Env: env, ports: table, metrics: metrics, term: ctx,
		queue: kube.NewQueue(5 * time.Second), pace: lifecycle.NewPace(), memories: map[types.UID]*memory{},
	}
	defer metrics.lead()()
	defer l.calling.Wait()
	l.Follow(ctx, l.queue, loop.Objects{Changed: &l.Changes.Workload, List: l.NeedingAttention, Look: l.look, Stale: l.forget})
}

// look makes a workload's next step. A write comes back through the cache, and so brings the step after it.
func (l *controller) look(ctx context.Context, uid types.UID) (time.Duration, error) {
	if service, found := l.ModelService(uid); found {
		return 0, l.leadToModels(ctx, service)
	}
	a, now := l.App(uid), time.Now()
	switch {
	case a == nil:
		l.drop(uid)
		return 0, l.sweep(ctx, uid)
	case !l.Manages(a, now):
		l.drop(uid)
		return 0, nil
	case !a.Known() && len(l.Leftovers(uid, nil)) == 0:
		l.drop(uid)
		return 0, errors.Join(l.sweep(ctx, uid), kube.DisownWorkload(ctx, l.Clients, a.Workload))
	}
	l.metrics.note(uid, a, now)
	if mend := l.Remarking(a); mend != nil {
		return soon, l.remark(ctx, a, *mend)
	}
	m := l.memory(uid)
	seen := l.Snapshot(a, m.CannotRedirect(a.Record, now), now)
	seen.NoPort, seen.NextClosingID = l.ports.Need(a, seen), rand.Text()[:12]
	l.warn(m, seen)
	if seen.Unreadable != nil {
		return 0, nil //nolint:nilerr // It has been reported, and trying again cannot help.
	}
	m.Fill(&seen.Observation, now)
	seen.LastCall = *cmp.Or(m.lastCall.Load(), &lifecycle.Outcome{})
	after := l.hear(ctx, m, &seen.Observation, now)
	if after > 0 {
		l.queue.AddAfter(uid, after)
	}
	return Act(ctx, &m.Memory, &seen.Observation, &look{l, m, seen}, l.pace, now)
}

func (l *controller) memory(uid types.UID) *memory {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.memories[uid] == nil {
		l.memories[uid] = &memory{}
	}
	return l.memories[uid]
}

func (l *controller) forget(uid types.UID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.memories, uid)
}

// drop is forget for what is no app of the install's any more.
func (l *controller) drop(uid types.UID) {
	l.forget(uid)
	l.ports.Forget(uid)
	l.metrics.note(uid, nil, time.Now())
}

// sweep restores what is still redirected for a workload that is gone.
func (l *controller) sweep(ctx context.Context, uid types.UID) error {
	if l.UnreadApps() != "" {
		return nil // It may be of that kind. The end of this brings a look at everything.
	}
	for _, left := range l.Leftovers(uid, nil) {
		if !l.Serves(left.Objects()[0].GetNamespace(), time.Now()) {
			continue
		}
		for _, write := range left.Writes(routing.Goal{Position: routing.PodsOnly}) {
			err := l.Write.Reroute(ctx, write)
			if err != nil {
				return err
			}
		}
	}
	for _, set := range l.PlaceholderSets(uid) {
		if l.Serves(set.Namespace, time.Now()) {
			return l.Write.DropPlaceholder(ctx, set) // That brings the next look.
		}
	}
	return nil
}

// remark puts back the annotation of a Service that selects the DLX, from the copy in the app's record.
func (l *controller) remark(ctx context.Context, a *app.App, write routing.Write) error {
	err := l.Write.Reroute(ctx, write)
	if err == nil {
		l.Write.Publish(a.Workload, lifecycle.Event{Reason: "Repaired", Warning: true, Message: "service/" + write.Service.After.Name +
			" had lost its " + stored.RedirectKey + ", which is back: have tools leave that annotation alone"})
	}
	return err
}

// warn publishes what is wrong with an app's settings, once.
func (l *controller) warn(m *memory, snapshot *observe.Snapshot) {
	var current []string
	say := func(reason, message string) {
		if message == "" {
			return
		}
		current = append(current, message)
		if !slices.Contains(m.warned, message) {
			l.Write.Publish(snapshot.Workload, lifecycle.Event{Reason: reason, Message: message, Warning: true})
		}
	}
	say("BadSetting", snapshot.Settings.Invalid)
	say("CannotRedirect", snapshot.CannotRedirect)
	for _, message := range snapshot.Settings.Unknown {
		say("UnknownSetting", message)
	}
	if snapshot.Unreadable != nil {
		say("NewerFormat", snapshot.Unreadable.Error())
	}
	m.warned = current
}

// A hearsay is what the Events last said of an app's start.
type hearsay struct {
	lifecycle.Hearsay
	asked time.Time
}

// hear fills in what only Events tell of a start that makes no progress, and returns when to ask again, or 0.
func (l *controller) hear(ctx context.Context, m *memory, seen *lifecycle.Observation, now time.Time) time.Duration {
	about, every := seen.NeedsHearsay(now)
	if about == "" {
		m.heard = nil
		return every
	}
	if m.heard == nil || now.Sub(m.heard.asked) >= every {
		m.heard = &hearsay{asked: now}
		// Without an answer, the start has its whole time.
		client := l.Clients.Typed.Core.Events(seen.Workload.Namespace)
		list, err := client.List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(about)})
		if err == nil {
			m.heard.Hearsay = lifecycle.ReadHearsay(list.Items, seen.StartSeen)
		}
	}
	seen.Hearsay = m.heard.Hearsay
	return every
}
