package dlx

import (
	"cmp"
	"context"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/torpor/torpor/dlx/internal/reach"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/front"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file answers the question in an app's record: it tries whether this replica's callers would reach the app's pods.

// retryProof is how often a way that is shut is tried again.
const retryProof = 10 * time.Second

// A prover has one replica's tries for one app.
type prover struct {
	mu     sync.Mutex
	trying bool
	// last is the outcome of the last try, which ended at some time. news means that the record does not have it yet.
	last  stored.Answer
	ended time.Time
	news  bool
}

// prove returns the answer that the record should have, and when to look again, or 0. It starts a try if one is due.
func (s *served) prove(ctx context.Context, current *app.App, running *sync.WaitGroup) (stored.Answer, time.Duration) {
	p, r, self := &s.prover, current.Record, s.options.PodName
	recorded, byPlaceholder := r.Proof.Answer, routing.Name(r.Routing.Way) == routing.Placeholder
	p.mu.Lock()
	defer p.mu.Unlock()
	asked, failed := recorded.Answered != r.Proof.Of, recorded.Failure != ""
	// Every replica forwards, so the failure of one counts, and only that one takes it back.
	mayMend := failed && (byPlaceholder || recorded.By == self || s.cache.DLXPod(recorded.By) == nil)
	if p.news && p.last.Answered == r.Proof.Of && p.last != recorded && (asked || mayMend || !failed && p.last.Failure != "") {
		return p.last, 0
	}
	p.news = false

	_, watched := r.Watch()
	stillFails := p.last.Answered == r.Proof.Of && p.last.Failure != ""
	due := (asked || stillFails) && (watched || byPlaceholder) || mayMend
	if !due || p.trying || r.Proof.Of == "" || byPlaceholder && len(s.links.Pods()) == 0 {
		return recorded, 0
	}
	if wait := time.Until(p.ended.Add(retryProof)); stillFails && wait > 0 {
		return recorded, wait
	}
	if pods := s.readyPods(current); len(pods) > 0 {
		goal := s.goal(current, pods)
		goal.Talk, goal.Open, p.trying = r.Proof.Talk, byPlaceholder, true
		running.Go(func() { s.try(ctx, goal, stored.Answer{Answered: r.Proof.Of, By: self}, byPlaceholder) })
	}
	return recorded, 0
}

// readyPods returns those that callers are forwarded to.
func (s *served) readyPods(current *app.App) []*model.Pod {
	return slices.DeleteFunc(s.pods(current), func(pod *model.Pod) bool {
		return !pod.Ready || len(pod.IPs) == 0 || !lifecycle.Trusted(current.Record, pod)
	})
}

// goal has one pod for each port that a Service leads to. A headless Service often has ports that are closed to everyone, so
// its ports count only if there are no others, and then one is enough.
func (s *served) goal(current *app.App, pods []*model.Pod) reach.Goal {
	var usual, headless []netip.AddrPort
	var ports []*servicePort
	for _, service := range s.cache.Services(current) {
		if service.Redirects {
			ports = append(ports, s.portsOf(service)...)
		}
	}
	for _, p := range ports {
		list := &usual
		if p.host != nil {
			list = &headless
		}
		for _, pod := range pods {
			ip, err := netip.ParseAddr(pod.IPs[0])
			number := p.portOf(pod)
			if err == nil && number != 0 && !slices.ContainsFunc(*list, func(known netip.AddrPort) bool { return known.Port() == number }) {
				*list = append(*list, netip.AddrPortFrom(ip, number))
			}
		}
	}
	goal := reach.Goal{Ports: usual}
	if len(usual) == 0 {
		goal = reach.Goal{Ports: headless, Any: true}
	}
	slices.SortFunc(goal.Ports, func(a, b netip.AddrPort) int { return cmp.Compare(a.Port(), b.Port()) })
	return goal
}

// try answers the question.
func (s *served) try(ctx context.Context, goal reach.Goal, answer stored.Answer, hasPlaceholder bool) {
	answer.ByPlaceholder, answer.Failure = s.findWay(ctx, goal, hasPlaceholder)
	if answer.Failure != "" {
		// A pod may have been stopped just then.
		answer.ByPlaceholder, answer.Failure = s.findWay(ctx, goal, hasPlaceholder)
	}
	p := &s.prover
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trying, p.last, p.ended, p.news = false, answer, time.Now(), true
	s.notify()
}

// findWay prefers the DLX's own way, unless there is a sidecar. To that, the placeholder has the app's identity.
func (s *served) findWay(ctx context.Context, goal reach.Goal, hasPlaceholder bool) (byPlaceholder bool, failure string) {
	switch {
	case !hasPlaceholder:
		if failure = goal.Try(ctx, reach.Direct); failure != "" {
			failure = "Torpor's proxy does not reach its pods, whose " + failure + ": let the proxy in"
		}
		return false, failure
	case !s.links.Reachable(ctx):
		return false, "its placeholder cannot pass callers on: let it connect to Torpor's proxy in " + s.cache.Install().Namespace
	}
	dialers := map[bool]reach.Dialer{false: reach.Direct, true: s.links.Dial}
	for _, byPlaceholder = range []bool{goal.Talk, !goal.Talk} {
		if failure = goal.Try(ctx, dialers[byPlaceholder]); failure == "" {
			return byPlaceholder, ""
		}
	}
	return false, "neither Torpor's proxy nor its placeholder reaches its pods, whose " + failure +
		": let the proxy in, or pods with the app's own labels"
}

// tend does all for an app that no caller waits for: its placeholders' orders, its proof, and the notes on its callers.
func (a *apps) tend(ctx context.Context, s *served, current *app.App) error {
	var f front.App
	if linked := len(s.links.Pods()) > 0; linked && current != nil {
		f = a.cache.Front(current, a.cache.Services(current))
		s.order(current, f, a.handsOver())
	} else if linked {
		s.order(nil, f, a.handsOver())
	}
	if current == nil || current.Record == nil || current.Record.Install != a.cache.Install().Namespace {
		return nil
	}
	w, r := current.Workload, *current.Record
	var retry, knock time.Duration
	r.Proof.Answer, retry = s.prove(ctx, current, &a.calling)
	r.Proof, knock = s.followUptake(ctx, r.Proof, current, f, &a.calling)
	for _, after := range []time.Duration{retry, knock} {
		if after > 0 {
			a.queue.AddAfter(w.UID, after)
		}
	}
	// A write must not get in the way of the workload's controller, as that takes up a release.
	if !w.Observed || r.Release.Template != w.Template {
		return nil
	}
	departures := s.gate.TakeDepartures()
	r.Departures = r.Departures.Plus(departures)
	if r = s.withCallers(r, current); reflect.DeepEqual(r, *current.Record) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, wakeTimeout)
	defer cancel()
	err := a.cache.Write.Save(ctx, w, lifecycle.Step{Action: lifecycle.Save, Record: r})
	if err != nil {
		s.gate.NoteDepartures(departures)
	}
	return err
}
