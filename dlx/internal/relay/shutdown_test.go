package relay

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/stored"
)

// pooled returns a connection that has had one answer.
func (r *rig) pooled() *wire {
	r.t.Helper()
	w := r.dial().send(get)
	w.response(http.StatusOK, "Hello")
	eventually(r.t, "every connection is idle", func() bool {
		return !slices.ContainsFunc(r.server.all(), func(c *conn) bool {
			c.mu.Lock()
			defer c.mu.Unlock()
			return c.idleSince.IsZero()
		})
	})
	return w
}

// age lets span pass for the connections, which must all be idle.
func (r *rig) age(span time.Duration) {
	for _, c := range r.server.all() {
		c.mu.Lock()
		c.idleSince = c.idleSince.Add(-span)
		c.mu.Unlock()
	}
}

// beginStop starts a shutdown, and returns the function that checks that it ends with nothing cut.
func (r *rig) beginStop() func() {
	cut := make(chan int, 1)
	go func() { cut <- r.stop(context.WithoutCancel(r.t.Context())) }()
	return func() {
		r.t.Helper()
		if n := <-cut; n != 0 {
			r.t.Errorf("%d connections were cut", n)
		}
	}
}

func TestShutdownFinishesWhatIsHeld(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	backend := r.web()
	r.show(stored.PhaseDrowsy, backend)
	abandoned := r.pooled()
	r.age(time.Hour)
	r.show(stored.PhaseAsleep)
	held := r.dial().send(get)
	r.awaitUse(1, 0)

	stopped := r.beginStop()
	abandoned.expectEnd()
	r.show(stored.PhaseDrowsy, backend)
	held.response(http.StatusOK, "Hello")
	held.expectEnd()
	check(t, held.Close())
	stopped()
}

func TestShutdownLeavesOpenWhatAPoolMayStillUse(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.show(stored.PhaseDrowsy, r.web())
	abandoned := r.pooled()
	r.age(time.Hour)
	kept := r.pooled()
	r.age(http.DefaultTransport.(*http.Transport).IdleConnTimeout)

	stopped := r.beginStop()
	abandoned.expectEnd()
	kept.send(get).response(http.StatusOK, "Hello")
	kept.expectEnd()
	check(t, kept.Close())
	stopped()
}
