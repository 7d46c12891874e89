package risk

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
)

// Headless is the risk whose acceptance also keeps Torpor from redirecting the app's headless Services.
const Headless Name = "headless"

type headless struct{}

func (headless) Traits() Traits {
	return Traits{Name: Headless, Acceptable: true, Meaning: "It has a [headless Service](traffic.md#headless-services) that cannot be redirected, so callers of that wake nothing"}
}

func (headless) Find(app App) string {
	for _, service := range app.Services {
		if !routing.IsHeadless(service) {
			continue
		}
		obstacle := HeadlessObstacle(service, app.Workload, app.Programs)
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
func HeadlessObstacle(service *corev1.Service, w *model.Workload, programs []model.Program) string {
	switch {
	case !w.Names.Known:
		return "Torpor does not know the names of the pods of a " + w.Kind.Name
	case len(routing.TargetPorts(service, w)) == 0:
		return "has no TCP port that is known: declare the ports of its pods' containers"
	case slices.ContainsFunc(programs, func(program model.Program) bool { return program.Reader == model.KubeDNS }):
		return "kube-dns reads no EndpointSlices: use CoreDNS, or Cloud DNS on GKE"
	}
	return ""
}
