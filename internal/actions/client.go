// Package actions is what commands do to apps: enable, disable, sleep, wake, and restore them all. An action writes on
// the workload and watches the record for the controller's answer, so it needs no cache and no access to the install.
package actions

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/pkg/workload"
)

// requestsAtOnce keeps a change to thousands of apps within the API server's share for one account.
const requestsAtOnce = 16

// appsAtOnce is well within the agreements to sleep that a DLX pod's report holds. With more than those, the members of a group
// could wait for each other's until they give up.
const appsAtOnce = 1000

// A Client is safe for concurrent use.
type Client struct {
	*lookup.Finder
	Workloads *workload.Client
	Waits     Waits
	// Warn, if set, is told of what may surprise. It must be safe for concurrent use.
	Warn func(string)

	watcher     kube.Watcher
	turns, room *semaphore.Weighted
	found       *findings
	// sleeps counts those that are under way.
	sleeps atomic.Int32
}

// New returns a client. It sends no request.
func New(clients *kube.Clients) (*Client, error) {
	workloads, err := workload.NewClient(clients.Config)
	return &Client{
		Finder: &lookup.Finder{Clients: clients}, Workloads: workloads, turns: semaphore.NewWeighted(requestsAtOnce), found: newFindings(),
		room: semaphore.NewWeighted(appsAtOnce),
	}, err
}

// Admit waits until a change to so many apps may begin, and returns the function to call at its end. It returns at once when
// ctx has ended, since that ends the change too.
func (c *Client) Admit(ctx context.Context, apps int) (done func()) {
	weight := int64(min(apps, appsAtOnce))
	if c.room.Acquire(ctx, weight) != nil {
		return func() {}
	}
	return func() { c.room.Release(weight) }
}

func (c *Client) inTurn(ctx context.Context, do func() error) error {
	err := c.turns.Acquire(ctx, 1)
	if err != nil {
		return fault.Wrap(err, "stopped before the change")
	}
	defer c.turns.Release(1)
	return do()
}

// retry waits for its turn, and then tries again after each conflict.
func (c *Client) retry(ctx context.Context, attempt func(context.Context) error) error {
	return c.inTurn(ctx, func() error { return kube.Retry{Interval: 20 * time.Millisecond}.Do(ctx, attempt) })
}

// writeGrace is how long a write that is under way goes on after its caller has given up. One that is cut off may
// still be made, and later than the read that would take it back.
const writeGrace = 2 * time.Second

// A change decides a write from an app's record. It may add annotations to write.
type change func(w *model.Workload, record lifecycle.Record, annotations map[string]*string) (lifecycle.Step, error)

// write makes a change to a version of a workload, and afresh to the present one if that is another. It returns the workload and
// its record as they then are. With an error, it returns the record as it may be.
func (c *Client) write(ctx context.Context, w *model.Workload, decide change) (*model.Workload, lifecycle.Record, error) {
	var result lifecycle.Record
	// attempt reports whether it has sent a write, whose precondition then shows whether w was up to date.
	attempt := func(ctx context.Context) (sent bool, err error) {
		record, err := lifecycle.ReadRecord(w.ObjectMeta)
		if record == nil {
			return false, cmp.Or(err, fmt.Errorf("%s has just lost its record: try again", w.Title()))
		}
		write := kube.Change{Annotations: map[string]*string{}}
		step, err := decide(w, *record, write.Annotations)
		if result = *record; err != nil || step.Action != lifecycle.Save && len(write.Annotations) == 0 {
			return false, err
		}
		if step.Action == lifecycle.Save {
			result, write.Size = step.Record, step.Size
			write.SaveRecord(w, step.Record.Stored())
		}
		writing, stop := withGrace(ctx)
		defer stop()
		written, err := kube.Write(writing, c.Clients, w, write)
		if err != nil {
			return true, err
		}
		// A size is in manifests, so it is disowned even while no controller runs. An operator must first have taken it up.
		if w = written; write.Size != nil && !w.Kind.Operated() {
			_ = kube.DisownWorkload(ctx, c.Clients, w) // The controller does it otherwise.
		}
		return true, nil
	}
	first := true
	err := c.retry(ctx, func(ctx context.Context) error {
		if first {
			first = false
			if sent, err := attempt(ctx); sent && !apierrors.IsConflict(err) {
				return err
			}
		}
		current, err := kube.GetWorkload(ctx, c.Clients, w.Kind, w.Namespace, w.Name)
		if err == nil {
			w = current
			_, err = attempt(ctx)
		}
		return err
	})
	return w, result, err
}

// withGrace returns a context that ends writeGrace after ctx, or when it is stopped.
func withGrace(ctx context.Context) (longer context.Context, stop func()) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, func() { time.AfterFunc(writeGrace, cancel) })
	return longer, func() {
		detach()
		cancel()
	}
}
