package apps

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/controllers/apps/podcall"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file makes the reads and the calls of light sleep.

// reread returns a workload as the API server has it, or nil if it is gone.
func (c *look) reread(ctx context.Context, w *model.Workload) (*model.Workload, error) {
	current, err := kube.GetWorkload(ctx, c.Clients, w.Kind, w.Namespace, w.Name)
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err == nil {
		c.PutWorkload(current)
	}
	return current, err
}

func (c *look) ReadPool(ctx context.Context) (lifecycle.Pool, error) {
	pool := slices.Clone(c.seen.Pool)
	reading, ctx := errgroup.WithContext(ctx)
	for i, rival := range pool {
		if a := c.App(rival.UID); a != nil && rival.UID != c.seen.Workload.UID {
			reading.Go(func() error {
				current, err := c.reread(ctx, a.Workload)
				if current != nil {
					pool[i] = c.Rivals([]*app.App{c.Read(current)})[0]
					pool[i].Settings = rival.Settings
				}
				return err
			})
		}
	}
	return pool, reading.Wait()
}

// CallPods first makes sure of the record. A call has no precondition, and this leader's cache may lag the last one's writes
// until it has made one of its own.
func (c *look) CallPods(ctx context.Context, call lifecycle.PodCall) error {
	w, own := c.seen.Workload, c.seen.Settings
	if record := w.Annotations[stored.RecordKey]; record != c.memory.written {
		current, err := c.reread(ctx, w)
		if current == nil || current.Annotations[stored.RecordKey] != record {
			return err // The change brings the next look.
		}
	}
	outcome := &c.memory.lastCall
	outcome.Store(&lifecycle.Outcome{Key: call.Key})
	c.calling.Go(func() {
		failure := podcall.Send(c.term, call, podcall.App{LightSleep: own.LightSleep, Models: own.Models, MainPort: w.MainPort()})
		outcome.Store(&lifecycle.Outcome{Key: call.Key, Returned: true, Failure: failure})
		c.queue.Add(w.UID)
	})
	return nil
}
