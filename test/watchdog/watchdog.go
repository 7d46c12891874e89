// Package watchdog finds a test that hangs, long before go test's own timeout would.
package watchdog

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"time"
)

// A Watchdog is safe for concurrent use.
type Watchdog struct {
	limit time.Duration
	hung  func(report string)

	mu     sync.Mutex
	timers map[string]*time.Timer
}

// New returns a watchdog that calls hung for a test that makes no progress for limit. The report has the stacks of the
// test's goroutines, which show what it waits for.
func New(limit time.Duration, hung func(report string)) *Watchdog {
	return &Watchdog{limit: limit, hung: hung, timers: map[string]*time.Timer{}}
}

// Watch watches the test of this name until stop is called.
func (w *Watchdog) Watch(test string) (stop func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	timer := time.AfterFunc(w.limit, func() {
		w.hung(fmt.Sprintf("%s has made no progress for %s. It waits here:\n\n%s", test, w.limit, stacksOf(test)))
	})
	w.timers[test] = timer
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		timer.Stop()
		delete(w.timers, test)
	}
}

// Progress gives a test more time, and so the tests that it is a part of.
func (w *Watchdog) Progress(test string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, timer := range w.timers {
		if test == name || strings.HasPrefix(test, name+"/") {
			timer.Reset(w.limit)
		}
	}
}

func stacksOf(test string) string {
	function, _, _ := strings.Cut(test, "/")
	all := make([]byte, 32<<20)
	var own []string
	for stack := range strings.SplitSeq(string(all[:runtime.Stack(all, true)]), "\n\n") {
		if strings.Contains(stack, "."+function+"(") || strings.Contains(stack, "."+function+".") {
			own = append(own, stack)
		}
	}
	return strings.Join(own, "\n\n")
}
