package model

import (
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/torpor/torpor/internal/core/ownership"
)

// CronJobKind is for writing. A CronJob has no size, and is no app.
func CronJobKind() Kind {
	return Kind{Name: "CronJob", Resource: batchv1.SchemeGroupVersion.WithResource("cronjobs")}
}

// A CronJob is suspended while its group sleeps. Of its Workload, only the kind, the metadata, Mentions and
// ManagedByTorpor are set.
type CronJob struct {
	Workload
	Suspended, Running bool
	// Pause is the usual time between two of its runs.
	Pause time.Duration
	// Applied means that the manifest that kubectl last applied suspends it, and Claimed that a field manager other
	// than Torpor has set the field.
	Applied, Claimed bool
}

// ReadCronJob keeps the part of raw that Torpor needs.
func ReadCronJob(raw *batchv1.CronJob) *CronJob {
	var applied batchv1.CronJob
	_ = json.Unmarshal([]byte(raw.Annotations[corev1.LastAppliedConfigAnnotation]), &applied) // It may never have been applied.
	job := &CronJob{
		Workload:  *ReadMetadata(CronJobKind(), raw),
		Suspended: ptr.Deref(raw.Spec.Suspend, false),
		Applied:   ptr.Deref(applied.Spec.Suspend, false), Claimed: ownership.Manager(raw.ManagedFields, "spec", "suspend") != "",
		Running: len(raw.Status.Active) > 0, Pause: usualPause(raw.Spec.Schedule),
	}
	job.Mentions = readMentions(raw.Spec.JobTemplate.Spec.Template.Spec)
	return job
}

// usualPause returns the median of a schedule's first pauses.
func usualPause(text string) time.Duration {
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		return math.MaxInt64
	}
	pauses := make([]time.Duration, 16)
	for i, at := 0, schedule.Next(time.Unix(0, 0).UTC()); i < len(pauses); i++ {
		next := schedule.Next(at)
		if pauses[i], at = next.Sub(at), next; next.IsZero() {
			return math.MaxInt64 // It never runs.
		}
	}
	slices.Sort(pauses)
	return pauses[len(pauses)/2]
}
