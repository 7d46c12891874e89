//go:build cluster

package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/pkg/autoscaler"
)

// This file has busy apps that take turns.

func TestNative_TurnEndsOnceOpenWorkHasAndTheLongestWaiterGoesFirst(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	g := p.addGPUs(1)
	// The sample's greeting is no usable answer, and so counts as work.
	holder := p.deploy(g.take(1), setting("turn", "1h"), setting("busy-probe", ":8080/"))
	holder.awaitDrowsy()
	var waiters []*subject
	var answers []func()
	for place := 1; place <= 3; place++ {
		s := p.deploy(asleep, g.take(1), setting("turn", "1s"), setting("waiting-page", "true"))
		waiters, answers = append(waiters, s), append(answers, callLater(t, s.address+"/echo", 3))
		s.awaitQueue(fmt.Sprint("number ", place))
	}
	wantText(t, p.torpor("status"), "deployment/"+holder.Name+" has its turn", "number 3 in the queue for "+string(g.name)+": others have waited longer")
	waiters[2].await("waits at zero", func(now state) bool { return now.QueuedWake.Exists() && len(now.pods) == 0 })
	awaitAnswer(t, "the page tells the place", func() answer {
		return oneShot().with("Accept", "text/html").do(t.Context(), http.MethodGet, waiters[2].address, nil)
	}, func(a answer) bool { return strings.Contains(string(a.body), "Number 3 in the queue") })

	socket, _, err := websocket.Dial(t.Context(), "ws://"+holder.address+"/socket", nil) //nolint:bodyclose // The socket has it.
	check(t, err)
	flow := holder.steady(caller{&http.Transport{MaxConnsPerHost: 1}, http.Header{}, holdTimeout}, 50*time.Millisecond, 64)
	flow.awaitAnswers(t, 1)
	holder.annotate("turn", "1s")
	closing := holder.await("holds its callers", func(now state) bool { return now.Phase == stored.PhaseClosing })
	wantText(t, p.torpor("why", holder.Name), "its turn is over", "gives way to deployment/"+waiters[0].Name)
	check(t, socket.Write(t.Context(), websocket.MessageText, []byte("still there")))
	_, _, err = socket.Read(patient(t))
	check(t, err)
	check(t, socket.Close(websocket.StatusNormalClosure, ""))
	awaitClock(t, time.Now().Add(2*time.Second))
	if now := holder.state(); now.ClosingID != closing.ClosingID {
		t.Errorf("its turn has ended while it was at work: %v", now.Record)
	}
	holder.annotate("busy-probe", ":8080/idle")

	var started []time.Time
	for i, s := range waiters {
		answers[i]()
		started = append(started, s.await("has started", func(now state) bool { return !now.Started.IsZero() }).Started)
	}
	flow.awaitAnswers(t, 2)
	again := holder.await("has its room again", func(now state) bool { return now.Started.After(closing.Since) })
	if started = append(started, again.Started); !slices.IsSortedFunc(started, time.Time.Compare) {
		t.Errorf("the three waiters, and then the app that gave way, started at %v", started)
	}
}

func TestNative_OnlyOneAutoscalerOfAnInstallKeepsTheQueue(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t).install("dlx.replicas=1")
	g := p.addGPUs(1)
	holder := p.deploy(g.take(1), setting("turn", "1h"))
	holder.awaitDrowsy()
	first, second := p.deploy(asleep, g.take(1), setting("turn", "1s")), p.deploy(asleep, g.take(1), setting("turn", "1s"))
	firstAnswered := callLater(t, first.address+"/echo", 1)
	first.awaitQueue("number 1")
	secondAnswered := callLater(t, second.address+"/echo", 1)
	second.await("waits at zero", func(now state) bool { return now.QueuedWake.Exists() && len(now.pods) == 0 })

	// This one has never seen the second's pod, and would have it made again.
	sizes := second.history()
	check(t, newScaler(t, p.namespace).(autoscaler.TrafficScaler).Attach(t.Context(), autoscaler.Sources{}))
	awaitClock(t, time.Now().Add(5*time.Second))
	if got := sizes(); !slices.Equal(got, []int32{0}) {
		t.Errorf("beside a second autoscaler, the app that waits at zero has had the sizes %v", got)
	}

	p.scalePart("autoscaler", 0)
	holder.annotate("turn", "1s")
	firstAnswered()
	secondAnswered()
}

func TestNative_TenAppsOnThreeGPUsLoseNoRequestAndStarveNone(t *testing.T) {
	slow(t)
	t.Parallel()
	const requests, span = 2000, 30 * time.Second
	p := newNamespace(t)
	g := p.addGPUs(2, 1)
	var apps []*subject
	for range 10 {
		// An app that starved would lose its callers at the hold-timeout.
		apps = append(apps, p.deploy(asleep, keptWarm, g.take(1), setting("turn", "4s"), setting("hold-timeout", "2m")))
	}
	var calling sync.WaitGroup
	var answered atomic.Int64
	longest, began := make([]atomic.Int64, len(apps)), time.Now()
	random := rand.New(rand.NewPCG(1, 2))                           //nolint:gosec // No secret.
	popularity := rand.NewZipf(random, 1.5, 1, uint64(len(apps)-1)) //nolint:gosec // There are ten.
	for range requests {
		// The first few apps are never idle, and the last are called only now and then.
		i, at, work := popularity.Uint64(), time.Duration(random.Int64N(int64(span))), time.Duration(random.IntN(300))*time.Millisecond
		calling.Go(func() {
			time.Sleep(time.Until(began.Add(at)))
			held, sent := oneShot(), time.Now()
			held.timeout = holdTimeout
			if err := held.echo(t.Context(), fmt.Sprint(apps[i].address, "/echo?wait=", work), 64).err; err != nil && t.Context().Err() == nil {
				t.Errorf("%s has lost a request: %v", apps[i].Name, err)
			}
			longest[i].Store(max(longest[i].Load(), time.Since(sent).Milliseconds()))
			answered.Add(1)
		})
	}
	t.Cleanup(calling.Wait)
	for before := int64(0); before < requests; before = answered.Load() {
		eventually(t, "more requests are answered", func() bool { return answered.Load() > before })
	}
	for i, s := range apps {
		now := s.state()
		if t.Logf("%s: %d starts, and the longest request took %d ms", s.Name, now.Savings.Wakes, longest[i].Load()); longest[i].Load() == 0 || now.Started.IsZero() {
			t.Errorf("%s has had no turn", s.Name)
		}
	}
}
