//go:build cluster

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has what the stand-ins for other projects' controllers share. None of those projects is in Debian or
// conda-forge. Each stand-in does what its project's source says, as far as that bears on a sleep.

const standInPeriod = time.Second

func (p place) resource(apiVersion, kind string) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(apiVersion, kind))
	return clients.Dynamic.Resource(resource).Namespace(p.namespace)
}

// control calls reconcile with an object after each change to it or to a Service, and at intervals, until the test ends.
// A write that fails is made again by the next call.
func (p place) control(apiVersion, kind, name string, reconcile func(context.Context, *unstructured.Unstructured)) {
	p.t.Helper()
	ctx, changed := p.t.Context(), kube.NewSignal()
	var running sync.WaitGroup
	p.t.Cleanup(running.Wait)
	mirror := func(client dynamic.ResourceInterface) *kube.Mirror[*unstructured.Unstructured] {
		m := kube.NewMirror(client, kube.Source[*unstructured.Unstructured, *unstructured.Unstructured]{
			What: kind, Keep: (*unstructured.Unstructured).DeepCopy, OnChange: func(_, _ *unstructured.Unstructured) { changed.Raise() },
		})
		check(p.t, m.Start(ctx, &running))
		return m
	}
	objects := mirror(p.resource(apiVersion, kind))
	mirror(p.resource("v1", "Service"))
	running.Go(func() {
		for ctx.Err() == nil {
			if object := objects.Get(p.namespace, name); object != nil {
				reconcile(ctx, object)
			}
			select {
			case <-ctx.Done():
			case <-changed:
			case <-time.After(standInPeriod):
			}
		}
	})
}

func number(object *unstructured.Unstructured, path string) int32 {
	value, _, _ := unstructured.NestedInt64(object.Object, model.Fields(path)...)
	return int32(value) //nolint:gosec // The tests' sizes are small.
}

// patch makes a merge patch, as a controller or a person would.
func (p place) patch(ctx context.Context, apiVersion, kind, name, patch string, subresource ...string) error {
	_, err := p.resource(apiVersion, kind).Patch(ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "stand-in"}, subresource...)
	return err
}

// field returns a field of an object as JSON, or "" if it has none.
func (p place) field(apiVersion, kind, name string, at model.Switch) string {
	p.t.Helper()
	object, err := p.resource(apiVersion, kind).Get(p.t.Context(), name, metav1.GetOptions{})
	check(p.t, err)
	return string(at.Read(object))
}

// An operator makes the pods and Services of one object. NAME stands for that object's name.
type operator struct {
	apiVersion, kind string
	// subresources and spec are the inside of a YAML map.
	subresources, spec string
	// size is how many pods the object asks for.
	size      func(*unstructured.Unstructured) int32
	podLabels string
	// workload is the kind through which it runs its pods, if any, and prefix starts the name of that.
	workload, prefix string
	// services come with the one that the test calls first.
	services []operatedService
	// restoresAtOnce means that it watches its Services. Otherwise it restores them when its object changes.
	restoresAtOnce bool
	// elect, if set, follows the pods.
	elect func(ctx context.Context, p place, name string, pods []corev1.Pod)
	// takesUp, if set, may drop a version of the object, and then leaves the pods as they are.
	takesUp func(ctx context.Context, p place, object *unstructured.Unstructured) bool
	// reconcile, if set, does all of its work.
	reconcile func(ctx context.Context, p place, object *unstructured.Unstructured)
}

type operatedService struct {
	name, selector, labels string
	headless               bool
	// replaced means that the operator deletes it at any change, as CloudNativePG does by its updateStrategy.
	replaced bool
}

