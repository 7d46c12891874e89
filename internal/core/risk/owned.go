package risk

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/scaling"
)

type owned struct{}

func (owned) Traits() Traits {
	return Traits{Name: "owned", Acceptable: true, Meaning: "An operator owns it, and may undo a change of size. [Its own object](operators.md) can sleep instead"}
}

func (owned) Find(app App) string {
	owner, found := scaling.OwnerOf(app.Workload)
	if !found {
		return ""
	}
	detail := owner.Kind + " " + owner.Name + " owns it, and may undo a change of size"
	if group := owner.Resource.Group; !strings.Contains(group, ".") {
		return detail // It is one of Kubernetes' own kinds, such as a CronJob.
	}
	return detail + ": to let it sleep, enrol " + owner.String() + " instead, and add " + entryFor(owner, app.Workload) + " to the chart's kinds"
}

// entryFor returns as much of an owner's entry as its workload shows.
func entryFor(owner scaling.Owner, w *model.Workload) string {
	name := owner.Resource.String()
	if scaling.KnownEntry(name).Name != "" {
		return "{name: " + name + "}"
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(w.PodLabels)) {
		if value := w.PodLabels[key]; strings.Contains(value, owner.Name) {
			pairs = append(pairs, fmt.Sprintf("%s: %q", key, strings.Replace(value, owner.Name, model.NamePlaceholder, 1)))
		}
	}
	if len(pairs) == 0 {
		pairs = []string{fmt.Sprintf("LABEL: %q", model.NamePlaceholder)}
	}
	return "{name: " + name + ", sleep: {path: .spec.FIELD, value: VALUE}, podLabels: {" + strings.Join(pairs, ", ") + "}}"
}
