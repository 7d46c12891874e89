package controller

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/ownership"
	"github.com/torpor/torpor/internal/scaling"
	"github.com/torpor/torpor/internal/stored"
)

// resumeSets makes the first part of a ResumeRelease step. It can be made again.
func (c *controller) resumeSets(ctx context.Context, w *model.Workload, from stored.Resume) error {
	if scaling.Of(w.Kind).Traits().Through.Empty() {
		return nil
	}
	client := c.cache.Clients.Typed.Apps.ReplicaSets(w.Namespace)
	sets, err := client.List(ctx, metav1.ListOptions{LabelSelector: w.Selector})
	if err != nil {
		return fault.Wrap(err, "list the replicasets of "+w.Title())
	}
	for _, patch := range scaling.ResumeSets(w, from, sets.Items) {
		_, err := client.Patch(ctx, patch.Name, types.MergePatchType, patch.Body, metav1.PatchOptions{FieldManager: ownership.FieldManager})
		if isRefusal(err) {
			// The app must not stay without pods for that.
			c.log.WarnWith("A release starts without the last one beside it", "app", w.Title(), "error", err.Error())
			return nil
		} else if err != nil {
			return fault.Wrap(err, "change replicaset/"+patch.Name)
		}
	}
	return nil
}
