package workload

import (
	"context"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/scaling"
)

// defaultWait bounds a wait whose context has no deadline.
const defaultWait = 30 * time.Minute

// A WaitError says why a wait ended without its result.
type WaitError struct {
	Ref Ref
	// Class is "image", "crash", "no capacity", "forbidden" or "timeout".
	Class string
	// Final means that the wait ended early, because more waiting would not help.
	Final  bool
	Detail string
	// Cause is the context's error, if that ended the wait.
	Cause error
}

func (e *WaitError) Error() string {
	return fmt.Sprintf("%s in %s: %s", e.Ref, e.Ref.Namespace, e.Detail)
}

// Unwrap returns Cause.
func (e *WaitError) Unwrap() error { return e.Cause }

// WaitReady returns once n pods are Ready and not terminating. Zero pods are never ready, so an n below 1 counts as 1.
// Like the other waits it uses watches, ends with ctx or else after 30 minutes, and fails with a *WaitError. For a Job,
// it also ends when the Job does.
func (c *Client) WaitReady(ctx context.Context, ref Ref, n int32) error {
	n = max(n, 1)
	return c.wait(ctx, ref, fmt.Sprintf("%d ready", n), true, func(w *model.Workload, pods []*model.Pod) bool {
		return w.Observed && w.Size > 0 && model.Count(pods, (*model.Pod).Serving) >= n
	})
}

// WaitGone returns once the workload has no pods left, terminating ones included.
func (c *Client) WaitGone(ctx context.Context, ref Ref) error {
	return c.wait(ctx, ref, "no pods", false, func(w *model.Workload, pods []*model.Pod) bool {
		return w.Observed && w.Size == 0 && model.Count(pods, (*model.Pod).Exists) == 0
	})
}

// WaitRollout returns once the workload has as many pods as its size, all of its current template and Ready. A Job is
// there when its active pods equal its parallelism, or when those and the succeeded ones reach its completions.
func (c *Client) WaitRollout(ctx context.Context, ref Ref) error {
	return c.wait(ctx, ref, "its rollout", true, func(w *model.Workload, pods []*model.Pod) bool {
		if w.Job != nil {
			return w.RolledOut
		}
		return (w.RolledOut || !scaling.IsBuiltIn(w.Kind)) &&
			model.Count(pods, (*model.Pod).Serving) == w.Size && model.Count(pods, (*model.Pod).Live) == w.Size
	})
}

func (c *Client) wait(ctx context.Context, ref Ref, goal string, starting bool, there func(*model.Workload, []*model.Pod) bool) error {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultWait)
		defer cancel()
	}
	start, err := c.get(ctx, ref)
	if err != nil {
		return err
	}
	failure := &WaitError{Ref: refOf(start), Class: string(diagnose.Timeout), Detail: "gave up waiting for " + goal}
	err = kube.WatchUntil(ctx, c.clients, start, func(w *model.Workload, pods []*model.Pod) (bool, error) {
		finding := model.Diagnose(w, pods)
		switch {
		case w.Finished() && w.Job.End == batchv1.JobFailed:
			finding = diagnose.Finding{Class: diagnose.Crash, Final: true,
				Detail: "the Job has failed: read its conditions and its pods' logs"}
		case w.Finished() || there(w, pods):
			return true, nil
		case !starting || !w.Observed:
			finding = diagnose.Finding{}
		}
		failure.Class, failure.Detail = string(diagnose.Timeout), fmt.Sprintf("gave up waiting for %s, with %d of %d pods ready",
			goal, model.Count(pods, (*model.Pod).Serving), model.Count(pods, (*model.Pod).Exists))
		if finding.Final {
			failure.Class, failure.Final, failure.Detail = string(finding.Class), true, finding.Detail
			return false, failure
		} else if finding.Detail != "" {
			failure.Class, failure.Detail = string(finding.Class), failure.Detail+": "+finding.Detail
		}
		return false, nil
	})
	if err != nil && ctx.Err() != nil && !failure.Final {
		failure.Cause = ctx.Err()
		return failure
	}
	return err
}
