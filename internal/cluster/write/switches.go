package write

import (
	"context"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/companion"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/internal/core/ownership"
	"github.com/torpor/torpor/internal/core/stored"
)

// SaveSwitch sets a companion's switch, or puts it back.
func (wr *Writer) SaveSwitch(ctx context.Context, one *companion.Companion, set bool) error {
	change := kube.Change{ResourceVersion: one.ResourceVersion, Switch: one.Undo, Annotations: map[string]*string{stored.SwitchedKey: nil}}
	event := lifecycle.Event{Reason: "Resumed", Message: "Torpor has put it back as it was"}
	if set {
		mark := stored.Switched{Install: wr.cache.Install().Namespace, Switch: one.Switch, Was: one.Was}
		change.Switch, change.Annotations[stored.SwitchedKey] = one.Switch, new(mark.For(one.ObjectMeta))
		event = lifecycle.Event{Reason: "Suspended", Message: "Torpor has set " + one.Switch.String() + " for " + one.Target}
	}
	raw, err := kube.Patch(ctx, wr.cache.Clients, kube.TargetOf(&one.Workload), change, ownership.FieldManager)
	if err != nil {
		return err
	}
	for i, kind := range observe.CompanionKinds() {
		if kind.Kind == one.Kind {
			wr.cache.CompanionMirrors[i].Put(kind.Read(raw.(*unstructured.Unstructured)))
		}
	}
	if set || one.Undo.Exists() {
		wr.Publish(&one.Workload, event)
	}
	return nil
}

// SavePause suspends or restores a CronJob.
func (wr *Writer) SavePause(ctx context.Context, cron *observe.CronJob, to lifecycle.Pause) error {
	change := kube.Change{
		ResourceVersion: cron.ResourceVersion, Annotations: map[string]*string{stored.SuspendedKey: nil},
		Switch: model.Switch{Path: ".spec.suspend", Value: model.Scalar(strconv.FormatBool(to.Suspended))},
	}
	event := lifecycle.Event{Reason: "Resumed", Message: "It runs on its schedule again"}
	if to.Marked {
		mark := stored.Suspension{Install: wr.cache.Install().Namespace, Applied: cron.Applied}
		change.Annotations[stored.SuspendedKey] = new(mark.For(cron.ObjectMeta))
		event = lifecycle.Event{Reason: "Suspended", Message: "Suspended while its group sleeps"}
	}
	_, err := kube.Patch(ctx, wr.cache.Clients, kube.TargetOf(&cron.Workload), change, ownership.FieldManager)
	if err == nil && (to.Marked || !to.Suspended) {
		wr.Publish(&cron.Workload, event)
	}
	return err
}
