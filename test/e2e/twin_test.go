//go:build cluster

package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/torpor/torpor/internal/actions"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/test/sample"
)

// This file does the same to an enrolled app and to a twin that is not enrolled, and compares them. Between the steps the
// enrolled one sleeps. twinsteps_test.go has what a seed chooses from, and leaves out the differences that the README lists.

var (
	twinSeeds = flag.Uint64("twin-seeds", 0, "how many seeds the twin test plays, in place of its fixed few")
	firstSeed = flag.Uint64("twin-first", 1, "the first of those")
)

const stepsOfASeed = 4

func TestNative_TwinsDoNotDiffer(t *testing.T) {
	t.Parallel()
	// Between them, these find each of these faults: a sleep during a rollout, a wake without the last release or
	// beside the old pod, lost data, and a Service for one pod that wakes nothing.
	seeds := []uint64{7, 8, 18, 30, 245}
	if slow(t); *twinSeeds > 0 {
		crowded(t)
		seeds = nil
		for i := range *twinSeeds {
			seeds = append(seeds, *firstSeed+i)
		}
	}
	for _, seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			p := newPair(t, rand.New(rand.NewPCG(seed, 0))) //nolint:gosec // A seed must give the same steps each time.
			for turn := range stepsOfASeed {
				p.play(turn+1, p.pickStep(), pick(p.random, interludes()...))
			}
		})
	}
}

// A twin is one of the two apps, with what a watch has seen of it.
type twin struct {
	*subject
	mu   sync.Mutex
	last state
	// changed is when its spec, its status or its pods last did.
	changed time.Time
	// peak is the most pods that have run at once since it was last read.
	peak int32
}

func watchTwin(s *subject) *twin {
	one, w := &twin{subject: s}, s.current()
	var watching sync.WaitGroup
	s.t.Cleanup(watching.Wait)
	one.note(state{workload: w})
	watching.Go(func() {
		_ = s.watch(s.t.Context(), w, func(now state) bool { one.note(now); return false }) // It ends with the test.
	})
	return one
}

func (one *twin) note(now state) {
	one.mu.Lock()
	defer one.mu.Unlock()
	if one.last.workload == nil || now.summary() != one.last.summary() {
		one.changed = time.Now()
	}
	one.last, one.peak = now, max(one.peak, model.Count(now.pods, func(pod *model.Pod) bool { return !pod.Ended }))
}

func (s state) summary() string {
	w := s.workload
	text := fmt.Sprint(w.Template, w.Size, w.Paused, w.Observed, w.RolledOut, w.Revision)
	for _, pod := range s.pods {
		text += fmt.Sprint(pod.UID, pod.Live(), pod.Ready, pod.Finding.Final)
	}
	return text
}

func (one *twin) now() state {
	one.mu.Lock()
	defer one.mu.Unlock()
	return one.last
}

func (one *twin) takePeak() (peak int32) {
	one.mu.Lock()
	defer one.mu.Unlock()
	peak, one.peak = one.peak, model.Count(one.last.pods, (*model.Pod).Exists)
	return peak
}

// atRest reports whether each pod is ready or beyond hope, and nothing has changed for a while.
func (one *twin) atRest(since time.Time) bool {
	const while = 1500 * time.Millisecond
	one.mu.Lock()
	defer one.mu.Unlock()
	now := one.last
	return now.workload.Observed && min(time.Since(one.changed), time.Since(since)) > while && (len(now.pods) > 0) == (now.workload.Size > 0) &&
		!slices.ContainsFunc(now.pods, func(pod *model.Pod) bool { return !pod.Serving() && (!pod.Live() || !pod.Finding.Final) })
}

// An outward is all that the users of an app can tell.
type outward struct {
	size      int32
	rolledOut bool
	// releases are those with a ready pod.
	releases string
	// answers has what each Service gives: the note, and the pod's ordinal if it leads to one pod.
	answers [2 + stepsOfASeed]string
}

const nobody = "nobody"

func (p *pair) ask(ctx context.Context, one *twin, service int, timeout time.Duration) answer {
	c := oneShot()
	c.timeout = timeout
	return c.do(ctx, http.MethodGet, p.url(one, service), nil)
}

func (p *pair) outward(one *twin) outward {
	now, releases := one.now(), map[string]bool{}
	for _, pod := range now.pods {
		if pod.Serving() {
			releases[pod.Labels.Get(releaseLabel)] = true
		}
	}
	seen := outward{size: now.workload.Size, rolledOut: now.workload.RolledOut, releases: strings.Join(slices.Sorted(maps.Keys(releases)), " ")}
	for i, service := range p.services {
		switch a := p.ask(p.t.Context(), one, i, time.Second); {
		case a.status != http.StatusOK:
			seen.answers[i] = nobody
		case !releases[a.header.Get(sample.ReleaseHeader)]:
			seen.answers[i] = "a release that has no ready pod"
		case service.onePod:
			seen.answers[i] = fmt.Sprintf("%q from %s", a.body, strings.TrimPrefix(a.pod, one.Name))
		default:
			seen.answers[i] = fmt.Sprintf("%q", a.body)
		}
	}
	return seen
}

