package actions

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/scaling"
)

// forcePatience is how long a kubelet has to act on a grace of one second.
const forcePatience = 20 * time.Second

// A forcer deletes the pods of a workload that is at zero, with a grace of one second.
//
// A kubelet keeps the grace with which it began to stop a pod (kubernetes/kubernetes#83916), so the forcer does not wait
// for the controller's own deletion. A pod that stays nonetheless is taken out of the API, unless it must never run
// twice, like a StatefulSet's.
type forcer struct {
	*Client
	ctx      context.Context
	workload *model.Workload
	done     map[types.UID]bool
	stop     func()
	waiting  sync.WaitGroup
}

func (c *Client) newForcer(ctx context.Context, w *model.Workload) *forcer {
	ctx, cancel := context.WithCancel(ctx)
	f := &forcer{Client: c, ctx: ctx, workload: w, done: map[types.UID]bool{}}
	f.stop = func() {
		cancel()
		f.waiting.Wait()
	}
	return f
}

func (f *forcer) delete(pods []*model.Pod) error {
	for _, pod := range pods {
		if f.done[pod.UID] || !pod.Exists() {
			continue
		}
		f.done[pod.UID] = true
		err := f.deleteWithin(f.ctx, pod, 1)
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return fault.Wrap(err, "delete pod/"+pod.Name)
		}
		if !scaling.Of(f.workload.Kind).Traits().UniquePods {
			f.waiting.Go(func() { f.removeLater(pod) })
		}
	}
	return nil
}

func (f *forcer) deleteWithin(ctx context.Context, pod *model.Pod, seconds int64) error {
	return f.Clients.Typed.Core.Pods(pod.Namespace).
		Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: &seconds,
			Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
}

func (f *forcer) removeLater(pod *model.Pod) {
	if !kube.Pause(f.ctx, forcePatience) {
		return
	}
	// The removal ends the wait, which must not cut off its own answer.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(f.ctx), forcePatience)
	defer cancel()
	if f.deleteWithin(ctx, pod, 0) == nil && f.Warn != nil {
		f.Warn("pod/" + pod.Name + " was removed before its node said that it has stopped: it may run until its grace period ends")
	}
}
