package risk

import (
	"slices"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
)

type targetPort struct{}

func (targetPort) Traits() Traits {
	return Traits{Name: "target-port", Acceptable: true, Meaning: "It is behind a proxy that insists on the pods' own port, on which the DLX does not listen"}
}

func (targetPort) Find(app App) string {
	for _, f := range app.fronts() {
		switch used := routing.IngressPorts(f.service, app.Ingresses...); {
		case routing.IsHeadless(f.service): // Its helpers have the pods' ports.
		case f.numberedPort:
			return f.String() + ", and names a port by its number, which the DLX does not have: give it the name of the Service's port"
		case f.bySlice && f.reader == model.F5:
			return f.String() + ", which discards an endpoint that is not on the targetPort: set its use-cluster-ip, or " + useSelector
		case f.bySlice && f.reader == model.IngressNginx && len(used) > 1 && slices.ContainsFunc(used, routing.HasNumberedTarget):
			return f.String() + ", which would dial the DLX on the pods' own ports too: give the targetPorts of service/" + f.service.Name + " by name"
		}
	}
	return ""
}
