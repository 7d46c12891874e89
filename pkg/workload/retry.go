package workload

import (
	"context"
	"time"

	"github.com/torpor/torpor/internal/cluster/kube"
)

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
