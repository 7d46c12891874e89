package remote

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/cluster"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/live"
	"github.com/torpor/torpor/internal/object"
	"github.com/torpor/torpor/pkg/workload"
)

// writeGrace is how long a write that is under way goes on after its caller has given up. One that is cut off may
// still be made, and later than the read that would take it back.
const writeGrace = 2 * time.Second

// A change decides a write from an app's record. It may add annotations to write.
type change func(w *object.Workload, record app.Record, annotations map[string]*string) (lifecycle.Step, error)

// write makes a change, afresh after each conflict, and returns the record as it then is. With an error, it
// returns the record as it may be.
func (c *Client) write(ctx context.Context, w *object.Workload, decide change) (app.Record, error) {
	var result app.Record
	err := workload.Retry{Interval: 20 * time.Millisecond}.Do(ctx, func(ctx context.Context) error {
		current, err := live.Get(ctx, c.Clients, w.Kind, w.Namespace, w.Name)
		if err != nil {
			return err
		}
		record, err := app.ReadRecord(current.ObjectMeta)
		if record == nil {
			return cmp.Or(err, fmt.Errorf("%s has just lost its record: try again", w.Title()))
		}
		write := live.Change{Annotations: map[string]*string{}}
		step, err := decide(current, *record, write.Annotations)
		if result = *record; err != nil || step.Action != lifecycle.Save {
			return err
		}
		result, write.Size, write.Annotations[app.RecordKey] = step.Record, step.Size, new(step.Record.String())
		writing, release := withGrace(ctx)
		defer release()
		if current, err = cluster.Write(writing, c.Clients, current, write); err == nil {
			_ = cluster.DisownWorkload(ctx, c.Clients, current) // The reconciler does it otherwise.
		}
		return err
	})
	return result, err
}

// withGrace returns a context that ends writeGrace after ctx, or when it is released.
func withGrace(ctx context.Context) (longer context.Context, release func()) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(writeGrace, cancel) })
	return longer, func() {
		stop()
		cancel()
	}
}
