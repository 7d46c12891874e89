// Package write makes the writes of the long-running programs. Each is made on the version that it was decided on, and
// shows in the cache at once.
package write

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/torpor/torpor/internal/cluster/cache"
	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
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
	if wr.NoteOutcome(w, err); err == nil {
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
