// Package live reads and writes single workloads straight at the API server, for callers that keep no cache.
package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/object"
)

// Kinds returns the kind that name means to kubectl. An empty name means every known kind, and the further ones.
func Kinds(clients *kube.Clients, name string, further ...object.Kind) ([]object.Kind, error) {
	if name == "" {
		return append(object.Kinds(), further...), nil
	}
	short := map[string]string{"deploy": "deployments", "sts": "statefulsets"}
	wanted := schema.ParseGroupResource(strings.ToLower(name))
	for _, kind := range append(object.Kinds(), further...) {
		if slices.Contains([]string{wanted.Resource, wanted.Resource + "s", short[wanted.Resource]}, kind.Resource.Resource) &&
			(wanted.Group == "" || wanted.Group == kind.Resource.Group) {
			return []object.Kind{kind}, nil
		}
	}
	discovery := memory.NewMemCacheClient(clients.Typed.Discovery)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(discovery), discovery, nil)
	resource, err := mapper.ResourceFor(wanted.WithVersion(""))
	if meta.IsNoMatchError(err) {
		return nil, fault.Explain(err, fmt.Sprintf("the cluster has no kind %q: give one that kubectl api-resources lists, such as deployment", name))
	} else if err != nil {
		return nil, fault.Wrap(err, "look up the kind "+name)
	}
	for _, kind := range further {
		if kind.Resource.GroupResource() == resource.GroupResource() {
			return []object.Kind{kind}, nil
		}
	}
	kind, err := mapper.KindFor(resource)
	return []object.Kind{{Name: kind.Kind, Resource: resource}}, fault.Wrap(err, "look up the kind "+name)
}

// Get reads one workload.
func Get(ctx context.Context, clients *kube.Clients, kind object.Kind, namespace, name string) (*object.Workload, error) {
	raw, err := clients.Dynamic.Resource(kind.Resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, fault.Wrap(err, fmt.Sprintf("read %s/%s in %s", strings.ToLower(kind.Name), name, namespace))
	}
	return read(ctx, clients, kind, raw)
}

func read(ctx context.Context, clients *kube.Clients, kind object.Kind, raw *unstructured.Unstructured) (*object.Workload, error) {
	w := object.ReadWorkload(kind, raw)
	if kind.Inline() {
		return w, nil
	}
	scale, err := clients.Dynamic.Resource(kind.Resource).Namespace(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{}, "scale")
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("%s has no scale subresource, so it has no size to set: name the workload that runs its pods", w.Title())
	} else if err != nil {
		return nil, fault.Wrap(err, "read the scale of "+w.Title())
	}
	size, _, _ := unstructured.NestedInt64(scale.Object, "spec", "replicas")
	w.Size, w.ResourceVersion, w.Observed = int32(size), scale.GetResourceVersion(), true //nolint:gosec // An int32 in the API.
	w.Selector, _, _ = unstructured.NestedString(scale.Object, "status", "selector")
	return w, nil
}

// Named returns the workloads called name, one for each kind that has it. There is at least one.
func Named(ctx context.Context, clients *kube.Clients, kindName, namespace, name string, further ...object.Kind) ([]*object.Workload, error) {
	if name == "" {
		return nil, errors.New("the workload's name is empty: give NAME or KIND/NAME")
	}
	found, err := across(clients, kindName, further, func(kind object.Kind) ([]*object.Workload, error) {
		w, err := Get(ctx, clients, kind, namespace, name)
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		return []*object.Workload{w}, err
	})
	if err == nil && len(found) == 0 {
		if kindName == "" {
			kindName = "deployment, statefulset or job"
		}
		return nil, fault.Explain(apierrors.NewNotFound(schema.GroupResource{Resource: kindName}, name),
			fmt.Sprintf("%s %q was not found in namespace %s: check the name and the namespace", kindName, name, namespace))
	}
	return found, err
}

// List returns the workloads that a label selector matches. An empty namespace means all.
func List(ctx context.Context, clients *kube.Clients, kindName, namespace, selector string, further ...object.Kind) ([]*object.Workload, error) {
	return across(clients, kindName, further, func(kind object.Kind) ([]*object.Workload, error) {
		list, err := clients.Dynamic.Resource(kind.Resource).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return nil, fault.Wrap(err, "list "+kind.Resource.Resource)
		}
		found := make([]*object.Workload, len(list.Items))
		for i := range list.Items {
			if found[i], err = read(ctx, clients, kind, &list.Items[i]); err != nil {
				return nil, err
			}
		}
		return found, nil
	})
}

// across searches each kind. An account that may read only some kinds can still work with those.
func across(clients *kube.Clients, kindName string, further []object.Kind, search func(object.Kind) ([]*object.Workload, error)) ([]*object.Workload, error) {
	kinds, err := Kinds(clients, kindName, further...)
	if err != nil {
		return nil, err
	}
	var all []*object.Workload
	var firstRefusal error
	for i, kind := range kinds {
		found, err := search(kind)
		switch {
		case err == nil:
			all = append(all, found...)
		case !apierrors.IsForbidden(err):
			return nil, err
		case i == 0:
			firstRefusal = err
		}
	}
	if len(all) == 0 {
		return nil, firstRefusal
	}
	return all, nil
}

// One returns the only workload among found, which is not empty. what says how they were chosen.
func One(found []*object.Workload, what string) (*object.Workload, error) {
	if len(found) == 1 {
		return found[0], nil
	}
	names := make([]string, len(found))
	for i, w := range found {
		names[i] = w.String()
	}
	return nil, fmt.Errorf("%s matches %d workloads in %s (%s): give one as KIND/NAME",
		what, len(found), found[0].Namespace, strings.Join(names, ", "))
}
