package scaling

import (
	"encoding/json"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/torpor/torpor/internal/core/model"
)

const parallelismPath = ".spec.parallelism"

// A job's size is its parallelism.
type job struct{}

func (job) Traits() Traits {
	return Traits{
		Kind:     model.Kind{Name: "Job", Resource: batchv1.SchemeGroupVersion.WithResource("jobs")},
		SizePath: parallelismPath, ChildSuffix: `(\d+-)?` + generated + `{5}`,
	}
}

func (job) Resize(size int32) json.RawMessage { return setField(parallelismPath, size) }

func (job) Read(raw *unstructured.Unstructured, w *model.Workload) {
	var j batchv1.Job
	decode(raw, &j)
	readJob(&j, w)
}

func readJob(j *batchv1.Job, w *model.Workload) {
	w.SetPods(j.Spec.Parallelism, j.Spec.Selector, j.Spec.Template)
	w.Job = &model.JobState{
		Active: j.Status.Active, Succeeded: j.Status.Succeeded,
		Completions: j.Spec.Completions, HasDeadline: j.Spec.ActiveDeadlineSeconds != nil, Suspended: ptr.Deref(j.Spec.Suspend, false),
	}
	for _, condition := range j.Status.Conditions {
		if (condition.Type == batchv1.JobComplete || condition.Type == batchv1.JobFailed) && condition.Status == corev1.ConditionTrue {
			w.Job.End = condition.Type
		}
	}
	w.Observed, w.NoObservedGeneration = true, true
	w.RolledOut = w.Job.Active == w.Size ||
		w.Job.Completions != nil && w.Job.Active <= w.Size && w.Job.Active+w.Job.Succeeded >= *w.Job.Completions
}
