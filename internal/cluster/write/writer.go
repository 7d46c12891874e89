// Package write makes the writes of the long-running programs. Each is made on the version that it was decided on, and
// shows in the cache at once.
package write

import (
	"context"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/torpor/torpor/internal/cluster/cache"
	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/fault"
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
	refusals.mu.Lock()
	defer refusals.mu.Unlock()
	refusals.published = map[types.UID]time.Time{}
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
type Refusals struct {
	mu sync.Mutex
	// published has the time of each one's last Event.
	published map[types.UID]time.Time
}

// Count returns how many are being refused.
func (r *Refusals) Count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.published, func(_ types.UID, at time.Time) bool { return time.Since(at) > diagnose.RefusalLasts })
	return len(r.published)
}

// NoteOutcome takes in that of a write of a workload's record.
func (wr *Writer) NoteOutcome(w *model.Workload, err error) {
	wr.refusals.mu.Lock()
	defer wr.refusals.mu.Unlock()
	if published := wr.refusals.published; err == nil {
		delete(published, w.UID)
	} else if kube.IsRefusal(err) && time.Since(published[w.UID]) >= diagnose.RefusalLasts/6 {
		published[w.UID] = time.Now()
		wr.Publish(w, lifecycle.Event{Reason: diagnose.WriteRefused, Warning: true, Message: fault.Cut(kube.Answer(err), 500)})
	}
}
