//go:build cluster

package e2e

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file stands in for Argo Rollouts 1.9. As there, a step is done once a ReplicaSet has as many available pods as it
// should, which at zero is at once. And nothing else is done while the newest ReplicaSet cannot be written.

const (
	argoAPI                    = "argoproj.io/v1alpha1"
	argoHashKey                = "rollouts-pod-template-hash"
	argoRevision, argoWorkload = "rollout.argoproj.io/revision", "rollout.argoproj.io/workload-generation"

	blueGreen = "strategy: {blueGreen: {activeService: NAME}}"
	canary    = "strategy: {canary: {steps: [{setWeight: 50}, {pause: {duration: 1}}]}}"
)

type argoRollout struct {
	Spec struct {
		Replicas    int32
		Template    corev1.PodTemplateSpec
		WorkloadRef struct{ Name string }
		Strategy    struct {
			BlueGreen *struct{ ActiveService string }
			Canary    struct {
				Steps []struct {
					SetWeight int32
					Pause     struct{ Duration int }
				}
			}
		}
	}
	Status argoStatus
}

type argoStatus struct {
	ObservedGeneration string    `json:"observedGeneration"`
	StableRS           string    `json:"stableRS"`
	CurrentPodHash     string    `json:"currentPodHash"`
	CurrentStepIndex   int       `json:"currentStepIndex"`
	StepBegan          time.Time `json:"stepBegan"`
	Selector           string    `json:"selector"`
}

// argoRollouts takes the inside of a YAML map, in which TEMPLATE stands for the app's pod template.
func argoRollouts(spec string) operator {
	return operator{
		apiVersion: argoAPI, kind: "Rollout", subresources: "status: {}", workload: "ReplicaSet", reconcile: reconcileRollout,
		spec:     "replicas: 2, selector: {matchLabels: {app: NAME}}, " + spec,
		services: []operatedService{{name: "NAME", selector: "app=NAME"}},
	}
}

// An argoTurn is one look at a Rollout.
type argoTurn struct {
	place
	argoRollout
	object *unstructured.Unstructured
	// sets has the ReplicaSets by their hashes.
	sets map[string]*appsv1.ReplicaSet
}

func reconcileRollout(ctx context.Context, p place, object *unstructured.Unstructured) {
	turn := &argoTurn{place: p, argoRollout: model.Decode[argoRollout](object), object: object, sets: map[string]*appsv1.ReplicaSet{}}
	list, err := clients.Typed.Apps.ReplicaSets(p.namespace).List(ctx, metav1.ListOptions{LabelSelector: argoHashKey + ",app=" + object.GetName()})
	if err != nil || !turn.resolveTemplate(ctx) {
		return
	}
	for i, set := range list.Items {
		turn.sets[set.Labels[argoHashKey]] = &list.Items[i]
	}
	status, before := &turn.Status, turn.Status
	status.ObservedGeneration = fmt.Sprint(object.GetGeneration())
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(stored.Encode(turn.Spec.Template))))[:10]
	if turn.syncNewest(ctx, hash) {
		if status.CurrentPodHash != hash {
			status.CurrentPodHash, status.CurrentStepIndex, status.StepBegan = hash, 0, time.Now()
		}
		if status.Selector = "app=" + object.GetName(); status.StableRS == "" {
			status.StableRS = hash
		}
		if turn.Spec.Strategy.BlueGreen != nil {
			turn.blueGreen(ctx)
		} else {
			turn.canary(ctx)
		}
	}
	if *status != before {
		_ = p.patch(ctx, argoAPI, "Rollout", object.GetName(), `{"status": `+stored.Encode(status)+`}`, "status")
	}
}

// note reports whether the Rollout had an annotation already.
func (turn *argoTurn) note(ctx context.Context, key, value string) bool {
	had := turn.object.GetAnnotations()[key] == value
	if !had {
		_ = turn.patch(ctx, argoAPI, "Rollout", turn.object.GetName(), fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, key, value))
	}
	return had
}

func (turn *argoTurn) resolveTemplate(ctx context.Context) bool {
	if turn.Spec.WorkloadRef.Name == "" {
		return true
	}
	lender, err := clients.Typed.Apps.Deployments(turn.namespace).Get(ctx, turn.Spec.WorkloadRef.Name, metav1.GetOptions{})
	if err != nil {
		return false
	}
	turn.Spec.Template = lender.Spec.Template
	turn.note(ctx, argoWorkload, fmt.Sprint(lender.Generation))
	return true
}

