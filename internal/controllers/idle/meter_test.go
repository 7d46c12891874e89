package idle

import (
	"context"
	"io"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/process/logs"
)

func second(n int64) time.Time { return time.Unix(1e9+n, 0) }

func podOn(uid types.UID, node string) *model.Pod {
	return &model.Pod{ObjectMeta: metav1.ObjectMeta{UID: uid}, Node: node, IPs: []string{"10.0.0.1"}}
}

func TestOnlyTwoFreshReadingsShowThatAPodIsQuiet(t *testing.T) {
	t.Parallel()
	pods := []*model.Pod{podOn("pod", "node")}
	for name, c := range map[string]struct {
		readings                 []reading
		now                      int64
		counted, busy, explained bool
	}{
		"one reading":       {readings: []reading{{at: second(0), received: 0}}, now: 10},
		"the same twice":    {readings: []reading{{at: second(0), received: 0}, {at: second(0), received: 0}}, now: 10},
		"at the limit":      {readings: []reading{{at: second(0), received: 0}, {at: second(10), received: 10240}}, now: 10, counted: true},
		"above it":          {readings: []reading{{at: second(0), received: 0}, {at: second(10), received: 10241}}, now: 10, counted: true, busy: true},
		"a counter reset":   {readings: []reading{{at: second(0), received: 9999}, {at: second(10), received: 5}}, now: 10},
		"readings that end": {readings: []reading{{at: second(0), received: 0}, {at: second(10), received: 0}}, now: 200, explained: true},
	} {
		var m meter
		m.follow(pods, second(0))
		for _, r := range c.readings {
			m.note(pods[0], r, [sessionKinds]bool{}, r.at)
		}
		if got := m.evidence(pods, nil, 1024, second(c.now)); got.Counted != c.counted || got.Busy != c.busy || (got.Uncounted != "") != c.explained {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestWhatAGroupSendsItselfIsNotBusy(t *testing.T) {
	t.Parallel()
	db, worker := podOn("db", "node"), podOn("worker", "node")
	for name, c := range map[string]struct {
		// The two counts are at 10 s and at 20 s.
		received, sent [2]uint64
		counted, busy  bool
	}{
		"all from the worker":               {received: [2]uint64{1e6, 2e6}, sent: [2]uint64{1e6, 2e6}, counted: true},
		"a burst that is read late":         {received: [2]uint64{0, 1e6}, sent: [2]uint64{1e6, 1e6}, counted: true},
		"a burst whose sender is read late": {received: [2]uint64{0, 1e6}},
		"more than the worker sends":        {received: [2]uint64{2e6, 4e6}, sent: [2]uint64{1e6, 2e6}, counted: true, busy: true},
	} {
		var m meter
		group := []*model.Pod{db, worker}
		m.follow(group, second(0))
		for i, counts := range [][2]uint64{{}, {c.received[0], c.sent[0]}, {c.received[1], c.sent[1]}} {
			at := second(10 * int64(i))
			m.note(db, reading{at: at, received: counts[0]}, [sessionKinds]bool{}, at)
			m.note(worker, reading{at: at, sent: counts[1]}, [sessionKinds]bool{}, at)
		}
		if got := m.evidence(group[:1], group, 1024, second(20)); got.Counted != c.counted || got.Busy != c.busy {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestEachNodeWithAnEnrolledPodIsAskedOnce(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	asked := map[string]int{}
	c := newCounters(logs.Discard{}, func(_ context.Context, node string) (nodeReading, error) {
		mu.Lock()
		defer mu.Unlock()
		asked[node]++
		return nodeReading{}, nil
	})
	pods := []*model.Pod{podOn("a", "one"), podOn("b", "one"), podOn("c", "two")}
	c.count(t.Context(), pods, second(0))
	c.count(t.Context(), pods, second(1))
	c.count(t.Context(), pods[:2], second(10))
	if want := map[string]int{"one": 2, "two": 1}; !maps.Equal(asked, want) {
		t.Errorf("the nodes were asked %v times, want %v", asked, want)
	}
}

func TestSlowKubeletHoldsUpNoOtherAndItsPodsAreNotTakenForQuiet(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var delay atomic.Int64
		c := newCounters(logs.Discard{}, func(_ context.Context, node string) (nodeReading, error) {
			if node == "slow" {
				time.Sleep(time.Duration(delay.Load()))
			}
			return nodeReading{pods: map[types.UID]reading{"a": {at: time.Now()}, "b": {at: time.Now()}}}, nil
		})
		pods := []*model.Pod{podOn("a", "slow"), podOn("b", "quick")}
		for i, round := range []struct {
			delay       time.Duration
			slow, quick bool
		}{{0, false, false}, {0, true, true}, {30 * time.Second, true, true}, {0, false, true}, {0, false, true}, {0, true, true}} {
			delay.Store(int64(round.delay))
			began := time.Now()
			c.count(t.Context(), pods, began)
			slow, quick := c.evidence(pods[:1], nil, 0, began).Counted, c.evidence(pods[1:], nil, 0, began).Counted
			if took := time.Since(began); slow != round.slow || quick != round.quick || took > roundPatience {
				t.Errorf("round %d took %s, and counted the slow node: %t, and the quick one: %t", i, took, slow, quick)
			}
			time.Sleep(readEvery)
		}
	})
}

func TestReadThatHangsIsGivenUpAndTriedAgain(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int64
		c := newCounters(logs.Discard{}, func(ctx context.Context, _ string) (nodeReading, error) {
			if reads.Add(1) == 1 {
				<-ctx.Done()
				return nodeReading{}, ctx.Err()
			}
			return nodeReading{pods: map[types.UID]reading{"a": {at: time.Now()}}}, nil
		})
		pods := []*model.Pod{podOn("a", "one")}
		for range kubeletTimeout/readEvery + 4 {
			c.count(t.Context(), pods, time.Now())
			time.Sleep(readEvery)
		}
		if evidence := c.evidence(pods, nil, 0, time.Now()); !evidence.Counted {
			t.Errorf("after %d reads the evidence is %+v", reads.Load(), evidence)
		}
	})
}

func TestFailedReadsAreAProblemOnlyIfTheyLastOrNoneHasWorked(t *testing.T) {
	t.Parallel()
	// Each letter is a round. The kubelet answers (a) or fails (f), and the pod is then quiet (q), unknown (-) or a problem (p).
	for reads, want := range map[string]string{
		"faa":            "p-q",
		"aafaffa":        "-q-q--q",
		"aaffffffffffaa": "-q---------pqq",
	} {
		synctest.Test(t, func(t *testing.T) {
			var got []byte
			c := newCounters(logs.Discard{}, func(context.Context, string) (nodeReading, error) {
				if reads[len(got)] == 'f' {
					return nodeReading{}, io.ErrUnexpectedEOF
				}
				return nodeReading{pods: map[types.UID]reading{"a": {at: time.Now()}}}, nil
			})
			pods := []*model.Pod{podOn("a", "one")}
			for range reads {
				c.count(t.Context(), pods, time.Now())
				switch evidence := c.evidence(pods, nil, 0, time.Now()); {
				case evidence.Counted:
					got = append(got, 'q')
				case evidence.Uncounted == io.ErrUnexpectedEOF.Error():
					got = append(got, 'p')
				default:
					got = append(got, '-')
				}
				time.Sleep(readEvery)
			}
			if string(got) != want {
				t.Errorf("the reads %s give %s, want %s", reads, got, want)
			}
		})
	}
}
