package risk

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/torpor/torpor/internal/core/model"
)

type oldProxy struct{}

func (oldProxy) Traits() Traits {
	return Traits{Name: "old-proxy", Acceptable: true, Meaning: "It is behind a Traefik, a Contour or an AWS load balancer controller that is too old to read EndpointSlices"}
}

func (oldProxy) Find(app App) string {
	firstWithSlices := map[model.Reader]*version.Version{
		model.Traefik: version.MajorMinor(3, 1), model.Contour: version.MajorMinor(1, 29), model.AWS: version.MajorMinor(2, 14),
	}
	for _, f := range app.fronts() {
		for _, program := range app.Programs {
			if first := firstWithSlices[f.reader]; f.bySlice && first != nil && program.Reader == f.reader && program.Version != nil && program.Version.LessThan(first) {
				return fmt.Sprintf("%s, whose version %s reads no EndpointSlices and would not find the DLX: upgrade it to %s, or %s", f, program.Version, first, useSelector)
			}
		}
	}
	return ""
}
