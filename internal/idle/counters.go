package idle

import (
	"context"
	"sync"
	"time"

	"github.com/nuclio/errors"
	"github.com/nuclio/logger"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/object"
)

// A kubelet has no news more often than readEvery. While one of its pods has no rate yet, it is asked twice as often.
const readEvery = 10 * time.Second

// counters keep a meter supplied from the kubelets.
type counters struct {
	meter
	log    logger.Logger
	read   func(ctx context.Context, node string) (map[types.UID]reading, error)
	readAt map[string]time.Time
}

// count asks each node that runs one of pods, once.
func (c *counters) count(ctx context.Context, pods []*object.Pod, now time.Time) {
	c.follow(pods, now)
	due := map[string][]*object.Pod{}
	readAt, problems := map[string]time.Time{}, map[string]string{}
	for _, pod := range pods {
		due[pod.Node], readAt[pod.Node] = append(due[pod.Node], pod), c.readAt[pod.Node]
	}
	for node, onNode := range due {
		if age := now.Sub(readAt[node]); age < readEvery/2 || age < readEvery && c.evidence(onNode, nil, 0, now).Counted {
			problems[node] = c.problems[node]
			delete(due, node)
		}
	}
	var mu sync.Mutex
	var reading errgroup.Group
	reading.SetLimit(atOnce)
	for node, onNode := range due {
		reading.Go(func() error {
			all, err := c.read(ctx, node)
			mu.Lock()
			defer mu.Unlock()
			if readAt[node] = now; err != nil {
				problems[node] = err.Error()
				c.log.WarnWith("Cannot read traffic counters", "error", err.Error(), "cause", errors.RootCause(err).Error())
			}
			for _, pod := range onNode {
				if next, ok := all[pod.UID]; ok {
					c.note(pod.UID, next, now)
				}
			}
			return nil
		})
	}
	_ = reading.Wait() // Failures are in problems.
	c.readAt, c.problems = readAt, problems
}
