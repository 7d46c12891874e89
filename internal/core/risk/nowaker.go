package risk

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/core/routing"
)

type noWaker struct{}

func (noWaker) Traits() Traits {
	return Traits{Name: "no-waker", Acceptable: true, Meaning: "It has no TCP Service, group, schedule, query or autoscaler that could wake it"}
}

func (noWaker) Find(app App) string {
	if !app.HasOtherWaker && !slices.ContainsFunc(app.Services, func(service *corev1.Service) bool { return routing.CanRedirect(service) || app.bySlice(service) }) {
		return "no TCP Service, group, schedule or query could wake it: give it the same torpor/group as the apps that it works for, as torpor enable namespace/" +
			app.Workload.Namespace + " does, and it sleeps and wakes with them, or give it a torpor/query for its queue"
	}
	return ""
}
