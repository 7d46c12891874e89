package actions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/pkg/workload"
)

const (
	// patience is how long the controller may leave its move unmade. It allows for a change of the Lease's holder. A move that
	// meets a conflict goes to the end of the controller's queue, so each other app of the command adds to that.
	patience, patienceForEach = 30 * time.Second, 200 * time.Millisecond
	// defaultWait bounds a wait whose context has no deadline.
	defaultWait = 30 * time.Minute
)

var errUnattended = errors.New("no controller acts")

// A snapshot is an app at one moment of a wait.
type snapshot struct {
	*model.Workload
	// record is nil if there is none.
	record *lifecycle.Record
	pods   []*model.Pod
}

func (s snapshot) serves(pod *model.Pod) bool { return pod.Ready && lifecycle.Trusted(s.record, pod) }

func (s snapshot) serving() int32 { return model.Count(s.pods, s.serves) }

func (s snapshot) String() string {
	text := fmt.Sprintf("%d of %d pods ready", s.serving(), model.Count(s.pods, (*model.Pod).Exists))
	if s.record != nil {
		text = string(s.record.ShownPhase()) + ", " + text
		if s.record.Phase() == stored.PhaseAwake && s.record.Redirected() {
			text += ", and its Services are being switched back to its pods"
		}
		if s.record.Awaits != "" {
			text += ", and " + s.record.Awaits
		} else if awaited := s.record.SleepAwaits(); awaited != "" {
			text += ", and its sleep waits for " + awaited
		}
	}
	if finding := model.Diagnose(s.Workload, s.pods); finding.Detail != "" {
		text += ": " + finding.Detail
	}
	return text
}

// A turn says whether a wait is over, and if not, who has the next move.
type turn int

const (
	othersTurn turn = iota
	controllersTurn
	finished
)

// follow watches an app until judge says that the wait for goal is over, or fails.
func (c *Client) follow(ctx context.Context, w *model.Workload, goal string, judge func(snapshot) (turn, error)) error {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultWait)
		defer cancel()
	}
	watching, stop := context.WithCancelCause(ctx)
	defer c.Waits.End(w.Title())
	// due is when it last became the controller's turn, and nil while it is not. others is the most that have waited beside it.
	var due atomic.Pointer[time.Time]
	var guarding sync.WaitGroup
	defer guarding.Wait()
	defer stop(nil)
	guarding.Go(func() {
		for others := 0; kube.Pause(watching, patience/10); {
			others = max(others, c.Waits.Count()-1)
			allowed := patience + time.Duration(others)*patienceForEach
			if since := due.Load(); since != nil && time.Since(*since) >= allowed {
				stop(fault.Explain(errUnattended, fmt.Sprintf(
					"%s: Torpor has not acted for %s: check its pods, or restore every app with torpor release --all", w.Title(), allowed)))
			}
		}
	})
	last := snapshot{Workload: w}
	err := c.watcher.Until(watching, c.Clients, w, func(w *model.Workload, pods []*model.Pod) (bool, error) {
		record, err := lifecycle.ReadRecord(w.ObjectMeta)
		if err != nil {
			return false, err
		}
		last = snapshot{w, record, pods}
		now, err := judge(last)
		if now == controllersTurn {
			due.CompareAndSwap(nil, new(time.Now()))
		} else {
			due.Store(nil)
		}
		c.Waits.Set(w.Title(), last.String())
		return now == finished, err
	})
	switch {
	case err == nil || watching.Err() == nil:
		return err
	case errors.Is(context.Cause(watching), errUnattended):
		return context.Cause(watching)
	}
	finding := model.Diagnose(last.Workload, last.pods)
	return &workload.WaitError{
		Ref: lookup.Ref(w), Class: string(cmp.Or(finding.Class, diagnose.Timeout)), Cause: ctx.Err(),
		Detail: "gave up waiting for " + goal + "; it is " + last.String(),
	}
}

// recorded returns an enrolled app once it has a record.
func (c *Client) recorded(ctx context.Context, ref workload.Ref) (*app.App, error) {
	var err error
	a, _ := c.found.take(ref)
	if a == nil || !a.Known() {
		a, err = c.Enrolled(ctx, ref)
	}
	switch {
	case err != nil:
		return nil, err
	case a.Unreadable != nil:
		return nil, fault.Wrap(a.Unreadable, a.Workload.Title())
	case a.Record != nil:
		return a, nil
	}
	err = c.unserved(ctx, a.Workload)
	if err != nil {
		return nil, err
	}
	return a, c.follow(ctx, a.Workload, "Torpor to enrol it", func(s snapshot) (turn, error) {
		if s.record == nil {
			return controllersTurn, nil
		}
		a.Workload, a.Record = s.Workload, s.record
		return finished, nil
	})
}
