//go:build cluster

package e2e

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"
)

// This file makes and deletes a manifest's objects. Starting kubectl for each would take a third of the suite's CPU.

var kinds = sync.OnceValue(func() *restmapper.DeferredDiscoveryRESTMapper {
	return restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(clients.Typed.Discovery))
})

// create creates the objects of a manifest, and deletes them when the test ends.
func (p place) create(manifest string) {
	p.t.Helper()
	p.t.Cleanup(func() { p.remove(manifest) })
	check(p.t, p.forEach(manifest, func(client dynamic.ResourceInterface, object *unstructured.Unstructured) error {
		_, err := client.Create(patient(p.t), object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
		return err
	}))
}

// remove deletes what is left of a manifest's objects.
func (p place) remove(manifest string) {
	_ = p.forEach(manifest, func(client dynamic.ResourceInterface, object *unstructured.Unstructured) error {
		_ = client.Delete(context.WithoutCancel(p.t.Context()), object.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
		return nil
	})
}

func (p place) forEach(manifest string, do func(dynamic.ResourceInterface, *unstructured.Unstructured) error) error {
	for documents := utilyaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		var object unstructured.Unstructured
		if err := documents.Decode(&object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		kind := object.GroupVersionKind()
		mapping, err := kinds().RESTMapping(kind.GroupKind(), kind.Version)
		if meta.IsNoMatchError(err) {
			eventually(p.t, "the cluster serves "+kind.Kind, func() bool {
				kinds().Reset()
				mapping, err = kinds().RESTMapping(kind.GroupKind(), kind.Version)
				return err == nil
			})
		}
		if err != nil {
			return err
		}
		namespace := p.namespace
		if mapping.Scope.Name() == meta.RESTScopeNameRoot {
			namespace = ""
		}
		if err := do(clients.Dynamic.Resource(mapping.Resource).Namespace(namespace), &object); err != nil {
			return err
		}
	}
}

// define makes the kinds that kubectl's -f takes from a source, and waits until they are served. They stay, since a watch
// on a kind that is deleted fails until the kind is back. kubectl wait would fail on one that has no status yet.
func define(ctx context.Context, source, input string) error {
	return wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		out, err := execute(ctx, input, "kubectl", "apply", "--server-side", "-f", source, "-o", "json")
		return strings.Count(out, `"reason": "InitialNamesAccepted"`) == strings.Count(out, `"kind": "CustomResourceDefinition"`), err
	})
}
