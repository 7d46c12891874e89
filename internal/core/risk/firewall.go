package risk

import "github.com/torpor/torpor/internal/core/model"

type firewall struct{}

func (firewall) Traits() Traits {
	return Traits{Name: "firewall", Acceptable: true, Meaning: "A load balancer of AWS or GKE dials its pods directly, and their firewalls are open for its targetPorts only"}
}

func (firewall) Find(app App) string {
	const harm = ", and the firewall is open for its targetPorts only: first let the load balancer and its health checks reach the DLX on TCP ports 20000 to 29999"
	for _, f := range app.fronts() {
		if f.bySlice && f.reader == model.AWS {
			return "the load balancer of " + f.object + " dials its pods" + harm
		}
	}
	for _, service := range app.Services {
		// GKE writes this once a load balancer uses the Service.
		if app.bySlice(service) && service.Annotations["cloud.google.com/neg-status"] != "" {
			return "service/" + service.Name + " has network endpoint groups" + harm
		}
	}
	return ""
}
