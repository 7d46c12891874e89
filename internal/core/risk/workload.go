package risk

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/addon"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/scaling"
)

type kubeSystem struct{}

func (kubeSystem) Traits() Traits {
	return Traits{Name: "kube-system", Meaning: "It runs in kube-system"}
}

func (kubeSystem) Find(app App) string {
	if app.Workload.Namespace == metav1.NamespaceSystem {
		return "the cluster depends on what runs there"
	}
	return ""
}

type torporItself struct{}

func (torporItself) Traits() Traits {
	return Traits{Name: "torpor-itself", Meaning: "It is a part of Torpor"}
}

func (torporItself) Find(app App) string {
	if model.IsTorpor(app.Workload.PodLabels) {
		return "it is a part of Torpor"
	}
	return ""
}

type job struct{}

func (job) Traits() Traits {
	return Traits{Name: "job", Acceptable: true, Meaning: "It is a Job"}
}

func (job) Find(app App) string {
	if app.Workload.Job != nil {
		return "it is a Job, which may be at work without any traffic"
	}
	return ""
}

type deletesVolumes struct{}

func (deletesVolumes) Traits() Traits {
	return Traits{Name: "deletes-volumes", Meaning: "Its StatefulSet deletes volumes when it is scaled down"}
}

func (deletesVolumes) Find(app App) string {
	if app.Workload.DeletesVolumes {
		return "its persistentVolumeClaimRetentionPolicy deletes volumes when it is scaled"
	}
	for _, part := range app.Parts {
		if part.DeletesVolumes {
			return "the persistentVolumeClaimRetentionPolicy of its " + part.String() + " deletes volumes when it is scaled"
		}
	}
	return ""
}

// LosesData is the risk that torpor sleep accepts only when it is told to, since no wake undoes the harm.
const LosesData Name = "loses-data"

type losesData struct{}

func (losesData) Traits() Traits {
	return Traits{Name: LosesData, Acceptable: true, Meaning: "A sleep would [delete data](#data-that-ends-with-a-pod)"}
}

// An app at zero has nothing left to lose, so this risk wakes none.
func (losesData) Find(app App) string {
	if app.Workload.Size == 0 {
		return ""
	}
	lasting := slices.DeleteFunc(slices.Clone(app.Parts), func(part *model.Workload) bool { return part.Job != nil })
	for _, w := range append(lasting, app.Workload) {
		if w.PassingData != "" {
			return "a sleep would delete its data: " + w.PassingData
		}
	}
	return ""
}

type owned struct{}

func (owned) Traits() Traits {
	return Traits{Name: "owned", Acceptable: true, Meaning: "An [operator](operators.md) owns it"}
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
	return detail + ": to let it sleep, enrol " + owner.String() + " instead, and add " + entryFor(owner,
		app.Workload) + " to the chart's kinds"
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

type webhook struct{}

func (webhook) Traits() Traits {
	return Traits{Name: "webhook", Acceptable: true, Meaning: "It serves an admission webhook or an APIService"}
}

func (webhook) Find(app App) string {
	for _, hook := range app.addons(addon.Hook) {
		return "the API server calls it for " + hook.String() + ", and does not wait for a wake: opt it out with torpor disable"
	}
	return ""
}
