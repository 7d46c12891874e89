package model

import (
	"encoding/json"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/torpor/torpor/internal/core/ownership"
)

// CronJobKind is for writing. A CronJob has no size, and is no app.
func CronJobKind() Kind {
	return Kind{Name: "CronJob", Resource: batchv1.SchemeGroupVersion.WithResource("cronjobs")}
}

// A CronJob is suspended while its group sleeps. Of its Workload, only the kind, the metadata and ManagedByTorpor are set.
type CronJob struct {
	Workload
	Suspended bool
	// Applied means that the manifest that kubectl last applied suspends it, and Claimed that a field manager other
	// than Torpor has set the field.
	Applied, Claimed bool
}

// ReadCronJob keeps the part of raw that Torpor needs.
func ReadCronJob(raw *batchv1.CronJob) *CronJob {
	var applied batchv1.CronJob
	_ = json.Unmarshal([]byte(raw.Annotations[corev1.LastAppliedConfigAnnotation]), &applied) // It may never have been applied.
	return &CronJob{
		Workload:  *ReadMetadata(CronJobKind(), raw),
		Suspended: ptr.Deref(raw.Spec.Suspend, false),
		Applied:   ptr.Deref(applied.Spec.Suspend, false), Claimed: ownership.Manager(raw.ManagedFields, "spec", "suspend") != "",
	}
}
