package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/torpor/torpor/internal/core/fault"
)

// Retry says how long to go on after a conflict, throttling or an unreachable API server. Zero values mean a pause of
// 100 ms, and 30 s in all.
type Retry struct{ Interval, Timeout time.Duration }

// Do calls attempt until it succeeds, fails for a reason that waiting does not cure, or the timeout has passed.
func (r Retry) Do(ctx context.Context, attempt func(context.Context) error) error {
	timeout := cmp.Or(r.Timeout, 30*time.Second)
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var last error
	for {
		err := attempt(bounded)
		if err == nil || bounded.Err() == nil && !apierrors.IsConflict(err) && !isTransient(err) {
			return err
		}
		if last == nil || bounded.Err() == nil {
			last = err
		}
		select {
		case <-time.After(wait.Jitter(cmp.Or(r.Interval, 100*time.Millisecond), 0.5)):
		case <-bounded.Done():
			if ctx.Err() != nil {
				return fault.Wrap(ctx.Err(), "stopped after: "+last.Error())
			}
			return fault.Wrap(last, fmt.Sprintf("gave up after %s", timeout))
		}
	}
}

func isTransient(err error) bool { return apierrors.IsTooManyRequests(err) || IsUnanswered(err) }

// IsUnanswered reports whether a write that ended in err may or may not have been made.
func IsUnanswered(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		// An admission webhook that is down also gives 500, and asking again does not cure that soon.
		return status.Status().Code > 500 || apierrors.IsServerTimeout(err)
	}
	var network *net.OpError
	return errors.As(err, &network) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, context.DeadlineExceeded) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err) ||
		utilnet.IsTimeout(err)
}

// IsRefusal reports whether the server has turned down a write itself, or for a webhook that it cannot reach.
func IsRefusal(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) || apierrors.IsConflict(err) || apierrors.IsNotFound(err) ||
		apierrors.IsUnauthorized(err) || isTransient(err) {
		return false
	}
	return status.Status().Code < http.StatusInternalServerError || strings.Contains(status.Status().Message, "webhook")
}

// Answer returns what the server has said in an error.
func Answer(err error) string {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return status.Status().Message
	}
	return err.Error()
}

// A Refusal follows the refusals in a row of one write, which is tried at least every ten seconds.
type Refusal struct {
	// Last is when it was last refused.
	first, Last time.Time
}

// Lasts notes one more, and reports whether they have gone on for too long to be a passing fault. A webhook may be
// restarting, and an API server that starts denies everything until it has read the roles.
func (r *Refusal) Lasts(err error, now time.Time) bool {
	if now.Sub(r.Last) > 15*time.Second {
		r.first = now
	}
	patience := 2 * time.Second
	r.Last = now
	if strings.Contains(Answer(err), " cannot patch resource ") {
		patience = 20 * time.Second
	}
	return now.Sub(r.first) >= patience
}
