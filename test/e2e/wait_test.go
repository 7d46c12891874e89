//go:build cluster

package e2e

import (
	"context"
	"fmt"
	"math"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/torpor/torpor/test/watchdog"
)

// This file has the ways to wait. Each gives up after the tier's patience, and says what it waited for. The watchdog
// ends the whole run for a test that hangs anywhere else.

// testsPerCore, in each of two queues, keeps the cores busy. More at once end no sooner, on either tier. They only make
// each step take longer, until a wait of many steps outlasts the patience.
const testsPerCore = 4

var (
	patience = tierPatience()
	dog      = watchdog.New(patience+7*time.Second, func(report string) {
		fmt.Println("--- FAIL:", report)
		os.Exit(1)
	})
	// turns has an element for each test that runs. With many more, the cluster's answers would lag past settle.
	turns = make(chan struct{}, testsPerCore*runtime.NumCPU())
	// slowTurns is the same for slow tests.
	slowTurns = make(chan struct{}, testsPerCore*runtime.NumCPU())
	// queues has the queue of each top-level test that does not wait for turns, by name.
	queues sync.Map
)

// slow is for a test that mostly waits for timers, and would be the last to end if it queued with the rest.
func slow(t *testing.T) { queues.Store(t.Name(), slowTurns) }

// crowded is for a test that runs alone, and whose hundreds of subtests mostly wait for timers.
func crowded(t *testing.T) { queues.Store(t.Name(), make(chan struct{}, 3*cap(turns))) }

// unqueued is for a test that runs no pod, and waits for a time of day.
func unqueued(t *testing.T) { queues.Store(t.Name(), make(chan struct{}, 1)) }

// begin waits for the test's turn, and from then on watches it. Making a place does that.
func begin(t *testing.T) {
	top, _, _ := strings.Cut(t.Name(), "/")
	queue := turns
	if own, found := queues.Load(top); found {
		queue = own.(chan struct{})
	}
	queue <- struct{}{}
	t.Cleanup(func() { <-queue })
	t.Cleanup(dog.Watch(t.Name()))
}

// patient returns the context of one wait.
func patient(t *testing.T) context.Context {
	dog.Progress(t.Name())
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// eventually waits until holds. It asks less often as time passes, since asking takes CPU from what it waits for.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	defer dog.Progress(t.Name())
	pause := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 1.2, Cap: time.Second, Steps: math.MaxInt}.DelayFunc()
	if pause.Until(patient(t), true, true, func(context.Context) (bool, error) { return holds(), nil }) != nil {
		t.Fatalf("gave up waiting until %s", what)
	}
}

// awaitReturn waits until blocked returns.
func awaitReturn(t *testing.T, what string, blocked func()) {
	t.Helper()
	defer dog.Progress(t.Name())
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		blocked()
	}()
	select {
	case <-returned:
	case <-patient(t).Done():
		t.Fatalf("gave up waiting until %s", what)
	}
}

// awaitClock waits until a time of day, however far off. That is no hang.
func awaitClock(t *testing.T, moment time.Time) {
	for ; time.Now().Before(moment); dog.Progress(t.Name()) {
		time.Sleep(min(time.Second, time.Until(moment)))
	}
}
