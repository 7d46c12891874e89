// Package write makes the writes of the long-running programs. Each is made on the version that it was decided on, and
// shows in the cache at once.
package write

import (
	"context"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/torpor/torpor/internal/cluster/cache"
	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/companion"
	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/internal/core/ownership"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/internal/process/logs"
)

// A Writer is safe for concurrent use.
type Writer struct {
	cache    *cache.Cache
	refusals *Refusals
	log      logs.Logger
	recorder record.EventRecorder
	// Close stops the sending of Events.
	Close func()
}

// New returns a writer that notes in refusals whose records the server refuses.
func New(cached *cache.Cache, refusals *Refusals, log logs.Logger) *Writer {
	// The default filter drops all but one Event in five minutes once an object has had 25.
	broadcaster := record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{BurstSize: 100, QPS: 1}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: cached.Clients.Typed.Core.Events("")})
	recorder := broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "torpor"})
	return &Writer{cached, refusals, log, recorder, broadcaster.Shutdown}
}

// Save writes the record of a step, or removes it for Forget, and publishes the step's Event. After a conflict, the
// cache shows what was in the way.
func (wr *Writer) Save(ctx context.Context, w *model.Workload, step lifecycle.Step) error {
	change := kube.Change{Size: step.Size, Switch: step.Switch, Annotations: map[string]*string{stored.RecordKey: nil}}
	if step.Action != lifecycle.Forget {
		change.SaveRecord(w, step.Record.Stored())
	}
	saved, err := kube.Write(ctx, wr.cache.Clients, w, change)
	if apierrors.IsConflict(err) {
		// If this fails too, the watch will bring it.
		saved, _ = kube.GetWorkload(ctx, wr.cache.Clients, w.Kind, w.Namespace, w.Name)
	}
	if saved != nil {
		wr.cache.PutWorkload(saved)
	}
	wr.NoteOutcome(w, err)
	if err == nil {
		wr.Publish(w, step.Event)
	}
	return err
}

// Publish makes what has happened to an object a log line and an Event, unless it has no reason.
func (wr *Writer) Publish(w *model.Workload, event lifecycle.Event) {
	if event.Reason == "" {
		return
	}
	kind, log := corev1.EventTypeNormal, wr.log.InfoWith
	if event.Warning {
		kind, log = corev1.EventTypeWarning, wr.log.WarnWith
	}
	log(event.Reason, "app", w.Title(), "detail", event.Message)
	wr.recorder.Event(&corev1.ObjectReference{
		APIVersion: w.Kind.Resource.GroupVersion().String(), Kind: w.Kind.Name, Namespace: w.Namespace, Name: w.Name, UID: w.UID,
	}, kind, event.Reason, event.Message)
}

// Refusals has the workloads to which the API server refuses this process's writes. That cannot show in their records,
// so it shows in an Event and in a metric. Every write is tried again, so both last as long as the refusal does.
// The zero value is ready.
type Refusals struct {
	// published has, by UID, the time of each one's last Event.
	published sync.Map
}

// Count returns how many are being refused.
func (r *Refusals) Count() (count int) {
	for uid, at := range r.published.Range {
		if time.Since(at.(time.Time)) > diagnose.RefusalLasts {
			r.published.Delete(uid)
		} else {
			count++
		}
	}
	return count
}

// NoteOutcome takes in that of a write of a workload's record.
func (wr *Writer) NoteOutcome(w *model.Workload, err error) {
	switch last, known := wr.refusals.published.Load(w.UID); {
	case err == nil:
		wr.refusals.published.Delete(w.UID)
	case kube.IsRefusal(err) && (!known || time.Since(last.(time.Time)) >= diagnose.RefusalLasts/6):
		wr.refusals.published.Store(w.UID, time.Now())
		wr.Publish(w, lifecycle.Event{Reason: diagnose.WriteRefused, Warning: true, Message: fault.Cut(kube.Answer(err), 500)})
	}
}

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