// agree waits until both have come to rest, and look the same.
func (p *pair) agree() (both outward) {
	began := time.Now()
	var enrolled outward
	agreed := false
	defer func() {
		if !agreed {
			p.t.Logf("the twins differ after %s:\nenrolled %+v\nplain    %+v", p.story, enrolled, both)
		}
	}()
	eventually(p.t, "the twins agree", func() bool {
		p.unstick()
		if !p.plain.atRest(began) {
			return false
		}
		// The calls wake an enrolled app that has gone on sleeping.
		both, enrolled = p.outward(p.plain), p.outward(p.enrolled)
		return enrolled == both && p.plain.atRest(began) && p.enrolled.atRest(began) && p.enrolled.now().workload.Template != ""
	})
	agreed = true
	return both
}

// An interlude is what the enrolled app does before a step.
type interlude string

const (
	staysUp     interlude = "stays up"
	sleeps      interlude = "sleeps"
	fallsAsleep interlude = "falls asleep"
)

func interludes() []interlude {
	return []interlude{sleeps, sleeps, sleeps, fallsAsleep, fallsAsleep, staysUp}
}

// rest reports whether the enrolled app is at zero, which it must be unless it has a reason.
func (p *pair) rest(how interlude) (asleep bool) {
	s, plain := p.enrolled, p.plain.now().workload
	if how == staysUp || plain.Size == 0 {
		return false
	}
	ctx, cancel := context.WithCancel(patient(p.t))
	defer cancel()
	if how == fallsAsleep {
		go func() {
			_ = s.watch(ctx, s.now().workload, func(now state) bool { return now.workload.Size == 0 }) // Sleep has the errors.
			cancel()
		}()
	}
	_, err := p.client.Sleep(ctx, s.ref(), actions.SleepOptions{Manual: true})
	var kept *actions.KeptUpError
	switch now := s.state(); {
	case now.Phase == stored.PhaseAsleep:
		return true
	case !errors.As(err, &kept):
		p.t.Fatalf("after %s, the sleep fails: %v", p.story, err)
	case errors.Is(err, actions.ErrLosesData) && p.volume == scratch:
	case now.Refusal.Code != keepawake.Unfinished || plain.RolledOut && !p.keepsOldPods:
		p.t.Fatalf("after %s, it stays up for no good reason: %v", p.story, err)
	}
	return false
}

// rolloutStatus starts kubectl's wait, and returns the function that reports whether that has succeeded.
func (one *twin) rolloutStatus() (succeeded func(wait bool) bool) {
	ctx, stop := context.WithCancel(one.t.Context())
	one.t.Cleanup(stop)
	result := make(chan error, 1)
	go func() {
		_, err := execute(ctx, "", "kubectl", "-n", one.namespace, "rollout", "status", one.kind+"/"+one.Name)
		result <- err
	}()
	return func(wait bool) bool {
		if !wait {
			stop()
		}
		return <-result == nil
	}
}

func (p *pair) play(turn int, next step, how interlude) {
	t := p.t
	if next.needsPods {
		how = staysUp
	}
	asleep := p.rest(how)
	if !asleep {
		how = staysUp
	}
	p.story += fmt.Sprintf("; %s; %s", how, next.name)
	before := p.seen
	// Such a change looks rolled out until Torpor has woken the app, since its controller need not make a ReplicaSet first.
	passesTheHold := asleep && (next.replacesRecord || p.plain.now().workload.Paused || p.name == "Recreate" && how == fallsAsleep)
	var statuses []func(bool) bool
	for _, one := range []*twin{p.enrolled, p.plain} {
		if next.do(one); next.releases && p.hasRolloutStatus() {
			if passesTheHold && one == p.enrolled {
				one.await("is woken", func(now state) bool { return now.Phase != "" && now.Phase != stored.PhaseAsleep })
			}
			statuses = append(statuses, one.rolloutStatus())
		}
	}
	first, called := make(chan answer, 1), turn%len(p.services)
	// A call that went on would keep the app up in the next step.
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	go func() { first <- p.ask(ctx, p.enrolled, called, patience) }()
	p.seen = p.agree()

	if asleep && !next.movesServices && before.answers[called] != nobody && p.seen.answers[called] != nobody {
		a := <-first
		if release := a.header.Get(sample.ReleaseHeader); a.status != http.StatusOK || !slices.Contains(strings.Fields(before.releases+" "+p.seen.releases), release) {
			t.Errorf("after %s, the first caller of Service %d got %d from release %q: %v", p.story, called, a.status, release, a.err)
		}
	}
	if len(statuses) > 0 {
		if enrolled, plain := statuses[0](p.seen.rolledOut), statuses[1](p.seen.rolledOut); enrolled != plain {
			t.Errorf("after %s, kubectl rollout status succeeds: %t, and for the twin: %t", p.story, enrolled, plain)
		}
		if enrolled, plain := p.enrolled.now().workload.Deadline, p.plain.now().workload.Deadline; plain.Running && !enrolled.Running && !passesTheHold {
			t.Errorf("after %s, only the twin's progress deadline runs", p.story)
		}
	}
	// While a rolling update runs, the number of pods is a matter of timing.
	enrolled, plain := p.enrolled.takePeak(), p.plain.takePeak()
	if alone := p.replacesPods || p.volume == claim && before.size == 1 && !next.releases; alone && enrolled > plain {
		t.Errorf("after %s, %d pods have run at once, and %d of the twin's", p.story, enrolled, plain)
	}
	if t.Failed() {
		t.FailNow()
	}
}
