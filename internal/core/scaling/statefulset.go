package scaling

import (
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/torpor/torpor/internal/core/model"
)

type statefulSet struct{}

func (statefulSet) Traits() Traits {
	return Traits{
		Kind:      model.Kind{Name: "StatefulSet", Resource: appsv1.SchemeGroupVersion.WithResource("statefulsets")},
		ShortName: "sts", SizePath: replicasPath, ChildSuffix: `\d+`, UniquePods: true,
	}
}

func (statefulSet) Resize(size int32) json.RawMessage { return setField(replicasPath, size) }

func (statefulSet) Read(raw *unstructured.Unstructured, w *model.Workload) {
	var s appsv1.StatefulSet
	decode(raw, &s)
	readStatefulSet(&s, w)
}

func readStatefulSet(s *appsv1.StatefulSet, w *model.Workload) {
	w.SetPods(s.Spec.Replicas, s.Spec.Selector, s.Spec.Template)
	w.Names = model.PodNames{Known: true, Subdomain: s.Spec.ServiceName, Numbered: true,
		First: ptr.Deref(s.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start}
	w.OneByOne = s.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
	toUpdate, onDelete := w.Size, s.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType
	if rolling := s.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		w.Partition = rolling.Partition
		toUpdate -= ptr.Deref(rolling.Partition, 0)
	}
	w.Revision, w.Takeover = s.Status.UpdateRevision, model.ByOrdinals
	if onDelete {
		toUpdate, w.Takeover = 0, model.Unknown
	}
	// A pod that stops counts as of no revision. With OnDelete, the current revision never moves.
	w.Unfinished = s.Status.Replicas > s.Status.UpdatedReplicas && (onDelete || s.Status.CurrentRevision != s.Status.UpdateRevision)
	w.WritesClaim = false // It makes no pod again before that has ended.
	w.Observed = s.Status.ObservedGeneration >= w.Generation
	w.RolledOut = w.Observed && s.Status.UpdatedReplicas >= toUpdate && s.Status.Replicas == w.Size && s.Status.ReadyReplicas == w.Size
	retention := s.Spec.PersistentVolumeClaimRetentionPolicy
	w.DeletesVolumes = retention != nil && retention.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
}
