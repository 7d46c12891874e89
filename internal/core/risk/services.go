package risk

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
)

type noWaker struct{}

func (noWaker) Traits() Traits {
	return Traits{Name: "no-waker", Acceptable: true, Meaning: "Nothing could wake it"}
}

func (noWaker) Find(app App) string {
	if !app.HasOtherWaker && !slices.ContainsFunc(app.Services, func(service *corev1.Service) bool {
		return routing.CanRedirect(service) || routing.IsHeadless(service) && !slices.Contains(app.LeftAlone, service.Name)
	}) {
		return "no TCP Service, group, schedule or query could wake it, and it is not known to call an enrolled app of its namespace: " +
			"give it the same torpor/group as the apps that it works for, or a torpor/query for its queue"
	}
	return ""
}

type sharedService struct{}

func (sharedService) Traits() Traits {
	return Traits{Name: "shared-service", Meaning: "A Service also selects pods that are not enrolled, or have `torpor/metrics`"}
}

func (sharedService) Find(app App) string {
	if len(app.Sharers) > 0 {
		return "service/" + app.Sharers[0].Service + " also selects " + app.Sharers[0].Other +
			", which would not sleep and wake with it: enrol that too, without torpor/metrics, or narrow the selector"
	}
	return ""
}

type podLabel struct{}

func (podLabel) Traits() Traits {
	return Traits{Name: "pod-label", Acceptable: true, Meaning: "A Service selects by a label that the pod template lacks"}
}

func (podLabel) Find(app App) string {
	if len(app.ByPodLabel) == 0 {
		return ""
	}
	return "the callers of service/" + app.ByPodLabel[0] + " would wake nothing, since it selects by a label that the pod template lacks"
}

// Headless is the risk whose acceptance also keeps Torpor from redirecting the app's headless Services.
const Headless Name = "headless"

type headless struct{}

func (headless) Traits() Traits {
	return Traits{Name: Headless, Acceptable: true, Meaning: "A [headless Service](traffic.md#headless-services) cannot be redirected"}
}

func (headless) Find(app App) string {
	for _, service := range app.Services {
		if !routing.IsHeadless(service) {
			continue
		}
		obstacle := HeadlessObstacle(service, app.Workload)
		if obstacle == "" && slices.Contains(app.LeftAlone, service.Name) {
			obstacle = "is not redirected for another app behind it"
		}
		if obstacle != "" {
			return "the callers of service/" + service.Name + " wake nothing, since it is headless and " + obstacle
		}
	}
	return ""
}

// HeadlessObstacle says why a headless Service cannot be redirected for a workload, or returns "".
func HeadlessObstacle(service *corev1.Service, w *model.Workload) string {
	switch {
	case !w.Names.Known:
		return "Torpor does not know the names of the pods of a " + w.Kind.Name
	case len(routing.TargetPorts(service, w)) == 0:
		return "has no TCP port that is known: declare the ports of its pods' containers"
	}
	return ""
}

type udp struct{}

func (udp) Traits() Traits {
	return Traits{Name: "udp", Acceptable: true, Meaning: "A Service has a port that is not TCP"}
}

func (udp) Find(app App) string {
	if w := app.Workload; w.Kind.Operated() {
		// There the operator's pods gossip among themselves.
		app.Services = slices.DeleteFunc(slices.Clone(app.Services),
			func(service *corev1.Service) bool { return service.Name == w.Names.Subdomain })
	}
	return app.firstService(func(spec corev1.ServiceSpec) bool {
		return slices.ContainsFunc(spec.Ports, func(port corev1.ServicePort) bool { return !routing.IsTCP(port) })
	}, "has a port that is not TCP, and Torpor's proxy serves only TCP")
}