// syncNewest makes the ReplicaSet of a template the newest, with the Rollout's annotations, and reports whether it is.
func (turn *argoTurn) syncNewest(ctx context.Context, hash string) bool {
	var others int
	for other, set := range turn.sets {
		if revision, _ := strconv.Atoi(set.Annotations[argoRevision]); other != hash {
			others = max(others, revision)
		}
	}
	client, set := clients.Typed.Apps.ReplicaSets(turn.namespace), turn.sets[hash]
	notes := labels.Merge(turn.object.GetAnnotations(), labels.Set{argoRevision: strconv.Itoa(others + 1)})
	var err error
	if set == nil {
		template := turn.Spec.Template.DeepCopy()
		template.Labels[argoHashKey] = hash
		set, err = client.Create(ctx, &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{
				Name: turn.object.GetName() + "-" + hash, Labels: template.Labels, Annotations: notes,
				OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(turn.object, turn.object.GroupVersionKind())},
			},
			Spec: appsv1.ReplicaSetSpec{Replicas: new(int32), Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: *template},
		}, metav1.CreateOptions{})
	} else if merged := labels.Merge(set.Annotations, notes); !maps.Equal(merged, set.Annotations) {
		set.Annotations = merged
		set, err = client.Update(ctx, set, metav1.UpdateOptions{})
	}
	if turn.sets[hash] = set; err != nil {
		return false
	}
	turn.note(ctx, argoRevision, notes[argoRevision])
	return true
}

// scale gives the newest and the stable ReplicaSet their sizes, and the others none.
func (turn *argoTurn) scale(ctx context.Context, newest, stable int32) {
	sizes := map[string]int32{turn.Status.StableRS: stable}
	sizes[turn.Status.CurrentPodHash] = newest
	for hash, set := range turn.sets {
		if *set.Spec.Replicas != sizes[hash] {
			set.Spec.Replicas = new(sizes[hash])
			_, _ = clients.Typed.Apps.ReplicaSets(turn.namespace).Update(ctx, set, metav1.UpdateOptions{})
		}
	}
}

func (turn *argoTurn) available() int32 {
	return turn.sets[turn.Status.CurrentPodHash].Status.AvailableReplicas
}

func (turn *argoTurn) blueGreen(ctx context.Context) {
	status, size, client := &turn.Status, turn.Spec.Replicas, clients.Typed.Core.Services(turn.namespace)
	active, err := client.Get(ctx, turn.Spec.Strategy.BlueGreen.ActiveService, metav1.GetOptions{})
	// It takes a Service that selects by a label which the template lacks for an invalid spec.
	if err != nil || active.Spec.Selector[stored.RedirectKey] != "" {
		return
	}
	if turn.scale(ctx, size, size); turn.available() >= size {
		status.StableRS = status.CurrentPodHash
	}
	if status.Selector += "," + argoHashKey + "=" + status.StableRS; active.Spec.Selector[argoHashKey] != status.StableRS {
		_ = turn.patch(ctx, "v1", "Service", active.Name, fmt.Sprintf(`{"spec": {"selector": {%q: %q}}}`, argoHashKey, status.StableRS))
	}
}

func (turn *argoTurn) canary(ctx context.Context) {
	status, size, steps := &turn.Status, turn.Spec.Replicas, turn.Spec.Strategy.Canary.Steps
	weight := int32(100)
	for i := 0; i <= status.CurrentStepIndex && status.CurrentStepIndex < len(steps) && status.StableRS != status.CurrentPodHash; i++ {
		if steps[i].SetWeight > 0 {
			weight = steps[i].SetWeight
		}
	}
	newest := (size*weight + 99) / 100
	// The stable ReplicaSet grows only to its share, and shrinks only as new pods become available.
	turn.scale(ctx, newest, max(size-newest, min(*turn.sets[status.StableRS].Spec.Replicas, size-turn.available())))
	switch {
	case turn.available() != newest:
	case status.CurrentStepIndex >= len(steps):
		status.StableRS = status.CurrentPodHash
	case time.Since(status.StepBegan) >= time.Duration(steps[status.CurrentStepIndex].Pause.Duration)*time.Second:
		status.CurrentStepIndex, status.StepBegan = status.CurrentStepIndex+1, time.Now()
	}
}
