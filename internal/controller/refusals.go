package controller

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/cache"
	"github.com/torpor/torpor/internal/diagnose"
	"github.com/torpor/torpor/internal/events"
	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/logs"
	"github.com/torpor/torpor/internal/model"
)

// This file tells of what the API server refuses: Torpor's writes, and an app's pods.

// tellOfRefusals has each write of this process that is refused show in an Event and in a metric, since it cannot show in
// the app's record. Every write is tried again, so both last for as long as the refusal does.
func tellOfRefusals(cached *cache.Cache, metrics *Metrics, log logs.Logger) (stop func()) {
	publisher := events.NewPublisher(cached.Clients, log)
	unsubscribe := cached.OnWrite(func(w *model.Workload, err error) {
		if err == nil {
			metrics.noteAccepted(w.UID)
		} else if kube.IsRefusal(err) && metrics.noteRefused(w.UID, time.Now()) {
			publisher.Publish(w, lifecycle.Event{Reason: diagnose.WriteRefused, Warning: true, Message: fault.Cut(kube.Answer(err), 500)})
		}
	})
	return func() {
		unsubscribe()
		publisher.Close()
	}
}

// saveRefusal fails a wake whose size the server has refused, so that its callers hear of that.
func (c *controller) saveRefusal(ctx context.Context, seen lifecycle.Observation, refusal error) {
	step := lifecycle.FailWake(*seen.Record, fault.Cut(kube.Answer(refusal), 500), time.Now())
	if step.Action == lifecycle.Save && c.cache.Save(ctx, seen.Workload, step) == nil {
		c.metrics.wakes.WithLabelValues(string(diagnose.Forbidden)).Inc()
		c.events.Publish(seen.Workload, step.Event)
	}
}

// eventLag allows for an Event's time, which is to the second and by another clock.
const eventLag = 2 * time.Second

// A hearsay is what the Events last said of an app's start.
type hearsay struct {
	lifecycle.Hearsay
	asked time.Time
}

// hear fills in what only Events tell of a start that makes no progress, and returns when to ask again, or 0.
func (c *controller) hear(ctx context.Context, m *memory, seen *lifecycle.Observation, now time.Time) time.Duration {
	about, every := seen.NeedsHearsay(now)
	if about == "" {
		m.heard = nil
		return every
	}
	if m.heard == nil || now.Sub(m.heard.asked) >= every {
		m.heard = &hearsay{asked: now}
		// Without an answer, the start has its whole time.
		list, err := c.cache.Clients.Typed.Core.Events(seen.Workload.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(about)})
		if err == nil {
			m.heard.Hearsay = readHearsay(list.Items, seen.StartSeen.Add(-eventLag))
		}
	}
	seen.Hearsay = m.heard.Hearsay
	return every
}

func readHearsay(all []corev1.Event, since time.Time) lifecycle.Hearsay {
	heard, newest := lifecycle.Hearsay{NoNodeComes: true}, since
	for _, event := range all {
		switch at := diagnose.LastSeen(event); {
		case event.Reason == "FailedCreate" && at.After(newest):
			heard.Refusal, newest = diagnose.Refused(event.Message), at
		case event.Reason == "TriggeredScaleUp" || event.Reason == "Nominated": // Those of Cluster Autoscaler, and of Karpenter.
			heard.NoNodeComes = false
		}
	}
	return heard
}