// operate defines an operator's kind, creates an object of it from a manifest, and plays the operator. It returns once
// Torpor knows the kind.
func (p place) operate(o operator, options ...option) *subject {
	p.t.Helper()
	m := newManifest(options...)
	named := func(text string) labels.Set {
		set, err := labels.ConvertSelectorToLabelsMap(strings.ReplaceAll(text, "NAME", m.Name))
		check(p.t, err)
		return set
	}
	m.kind, m.template.Labels = o.kind, labels.Merge(m.template.Labels, named(o.podLabels))
	ports := m.services[0].Spec.Ports
	m.services = nil
	for _, s := range o.services {
		service := m.service("", ports...)
		service.Name, service.Labels, service.Spec.Selector = strings.ReplaceAll(s.name, "NAME", m.Name), named(s.labels), named(s.selector)
		if s.headless {
			service.Spec.ClusterIP = corev1.ClusterIPNone
		}
		if s.replaced {
			service.Annotations = map[string]string{cnpgStrategyKey: "replace"}
		}
		m.services = append(m.services, service)
		p.create(yaml(service))
	}
	p.applyCRD(o.apiVersion, o.kind, o.subresources)
	spec := strings.NewReplacer("NAME", m.Name, "TEMPLATE", stored.Encode(m.template)).Replace(o.spec)
	p.create(fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: %s, spec: {%s}}", o.apiVersion, o.kind, stored.Encode(m.ObjectMeta), spec))
	var restoredAt string
	p.control(o.apiVersion, o.kind, m.Name, func(ctx context.Context, object *unstructured.Unstructured) {
		if o.reconcile != nil {
			o.reconcile(ctx, p, object)
			return
		}
		if o.takesUp != nil && !o.takesUp(ctx, p, object) {
			return
		}
		if o.restoresAtOnce || restoredAt != object.GetResourceVersion() {
			restoredAt = object.GetResourceVersion()
			p.restoreSelectors(ctx, m.services)
		}
		o.runPods(ctx, p, m, object)
	})

	s := &subject{place: p, manifest: m}
	eventually(p.t, "the install has found the kind "+o.kind, func() bool {
		lease, err := clients.Typed.Coordination.Leases(p.home).Get(p.t.Context(), install.LeaseName, metav1.GetOptions{})
		check(p.t, err)
		for _, kind := range install.Read(lease).CustomKinds() {
			if kind.Name == o.kind {
				m.custom = []model.Kind{kind}
			}
		}
		return m.custom != nil
	})
	p.t.Cleanup(func() {
		if p.t.Failed() {
			p.report(m.Name)
			object, _ := p.resource(o.apiVersion, o.kind).Get(context.WithoutCancel(p.t.Context()), m.Name, metav1.GetOptions{})
			p.t.Log(object.GetAnnotations())
		}
	})
	s.address = s.stored(strings.TrimPrefix(m.services[0].Name, m.Name)).Spec.ClusterIP
	return s
}

func (p place) restoreSelectors(ctx context.Context, wanted []*corev1.Service) {
	client := clients.Typed.Core.Services(p.namespace)
	for _, want := range wanted {
		if got, err := client.Get(ctx, want.Name, metav1.GetOptions{}); err == nil && !maps.Equal(got.Spec.Selector, want.Spec.Selector) {
			if got.Annotations[cnpgStrategyKey] == "replace" {
				p.t.Errorf("service/%s has been changed, so its operator would delete it", got.Name)
			}
			got.Spec.Selector = want.Spec.Selector
			_, _ = client.Update(ctx, got, metav1.UpdateOptions{})
		}
	}
}

func (o operator) runPods(ctx context.Context, p place, m *manifest, object *unstructured.Unstructured) {
	size, client := o.size(object), clients.Typed.Core.Pods(p.namespace)
	owners := []metav1.OwnerReference{*metav1.NewControllerRef(object, object.GroupVersionKind())}
	pods, err := client.List(ctx, metav1.ListOptions{LabelSelector: "app=" + m.Name})
	if err != nil {
		return
	}
	if o.elect != nil {
		o.elect(ctx, p, m.Name, pods.Items)
	}
	if o.workload != "" {
		// Like Prometheus's operator, it copies its object's labels, and undoes any change of size.
		p.ensure(ctx, &appsv1.StatefulSet{
			TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: o.workload},
			ObjectMeta: metav1.ObjectMeta{Name: o.prefix + m.Name, Labels: object.GetLabels(), OwnerReferences: owners},
			Spec: appsv1.StatefulSetSpec{
				Replicas: &size, Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": m.Name}}, Template: m.template,
			},
		}, size)
		return
	}
	for i := len(pods.Items); i < int(size); i++ {
		own := metav1.ObjectMeta{Name: fmt.Sprint(m.Name, "-", i+1), Labels: m.template.Labels, OwnerReferences: owners}
		_, _ = client.Create(ctx, &corev1.Pod{ObjectMeta: own, Spec: m.template.Spec}, metav1.CreateOptions{})
	}
	for _, pod := range pods.Items {
		if size == 0 && pod.DeletionTimestamp == nil {
			_ = client.Delete(ctx, pod.Name, metav1.DeleteOptions{})
		}
	}
}

// ensure keeps a StatefulSet, or a ReplicaSet of the same shape, at a size.
func (p place) ensure(ctx context.Context, set *appsv1.StatefulSet, size int32) {
	client := p.resource(set.APIVersion, set.Kind)
	if got, err := client.Get(ctx, set.Name, metav1.GetOptions{}); err != nil {
		var object unstructured.Unstructured
		_ = json.Unmarshal([]byte(stored.Encode[runtime.Object](set)), &object) // It is an object.
		_, _ = client.Create(ctx, &object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationIgnore})
	} else if number(got, ".spec.replicas") != size {
		_ = p.patch(ctx, set.APIVersion, set.Kind, set.Name, fmt.Sprintf(`{"spec": {"replicas": %d}}`, size))
	}
}
