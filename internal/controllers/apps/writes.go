package apps

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/controllers/loop"
	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/internal/core/ownership"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/scaling"
	"github.com/torpor/torpor/internal/core/stored"
)

// A look makes the Writes for one snapshot on the real cluster.
type look struct {
	*controller
	memory *memory
	seen   *observe.Snapshot
}

func (c *look) Save(ctx context.Context, step lifecycle.Step) error {
	w, before, now := c.seen.Workload, c.seen.Record, time.Now()
	err := c.Write.Save(ctx, w, step)
	if kube.IsRefusal(err) && before != nil && step.Size != nil && *step.Size > 0 && c.memory.wakeRefusal.Lasts(err, now) {
		c.failWake(ctx, err)
	}
	if err != nil {
		return err
	}
	if saved := c.App(w.UID); saved != nil {
		if saved.Settings.LightSleep.Exists() {
			c.memory.written = saved.Workload.Annotations[stored.RecordKey]
		}
		c.Write.Publish(w, c.memory.Saved(w, saved.Workload, now))
	}
	if before == nil || before.ShownPhase() != step.Record.ShownPhase() {
		c.Log.InfoWith("Phase changed", "app", w.Title(), "phase", string(step.Record.ShownPhase()))
	}
	c.metrics.countWake(before, step)
	return nil
}

// failWake lets the callers of an app hear that the server refuses it a size.
func (c *look) failWake(ctx context.Context, refusal error) {
	step := lifecycle.FailWake(*c.seen.Record, fault.Cut(kube.Answer(refusal), 500), time.Now())
	if step.Action != lifecycle.Save {
		return
	}
	err := c.Write.Save(ctx, c.seen.Workload, step)
	if err == nil {
		c.metrics.wakes.WithLabelValues(string(diagnose.Forbidden)).Inc()
	}
}

func (c *look) Reroute(ctx context.Context, route int, to routing.Position) error {
	goal := c.seen.Goals[route]
	goal.Position = to
	writes := c.seen.Objects[route].Writes(goal)
	if len(writes) == 0 {
		return nil
	}
	c.Log.DebugWith("Rerouting", "app", c.seen.Workload.Title(), "service", c.seen.Routes[route].Service, "toward", to.String())
	return c.Write.Reroute(ctx, writes[0])
}

func (c *look) Switch(ctx context.Context, companion int, set bool) error {
	return c.Write.SaveSwitch(ctx, c.seen.Companions[companion], set)
}

func (c *look) SaveHelper(ctx context.Context) error {
	return c.Write.SaveHelper(ctx, c.seen.Helpers[0])
}

func (c *look) AddPlaceholder(ctx context.Context) error {
	return c.Write.AddPlaceholder(ctx, *c.seen.Review.Missing, c.seen.Review.Name)
}

func (c *look) DropPlaceholder(ctx context.Context, spare bool) error {
	if spare {
		return c.Write.DropPlaceholder(ctx, c.seen.Review.Spare)
	}
	return c.Write.DropPlaceholder(ctx, c.seen.Sets[0])
}

func (c *look) Disown(ctx context.Context, workload bool) (err error) {
	if workload {
		err = kube.DisownWorkload(ctx, c.Clients, c.seen.Workload)
	}
	for i := 0; err == nil && i < len(c.seen.Objects); i++ {
		err = c.Write.Disown(ctx, c.seen.Objects[i])
	}
	return err
}

// ConfirmOldPods has the old pods that have survived a short sleep trusted again. It reads from the server, from the
// top down: once each controller has observed the wake, no deletion is still on its way, and a pod that is live then will stay.
func (c *look) ConfirmOldPods(ctx context.Context) error {
	clients, cached := c.Clients, c.seen.Workload
	w, err := kube.GetWorkload(ctx, clients, cached.Kind, cached.Namespace, cached.Name)
	if err != nil {
		return err
	}
	record, err := lifecycle.ReadRecord(w.ObjectMeta)
	if record == nil || !w.Observed || w.Size == 0 {
		return err
	}
	if through := scaling.Of(w.Kind).Traits().Through; !through.Empty() {
		between, err := clients.Dynamic.Resource(through).Namespace(w.Namespace).List(ctx, metav1.ListOptions{LabelSelector: w.Selector})
		if err != nil || slices.ContainsFunc(between.Items, lags) {
			return fault.Wrap(err, "list the "+through.Resource+" of "+w.Title())
		}
	}
	pods, err := kube.ListPods(ctx, clients, w)
	if err != nil {
		return err
	}
	if step := lifecycle.TrustSurvivors(*record, pods); step.Action == lifecycle.Save {
		return c.Write.Save(ctx, w, step)
	}
	return nil
}

// lags reports whether an object's controller has yet to act on its spec.
func lags(object unstructured.Unstructured) bool {
	observed, _, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration")
	return observed < object.GetGeneration()
}

// ResumeSets makes the first part of a ResumeRelease step. It can be made again.
func (c *look) ResumeSets(ctx context.Context, from stored.Resume) error {
	w := c.seen.Workload
	if scaling.Of(w.Kind).Traits().Through.Empty() {
		return nil
	}
	client := c.Clients.Typed.Apps.ReplicaSets(w.Namespace)
	sets, err := client.List(ctx, metav1.ListOptions{LabelSelector: w.Selector})
	if err != nil {
		return fault.Wrap(err, "list the replicasets of "+w.Title())
	}
	for _, patch := range scaling.ResumeSets(w, from, sets.Items) {
		_, err := client.Patch(ctx, patch.Name, types.MergePatchType, patch.Body, metav1.PatchOptions{FieldManager: ownership.FieldManager})
		if loop.IsDenied(err) {
			// The app must not stay without pods for that.
			c.Log.WarnWith("A release starts without the last one beside it", "app", w.Title(), "error", err.Error())
			return nil
		} else if err != nil {
			return fault.Wrap(err, "change replicaset/"+patch.Name)
		}
	}
	return nil
}
