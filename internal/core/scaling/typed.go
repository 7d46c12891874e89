package scaling

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/ownership"
)

// This file reads the kinds that can come as protobuf.

// HasType reports whether ReadObject takes a kind's objects in their Go type.
func HasType(kind model.Kind) bool {
	return deployment{}.Traits().is(kind) || statefulSet{}.Traits().is(kind) || job{}.Traits().is(kind)
}

// ReadObject is Read for an object that may be typed. Both forms give the same workload.
func ReadObject(kind model.Kind, raw runtime.Object) (w *model.Workload) {
	switch typed := raw.(type) {
	case *appsv1.Deployment:
		w = readCommon(kind, typed, &typed.Spec.Template)
		readDeployment(typed, w)
	case *appsv1.StatefulSet:
		w = readCommon(kind, typed, &typed.Spec.Template)
		readStatefulSet(typed, w)
	case *batchv1.Job:
		w = readCommon(kind, typed, &typed.Spec.Template)
		readJob(typed, w)
	default:
		w = Read(kind, raw.(*unstructured.Unstructured))
	}
	return w
}

func readCommon(kind model.Kind, raw metav1.Object, template *corev1.PodTemplateSpec) *model.Workload {
	w := model.ReadMetadata(kind, raw)
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(template) // An API type has no value that JSON lacks.
	w.Template, w.Metadata = templateHash(fields), metadataHash(kind, raw)
	w.SizeManager = ownership.Manager(raw.GetManagedFields(), Of(kind).Traits().Written()...)
	return w
}
