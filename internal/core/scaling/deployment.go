package scaling

import (
	"encoding/json"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/model"
)

// Deployment is the name of the kind.
const Deployment = "Deployment"

const deploymentNotes = "deployment.kubernetes.io/"

type deployment struct{}

func (deployment) Traits() Traits {
	return Traits{
		Kind:      model.Kind{Name: Deployment, Resource: appsv1.SchemeGroupVersion.WithResource("deployments")},
		ShortName: "deploy", SizePath: replicasPath,
		Through: replicaSets(), NotePrefix: deploymentNotes, ChildSuffix: replicaSetSuffix,
	}
}

func (deployment) Resize(size int32) json.RawMessage { return setField(replicasPath, size) }

func (deployment) Read(raw *unstructured.Unstructured, w *model.Workload) {
	var d appsv1.Deployment
	decode(raw, &d)
	d.Annotations = raw.GetAnnotations()
	readDeployment(&d, w)
}

func readDeployment(d *appsv1.Deployment, w *model.Workload) {
	w.SetPods(d.Spec.Replicas, d.Spec.Selector, d.Spec.Template)
	w.Names.Known = true
	w.Revision, w.Takeover, w.Paused = d.Annotations[deploymentNotes+"revision"], model.ByReplicaSets, d.Spec.Paused
	if d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		w.Takeover = model.Recreate
	}
	w.Unfinished = d.Status.Replicas > d.Status.UpdatedReplicas
	w.Observed = d.Status.ObservedGeneration >= w.Generation
	w.RolledOut = w.Observed && d.Status.UpdatedReplicas == w.Size && d.Status.Replicas == w.Size && d.Status.AvailableReplicas == w.Size
	w.Deadline.Span = time.Duration(ptr.Deref(d.Spec.ProgressDeadlineSeconds, 0)) * time.Second
	for _, condition := range d.Status.Conditions {
		if condition.Type == appsv1.DeploymentProgressing {
			w.Deadline.Running = condition.Status == corev1.ConditionTrue && condition.Reason != "NewReplicaSetAvailable"
			w.Deadline.Passed = condition.Reason == "ProgressDeadlineExceeded"
		}
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			w.Finding = diagnose.Refused(condition.Message)
		}
	}
}
