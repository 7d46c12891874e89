// Package actions is what commands do to apps: enable, disable, sleep, wake, and restore them all. An action writes on
// the workload and watches the record for the controller's answer, so it needs no cache and no access to the install.
package actions

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/pkg/workload"
)

// A Client is safe for concurrent use.
type Client struct {
	*lookup.Finder
	Workloads *workload.Client
	// Progress, if set, is told what a wait is waiting for.
	Progress func(string)
	// Warn, if set, is told of what may surprise. It must be safe for concurrent use.
	Warn func(string)
}

// New returns a client. It sends no request.
func New(clients *kube.Clients) (*Client, error) {
	workloads, err := workload.NewClient(clients.Config)
	return &Client{Finder: &lookup.Finder{Clients: clients}, Workloads: workloads}, err
}

// unserved returns an error if it is certain that no install serves the app.
func (c *Client) unserved(ctx context.Context, w *model.Workload) error {
	all, err := leases.List(ctx, c.Clients)
	if err == nil && install.Serving(all, w.Namespace, time.Now()) == nil {
		return fmt.Errorf("%s: no Torpor serves that namespace: install the chart", w.Title())
	}
	return nil
}

// writeGrace is how long a write that is under way goes on after its caller has given up. One that is cut off may
// still be made, and later than the read that would take it back.
const writeGrace = 2 * time.Second

// A change decides a write from an app's record. It may add annotations to write.
type change func(w *model.Workload, record lifecycle.Record, annotations map[string]*string) (lifecycle.Step, error)

// write makes a change, afresh after each conflict, and returns the record as it then is. With an error, it
// returns the record as it may be.
func (c *Client) write(ctx context.Context, w *model.Workload, decide change) (lifecycle.Record, error) {
	var result lifecycle.Record
	err := kube.Retry{Interval: 20 * time.Millisecond}.Do(ctx, func(ctx context.Context) error {
		current, err := kube.GetWorkload(ctx, c.Clients, w.Kind, w.Namespace, w.Name)
		if err != nil {
			return err
		}
		record, err := lifecycle.ReadRecord(current.ObjectMeta)
		if record == nil {
			return cmp.Or(err, fmt.Errorf("%s has just lost its record: try again", w.Title()))
		}
		write := kube.Change{Annotations: map[string]*string{}}
		step, err := decide(current, *record, write.Annotations)
		if result = *record; err != nil || step.Action != lifecycle.Save && len(write.Annotations) == 0 {
			return err
		}
		if step.Action == lifecycle.Save {
			result, write.Size = step.Record, step.Size
			write.SaveRecord(current, step.Record.Stored())
		}
		writing, stop := withGrace(ctx)
		defer stop()
		current, err = kube.Write(writing, c.Clients, current, write)
		if err == nil && !current.Kind.Operated() {
			// An operator must first have taken up the change.
			_ = kube.DisownWorkload(ctx, c.Clients, current) // The controller does it otherwise.
		}
		return err
	})
	return result, err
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
