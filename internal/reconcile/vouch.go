package reconcile

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/live"
	"github.com/torpor/torpor/internal/object"
)

// vouch clears the suspects that have survived a short sleep. It reads from the server, from the top down: once each
// controller has observed the wake, no deletion is still on its way, and a pod that is live then will stay.
func (r *reconciler) vouch(ctx context.Context, cached *object.Workload) error {
	clients := r.cache.Clients
	w, err := live.Get(ctx, clients, cached.Kind, cached.Namespace, cached.Name)
	if err != nil {
		return err
	}
	record, err := app.ReadRecord(w.ObjectMeta)
	if record == nil || !w.Observed || w.Size == 0 {
		return err
	}
	if w.Kind.Name == object.Deployment {
		sets, err := clients.Typed.Apps.ReplicaSets(w.Namespace).List(ctx, metav1.ListOptions{LabelSelector: w.Selector})
		if err != nil || slices.ContainsFunc(sets.Items, func(set appsv1.ReplicaSet) bool { return set.Status.ObservedGeneration < set.Generation }) {
			return fault.Wrap(err, "list the replicasets of "+w.Title())
		}
	}
	pods, err := live.Pods(ctx, clients, w)
	if err != nil {
		return err
	}
	before := len(record.Suspects)
	record.Suspects = slices.DeleteFunc(record.Suspects, func(uid types.UID) bool {
		return slices.ContainsFunc(pods, func(pod *object.Pod) bool { return pod.UID == uid && pod.Live() })
	})
	if len(record.Suspects) == before {
		return nil
	}
	return r.cache.Save(ctx, w, lifecycle.Step{Action: lifecycle.Save, Record: *record})
}
