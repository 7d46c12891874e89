package scaling

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/ownership"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has what the ways share.

const (
	replicasPath = ".spec.replicas"
	// generated matches one character of the names that controllers make up.
	generated = `[bcdfghjklmnpqrstvwxz2456789]`
	// replicaSetSuffix ends the name of a ReplicaSet, or of one of its pods.
	replicaSetSuffix = generated + `{6,10}(-` + generated + `{5})?`
)

// setField returns the merge patch of a spec that puts size at a path, such as .spec.replicas.
func setField(path string, size int32) json.RawMessage {
	return model.Switch{Path: path, Value: model.Scalar(fmt.Sprint(size))}.SpecPatch()
}

// decode fills in a typed object but for its metadata, whose managedFields cost as much to convert as all the rest.
func decode(raw *unstructured.Unstructured, typed runtime.Object) {
	rest := maps.Clone(raw.Object)
	delete(rest, "metadata")
	// The server has validated the object against this very type.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(rest, typed)
}

// templateHash hashes the server's JSON, not a Go type, so that a newer Torpor computes the same value.
func templateHash(template map[string]any) string {
	// These are null before Kubernetes 1.34, and absent from then on.
	unstructured.RemoveNestedField(template, "metadata", "creationTimestamp")
	found, _, _ := unstructured.NestedFieldNoCopy(template, "spec", "volumes")
	volumes, _ := found.([]any)
	for _, volume := range volumes {
		if fields, isObject := volume.(map[string]any); isObject {
			unstructured.RemoveNestedField(fields, "ephemeral", "volumeClaimTemplate", "metadata", "creationTimestamp")
		}
	}
	return hash(template)
}

func metadataHash(kind model.Kind, raw metav1.Object) string {
	annotations := maps.Clone(raw.GetAnnotations())
	for _, key := range []string{stored.RecordKey, stored.SwitchedKey, kind.Sleep.Annotation} {
		delete(annotations, key)
	}
	return hash([]string{labels.FormatLabels(raw.GetLabels()), labels.FormatLabels(annotations)})
}

func hash[T map[string]any | []string](object T) string {
	text, _ := json.Marshal(object) // It came from JSON.
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

// The rest of this file reads the kinds that can come as protobuf.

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
