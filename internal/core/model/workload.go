// Package model holds the parts of workloads and pods that Torpor reads. They are small, because a cluster-wide install
// keeps one for every workload and pod in the cluster.
package model

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/ownership"
)

// Prefix starts the key of every label and annotation that is meant for Torpor.
const Prefix = "torpor/"

// RecordKey is the annotation of a workload that holds its record.
const RecordKey = Prefix + "record"

// A Workload is anything with a size. Its metadata keeps only Torpor's own labels and annotations, and of managedFields
// only who else has written its record.
type Workload struct {
	metav1.ObjectMeta
	Kind Kind
	// Size is 0 while its kind's switch has the value for sleep. Switch is the value that it has.
	Size   int32
	Switch Scalar
	// Selector is the label selector of its pods, as text.
	Selector  string
	PodLabels map[string]string
	// AllLabels are its own labels, of which ObjectMeta has only Torpor's.
	AllLabels Labels
	// PodKeys are the labels and annotations of its pod template that are meant for Torpor.
	PodKeys []string
	// RoleLabels are the keys of further labels, whose values its controller gives each pod as it runs.
	RoleLabels []string
	// FixedSelectors names the Services whose selectors its controller lets nobody change.
	FixedSelectors []string
	// PodsBySelector means that its pods are known by Selector alone. Otherwise they name it as their controller.
	PodsBySelector bool
	// Ports are those that its containers declare.
	Ports []corev1.ContainerPort
	Names PodNames
	// Fittings are those of its pod template, and nil if it has none. AsksForSidecar is for that template too.
	Fittings       *Fittings
	AsksForSidecar bool
	// WebPorts are the ports that its probes ask over HTTP or gRPC, each by number and by name.
	WebPorts []intstr.IntOrString
	// Template is a hash of the pod template. Revision is how its controller names the newest release, if Torpor can tell.
	Template, Revision string
	// TemplateFrom is KIND/NAME of the workload that has its pod template, if that is another.
	TemplateFrom string
	Takeover     Takeover
	// Partition is a StatefulSet's. It is nil for one without a rollingUpdate.
	Partition *int32
	// Paused means that its controller starts no release. Unfinished means that an older one has pods which a sleep would end for good.
	Paused, Unfinished bool
	// Metadata is a hash of the labels and annotations that its owner has written.
	Metadata string
	// Requests and Needs are those of one pod, before admission adds to them.
	Requests Requests
	Needs    PackedNeeds
	// SharedClaim is the first ResourceClaim that its pod template names. Other pods may name the same.
	SharedClaim string
	// OneByOne means that it makes a pod only once all of its others are ready.
	OneByOne bool
	// Observed means that its controller has acted on this version. With NoObservedGeneration its status does not tell,
	// and Observed is always set.
	Observed, NoObservedGeneration bool
	RolledOut                      bool
	Deadline                       Deadline
	// Unsupported says why an object of a custom kind cannot be an app.
	Unsupported string
	// Scrapes means that its pods receive much traffic while nobody uses them, so their counters show nothing.
	Scrapes bool
	// DeletesVolumes means that scaling down deletes persistent volume claims.
	DeletesVolumes bool
	// IsStore means that it runs a well-known database or queue.
	IsStore bool
	// HidesHosts means that it is no store, and has variables that Torpor cannot read.
	HidesHosts bool
	// Mentions are the Services that its pod template names, each without a Namespace if that is its own.
	Mentions []types.NamespacedName
	// WritesClaim means that all of its pods write to one persistent volume.
	WritesClaim bool
	// PassingData says which data of its own ends with a pod, if any does.
	PassingData string
	// SizeManager is the field manager that set the size, if another than Torpor.
	SizeManager string
	// ManagedByTorpor means that managedFields lists Torpor.
	ManagedByTorpor bool
	Finding         diagnose.Finding
	// Job is nil for any other kind.
	Job *JobState
}

// PodNames are how the DNS knows a workload's pods: as HOSTNAME.SUBDOMAIN, if a headless Service has the subdomain's name.
type PodNames struct {
	// Known means that these fields tell all of the names.
	Known               bool
	Hostname, Subdomain string
	// Numbered means that each pod has Prefix, the workload's name and an ordinal from First on, as its own name and its
	// hostname.
	Numbered bool
	Prefix   string
	First    int32
}

// JobState is how far a Job has come.
type JobState struct {
	Active, Succeeded int32
	// Completions is nil for a work queue.
	Completions            *int32
	HasDeadline, Suspended bool
	// End is the condition that finished the Job, or empty.
	End batchv1.JobConditionType
}

// KindName returns KIND/NAME in lower case, as kubectl takes it.
func KindName(kind, name string) string { return strings.ToLower(kind) + "/" + name }

// String returns its KindName.
func (w *Workload) String() string { return KindName(w.Kind.Name, w.Name) }

// Title names the workload in a message.
func (w *Workload) Title() string { return w.String() + " in " + w.Namespace }

// Finished reports whether the workload is a Job that has ended.
func (w *Workload) Finished() bool { return w.Job != nil && w.Job.End != "" }

// Compare orders workloads by namespace, name and kind.
func Compare(a, b *Workload) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind.Name, b.Kind.Name))
}

// ReadMetadata returns a workload of which only the kind and the metadata are known.
func ReadMetadata(kind Kind, raw metav1.Object) *Workload {
	return &Workload{Kind: kind, ManagedByTorpor: ownership.Owns(raw.GetManagedFields()),
		AllLabels: readLabels(raw.GetLabels()), ObjectMeta: metav1.ObjectMeta{
			Namespace: raw.GetNamespace(), Name: raw.GetName(), UID: raw.GetUID(), ResourceVersion: raw.GetResourceVersion(),
			Generation: raw.GetGeneration(), DeletionTimestamp: raw.GetDeletionTimestamp(),
			Labels: TorporKeys(raw.GetLabels()), Annotations: TorporKeys(raw.GetAnnotations()), OwnerReferences: raw.GetOwnerReferences(),
			ManagedFields: ownership.OfAnnotation(raw.GetManagedFields(), RecordKey),
		}}
}

