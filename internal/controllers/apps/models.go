package apps

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/observe"
)

// leadToModels makes the next write for a Service with torpor/models. One that cannot lead to them, or is no longer the
// install's, is swept as a workload that is gone would be.
func (l *controller) leadToModels(ctx context.Context, service observe.ModelService) error {
	uid, problem := service.UID, service.Problem()
	if !l.Serves(service.Namespace, time.Now()) || l.Install().Restoring {
		l.drop(uid)
		return l.sweep(ctx, uid)
	}
	if problem != "" {
		l.ports.Forget(uid)
		l.warnOfService(service, problem)
		return l.sweep(ctx, uid)
	}
	l.warnOfService(service, l.ports.NeedForModels(uid))
	for _, write := range l.ModelWrites(service) {
		return l.Write.Reroute(ctx, write) // That brings the next look.
	}
	return nil
}

// warnOfService publishes a problem once.
func (l *controller) warnOfService(service observe.ModelService, problem string) {
	m := l.memory(service.UID)
	if problem != "" && !slices.Contains(m.warned, problem) {
		kind := model.Kind{Name: "Service", Resource: corev1.SchemeGroupVersion.WithResource("services")}
		l.Write.Publish(model.ReadMetadata(kind, service),
			lifecycle.Event{Reason: "CannotRedirect", Warning: true, Message: "It leads to no model: " + problem})
	}
	m.warned = []string{problem}
}
