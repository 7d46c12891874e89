package sample

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"
)

// A Worker takes jobs from the list "jobs" of a Redis, and counts those that it has finished in the key "done". A job is
// SECONDS:PERCENT, and takes that long at that share of a core. As a handler, a Worker says whether it has one.
type Worker struct{ busy atomic.Bool }

func (w *Worker) ServeHTTP(to http.ResponseWriter, _ *http.Request) {
	_, _ = fmt.Fprintln(to, w.busy.Load())
}

// Run never returns.
func (w *Worker) Run(address string) {
	for ; ; time.Sleep(time.Second) {
		conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
		if err != nil {
			continue
		}
		for ; err == nil; time.Sleep(time.Second) {
			var job string
			var seconds, percent int
			job, err = ask(conn, "LPOP jobs")
			if n, _ := fmt.Sscanf(job, "%d:%d", &seconds, &percent); n == 2 {
				w.busy.Store(true)
				burn(time.Duration(seconds)*time.Second, percent)
				_, err = ask(conn, "INCR done")
				w.busy.Store(false)
			}
		}
		_ = conn.Close()
	}
}

// burn goes by the CPU that it has had, so that a busy machine does not lower its share.
func burn(span time.Duration, percent int) {
	used := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a bad argument.
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	for began, before := time.Now(), used(); time.Since(began) < span; {
		if 100*(used()-before) >= time.Duration(percent)*time.Since(began) {
			time.Sleep(100 * time.Millisecond)
		}
	}
}
