package workload

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/ownership"
	"github.com/torpor/torpor/internal/core/scaling"
)

const conflictPause = 10 * time.Millisecond

// A Change is a new size, given outright or relative to the current one.
type Change struct {
	amount   int64
	relative bool
}

// Set makes the size n.
func Set(n int32) Change { return Change{amount: int64(n)} }

// Add raises the size by n. Concurrent adds all count.
func Add(n int32) Change { return Change{amount: int64(n), relative: true} }

// Remove lowers the size by n. Below zero is refused.
func Remove(n int32) Change { return Change{amount: -int64(n), relative: true} }

// Options are the optional parts of Scale.
type Options struct {
	// CurrentSize and ResourceVersion are preconditions, unless nil or empty.
	CurrentSize     *int32
	ResourceVersion string
	Retry           Retry
}

// A PreconditionError means that the workload was not as expected, and that nothing was written.
type PreconditionError struct {
	// Field is "replicas", "parallelism" or "resource version".
	Field            string
	Expected, Actual string
}

func (e *PreconditionError) Error() string {
	return fmt.Sprintf("Expected %s to be %s, was %s", e.Field, e.Expected, e.Actual)
}

// A Result is a change of size that was made.
type Result struct {
	// Ref has its kind filled in.
	Ref      Ref
	From, To int32
	// Warnings are about effects that may surprise.
	Warnings []string
}

// Scale changes a workload's size. It retries as options say, and never applies a change twice.
func (c *Client) Scale(ctx context.Context, ref Ref, change Change, options Options) (Result, error) {
	var result Result
	var target kube.Target
	var unanswered *sent
	err := options.Retry.Do(ctx, func(ctx context.Context) error {
		if unanswered != nil {
			made, err := c.settle(ctx, unanswered)
			if made || err != nil {
				return err
			}
			unanswered = nil
		}
		w, err := c.get(ctx, ref)
		if err != nil {
			return err
		}
		target = kube.TargetOf(w)
		if result, err = plan(w, change, options); err != nil || result.From == result.To {
			return err
		}
		write := &sent{before: w, size: result.To, manager: ownership.UniqueManager(strings.ToLower(rand.Text()))}
		err = c.send(ctx, write)
		if kube.IsUnanswered(err) {
			unanswered = write
		}
		return err
	})
	if err != nil {
		if unanswered != nil {
			err = fault.Explain(err, fmt.Sprintf("%s; the change to %d may have been made: check the size before you try again",
				err, unanswered.size))
		}
		return Result{}, err
	}
	// While managedFields lists the write, a server-side apply of the size, such as a Helm upgrade, meets a conflict.
	// An account with only the scale subresource cannot clear that, and kubectl scale leaves its entry too.
	err = Retry{Interval: conflictPause}.Do(ctx, func(ctx context.Context) error { return kube.Disown(ctx, c.clients, target) })
	if err != nil && !apierrors.IsForbidden(err) {
		result.Warnings = append(result.Warnings, err.Error())
	}
	return result, nil
}

func plan(w *model.Workload, change Change, options Options) (Result, error) {
	field := scaling.Of(w.Kind).Traits().SizeField()
	if want := options.CurrentSize; want != nil && *want != w.Size {
		return Result{}, &PreconditionError{field, strconv.Itoa(int(*want)), strconv.Itoa(int(w.Size))}
	}
	if want := options.ResourceVersion; want != "" && want != w.ResourceVersion {
		return Result{}, &PreconditionError{"resource version", want, w.ResourceVersion}
	}
	if w.Finished() {
		return Result{}, fmt.Errorf("%s has finished (%s), so its parallelism has no effect: create a new Job", w.Title(), w.Job.End)
	}
	size := change.amount
	if change.relative {
		size += int64(w.Size)
	}
	if size < 0 {
		return Result{}, fmt.Errorf("%s has %s %d, and %d is below zero: give a size of 0 or more", w.Title(), field, w.Size, size)
	}
	if size > math.MaxInt32 {
		return Result{}, fmt.Errorf("%s cannot have %s %d: give a smaller size", w.Title(), field, size)
	}
	result := Result{Ref: refOf(w), From: w.Size, To: int32(size)}
	if job := w.Job; job != nil {
		if job.HasDeadline && size == 0 {
			result.Warnings = append(result.Warnings,
				"activeDeadlineSeconds keeps running at parallelism 0, and fails the Job when it ends")
		}
		if job.Completions == nil && job.Succeeded > 0 && result.To < result.From {
			result.Warnings = append(result.Warnings, "a work-queue Job with a succeeded pod will not shrink: its pods run to their end")
		}
	}
	return result, nil
}

// Retry says how long to go on after a conflict, throttling or an unreachable API server.
type Retry struct {
	// Interval is the pause between attempts, before jitter. Zero means 100 ms.
	Interval time.Duration
	// Timeout bounds all attempts together. Zero means 30 s.
	Timeout time.Duration
}

// Do calls attempt until it succeeds, fails for a reason that waiting does not cure, or the timeout has passed.
// An attempt that writes must read afresh, and write under the resource version that it read.
func (r Retry) Do(ctx context.Context, attempt func(context.Context) error) error {
	return kube.Retry(r).Do(ctx, attempt)
}

// sent is a change of size under a field manager's name that no other write has.
type sent struct {
	before  *model.Workload
	size    int32
	manager string
}

func (c *Client) send(ctx context.Context, s *sent) error {
	_, err := kube.Patch(ctx, c.clients, kube.TargetOf(s.before),
		kube.Change{ResourceVersion: s.before.ResourceVersion, Size: &s.size}, s.manager)
	return err
}

// settle finds out whether a write that got no answer was made. Sent again, it can succeed only if it was not. After a
// conflict, the version that followed its precondition shows by its managedFields who wrote it.
func (c *Client) settle(ctx context.Context, s *sent) (made bool, err error) {
	err = c.send(ctx, s)
	if !apierrors.IsConflict(err) {
		return err == nil, err
	}
	w := s.before
	history, err := c.clients.Dynamic.Resource(w.Kind.Resource).Namespace(w.Namespace).Watch(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("metadata.name", w.Name).String(), ResourceVersion: w.ResourceVersion,
	})
	if err != nil {
		return false, fault.Wrap(err, "read the history of "+w.Title())
	}
	defer history.Stop()
	event, open := <-history.ResultChan()
	if !open {
		return false, fault.Wrap(io.ErrUnexpectedEOF, "read the history of "+w.Title())
	}
	next, ok := event.Object.(*unstructured.Unstructured)
	if !ok || next.GetUID() != w.UID || len(next.GetManagedFields()) == 0 {
		return false, fmt.Errorf("the history of %s does not show who changed it", w.Title())
	}
	return slices.ContainsFunc(next.GetManagedFields(),
		func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == s.manager }), nil
}
