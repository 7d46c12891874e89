package scaling

import (
	"encoding/json"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

func replicaSets() schema.GroupVersionResource {
	return appsv1.SchemeGroupVersion.WithResource("replicasets")
}

// A SetPatch is the merge patch of one ReplicaSet.
type SetPatch struct {
	Name string
	Body []byte
}

type setChange struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations"`
	} `json:"metadata"`
	Spec json.RawMessage `json:"spec,omitempty"`
}

// ResumeSets returns the writes that make a woken workload's ReplicaSets what they were before its sleep, in their order.
// A release that has got past the hold keeps its pods.
func ResumeSets(w *model.Workload, from stored.Resume, sets []appsv1.ReplicaSet) (patches []SetPatch) {
	notes := Of(w.Kind).Traits().NotePrefix
	sets = slices.DeleteFunc(slices.Clone(sets), func(set appsv1.ReplicaSet) bool { return !metav1.IsControlledBy(&set, w) })
	last := slices.IndexFunc(sets, func(set appsv1.ReplicaSet) bool { return set.Annotations[notes+"revision"] == from.Revision })
	if last < 0 {
		return nil
	}
	patch := func(set appsv1.ReplicaSet, size *int32) {
		var change setChange
		// kubectl rollout undo would bring this copy of the record back, and with it the hold.
		change.Metadata.ResourceVersion, change.Metadata.Annotations = set.ResourceVersion, map[string]*string{stored.RecordKey: nil}
		if size != nil {
			// While these are from another size, its controller only scales, and never rolls out.
			change.Metadata.Annotations[notes+"desired-replicas"] = new(strconv.Itoa(int(w.Size)))
			change.Metadata.Annotations[notes+"max-replicas"] = nil
			change.Spec = setField(replicasPath, *size)
		}
		patches = append(patches, SetPatch{set.Name, []byte(stored.Encode(change))})
	}
	if !w.Paused && (!from.Served || w.Takeover == model.Recreate) {
		patch(sets[last], nil)
		return patches
	}
	patch(sets[last], &w.Size)
	for i, set := range sets {
		// A paused Deployment gives its pods to the ReplicaSet that was made last, which may be of a release that was undone.
		if i != last && *set.Spec.Replicas > 0 && w.Paused {
			patch(set, new(int32(0)))
		}
	}
	return patches
}
