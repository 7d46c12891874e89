package scaling

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/core/model"
)

// This file reads the releases of an Argo Rollout.

const (
	rolloutNotes   = "rollout.argoproj.io/"
	rolloutHashKey = "rollouts-pod-template-hash"
)

type argoRollout struct {
	Spec struct {
		WorkloadRef struct{ Kind, Name string }
	}
	Status struct{ StableRS, CurrentPodHash string }
}

func readRollout(raw *unstructured.Unstructured, w *model.Workload) {
	r, notes := model.Decode[argoRollout](raw), raw.GetAnnotations()
	w.Takeover, w.Revision = model.ByReplicaSets, notes[rolloutNotes+"revision"]
	w.Unfinished = r.Status.StableRS != "" && r.Status.StableRS != r.Status.CurrentPodHash
	w.RolledOut = w.Observed && !w.Unfinished

	// The status of a blue-green Rollout selects only the release that is active.
	parts, _ := labels.ParseToRequirements(w.Selector) // It has been parsed before.
	parts = slices.DeleteFunc(parts, func(part labels.Requirement) bool { return part.Key() == rolloutHashKey })
	w.Selector = labels.NewSelector().Add(parts...).String()
	delete(w.PodLabels, rolloutHashKey)

	if from := r.Spec.WorkloadRef; from.Kind == Deployment {
		// Argo notes each change of that Deployment here.
		w.TemplateFrom = model.KindName(from.Kind, from.Name)
		w.Template = hash([]string{from.Name, notes[rolloutNotes+"workload-generation"]})
	} else if from.Name != "" {
		w.Unsupported = "its workloadRef names a " + strings.ToLower(from.Kind) +
			", whose pod template Torpor does not read: name a Deployment"
	}
}
