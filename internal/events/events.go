// Package events is the one place where what happened to an app becomes a log line and an Event.
package events

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/logs"
	"github.com/torpor/torpor/internal/model"
)

// A Publisher is safe for concurrent use.
type Publisher struct {
	broadcaster record.EventBroadcaster
	recorder    record.EventRecorder
	log         logs.Logger
}

// NewPublisher returns one that sends in the background, until Close.
func NewPublisher(clients *kube.Clients, log logs.Logger) *Publisher {
	// The default filter drops all but one Event in five minutes once an object has had 25.
	broadcaster := record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{BurstSize: 100, QPS: 1}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: clients.Typed.Core.Events("")})
	return &Publisher{broadcaster, broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "torpor"}), log}
}

// Close stops the sending.
func (e *Publisher) Close() { e.broadcaster.Shutdown() }

// Publish does nothing for an Event without a reason.
func (e *Publisher) Publish(w *model.Workload, event lifecycle.Event) {
	if event.Reason == "" {
		return
	}
	kind, write := corev1.EventTypeNormal, e.log.InfoWith
	if event.Warning {
		kind, write = corev1.EventTypeWarning, e.log.WarnWith
	}
	write(event.Reason, "app", w.Title(), "detail", event.Message)
	e.recorder.Event(&corev1.ObjectReference{
		APIVersion: w.Kind.Resource.GroupVersion().String(), Kind: w.Kind.Name, Namespace: w.Namespace, Name: w.Name, UID: w.UID,
	}, kind, event.Reason, event.Message)
}