// SetPods fills in what follows from a workload's size, selector and pod template. No size means 1.
func (w *Workload) SetPods(size *int32, selector *metav1.LabelSelector, template corev1.PodTemplateSpec) {
	boundResources(&template.Spec)
	w.Size, w.Selector, w.PodLabels = ptr.Deref(size, 1), metav1.FormatLabelSelector(selector), template.Labels
	w.Requests, w.Names = podRequests(template.Spec), PodNames{Hostname: template.Spec.Hostname, Subdomain: template.Spec.Subdomain}
	w.Needs, w.PassingData, w.WritesClaim = templateNeeds(template), passingData(template.Spec), writesClaim(template.Spec)
	w.IsStore, w.Mentions = slices.ContainsFunc(template.Spec.Containers, isStore), readMentions(template.Spec)
	w.HidesHosts = !w.IsStore && hidesHosts(template.Spec)
	w.PodKeys = slices.Sorted(maps.Keys(labels.Merge(TorporKeys(template.Labels), TorporKeys(template.Annotations))))
	for _, claim := range template.Spec.ResourceClaims {
		w.SharedClaim = cmp.Or(w.SharedClaim, ptr.Deref(claim.ResourceClaimName, ""))
	}
	containers := lasting(template.Spec)
	if len(template.Spec.Containers) > 0 {
		w.Fittings, w.AsksForSidecar = readFittings(template.Spec, containers), AsksForSidecar(template.Labels, template.Annotations)
	}
	for _, container := range containers {
		w.Ports = append(w.Ports, container.Ports...)
	}
	for _, container := range template.Spec.Containers {
		w.WebPorts = append(w.WebPorts, webPorts(container)...)
	}
}

// MainPort returns the port that its probes ask over HTTP, or else the first that it declares, or 0.
func (w *Workload) MainPort() intstr.IntOrString {
	switch {
	case len(w.WebPorts) > 0:
		return w.WebPorts[0]
	case len(w.Ports) > 0:
		return intstr.FromInt32(w.Ports[0].ContainerPort)
	}
	return intstr.IntOrString{}
}

// Mentioned returns its Mentions, each with its Namespace.
func (w *Workload) Mentioned() []types.NamespacedName {
	all := slices.Clone(w.Mentions)
	for i := range all {
		all[i].Namespace = cmp.Or(all[i].Namespace, w.Namespace)
	}
	return all
}

// MissingPods returns how many pods its controller would make now, beside those that it has.
func (w *Workload) MissingPods(pods []*Pod) int32 {
	wanted, live := w.Size, Count(pods, (*Pod).Live)
	switch job := w.Job; {
	case w.DeletionTimestamp != nil || job != nil && (job.Suspended || w.Finished() || job.Completions == nil && job.Succeeded > 0):
		return 0
	case job != nil && job.Completions != nil:
		wanted = min(wanted, *job.Completions-job.Succeeded)
	case w.OneByOne:
		wanted = min(wanted, Count(pods, (*Pod).Serving)+1)
	case w.Finding.Class == diagnose.NoCapacity && live == w.Size && w.Size > 0:
		wanted++ // A rollout makes a new pod before it stops an old one.
	}
	return max(wanted-live, 0)
}

// Runs reports whether a pod of its namespace is the workload's.
func (w *Workload) Runs(pod *Pod) bool {
	if !w.PodsBySelector {
		return pod.Workload == w.String()
	}
	return w.selects(pod.Labels) && pod.StandsFor() == ""
}

// IsTorpor reports whether pods with these labels are a part of Torpor.
func IsTorpor(podLabels map[string]string) bool {
	return podLabels["app.kubernetes.io/name"] == "torpor" || podLabels[StandsForKey] != "" ||
		podLabels["app"] == "scaler" && (podLabels["component"] == "dlx" || podLabels["component"] == "autoscaler")
}

// TorporKeys returns the labels or annotations that are meant for Torpor, with those whose prefix is misspelt.
func TorporKeys(all map[string]string) (ours map[string]string) {
	for key, value := range all {
		if meantForTorpor(key) {
			if ours == nil {
				ours = map[string]string{}
			}
			ours[key] = value
		}
	}
	return ours
}

// meantForTorpor takes torpor/NAME, torpor.DOMAIN/NAME and torpor.NAME, in any letter case.
func meantForTorpor(key string) bool {
	const word = "torpor"
	return len(key) > len(word) && strings.EqualFold(key[:len(word)], word) && (key[len(word)] == '/' || key[len(word)] == '.')
}

// The rest of this file has what Torpor knows of how a workload goes from one release to the next.

// A Takeover is what becomes of the pods of the last release while a new one starts.
type Takeover int

const (
	// Unknown is for a kind whose releases Torpor cannot follow.
	Unknown Takeover = iota
	// Recreate ends all old pods before it starts a new one.
	Recreate
	// ByReplicaSets keeps old pods, in a ReplicaSet of their own, until new ones are ready.
	ByReplicaSets
	// ByOrdinals replaces one pod at a time, the highest first, and none below its Partition.
	ByOrdinals
)

// A Deadline is how long a rollout may take by the workload's own account. Only a Deployment has one.
type Deadline struct {
	Span time.Duration
	// Running means that the workload's controller is counting it down, and Passed that it has given the rollout up.
	Running, Passed bool
}
