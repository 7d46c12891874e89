package kube

import (
	"cmp"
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

	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/scaling"
)

// ResolveKind returns the kind that name means to kubectl. An empty name means every built-in kind, and the custom ones.
func ResolveKind(clients *Clients, name string, custom ...model.Kind) ([]model.Kind, error) {
	if name == "" {
		return append(scaling.BuiltInKinds(), custom...), nil
	}
	if kind, known := KnownKind(name, custom...); known {
		return []model.Kind{kind}, nil
	}
	wanted := schema.ParseGroupResource(strings.ToLower(name))
	discovery := memory.NewMemCacheClient(clients.Typed.Discovery)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(discovery), discovery, nil)
	resource, err := mapper.ResourceFor(wanted.WithVersion(""))
	if meta.IsNoMatchError(err) {
		return nil, fault.Explain(err,
			fmt.Sprintf("the cluster has no kind %q: give one that kubectl api-resources lists, such as deployment", name))
	} else if err != nil {
		return nil, fault.Wrap(err, "look up the kind "+name)
	}
	for _, kind := range custom {
		if kind.Resource.GroupResource() == resource.GroupResource() {
			return []model.Kind{kind}, nil
		}
	}
	kind, err := mapper.KindFor(resource)
	return []model.Kind{{Name: kind.Kind, Resource: resource}}, fault.Wrap(err, "look up the kind "+name)
}

// KnownKind is ResolveKind for the built-in kinds and some custom ones, and sends no request.
func KnownKind(name string, custom ...model.Kind) (model.Kind, bool) {
	wanted := schema.ParseGroupResource(strings.ToLower(name))
	for _, kind := range append(scaling.BuiltInKinds(), custom...) {
		named := slices.Contains([]string{wanted.Resource, wanted.Resource + "s"}, kind.Resource.Resource)
		short := wanted.Resource != "" && wanted.Resource == scaling.Of(kind).Traits().ShortName
		if (named || short) && (wanted.Group == "" || wanted.Group == kind.Resource.Group) {
			return kind, true
		}
	}
	return model.Kind{}, false
}

// GetWorkload reads one workload.
func GetWorkload(ctx context.Context, clients *Clients, kind model.Kind, namespace, name string) (*model.Workload, error) {
	raw, err := clients.Dynamic.Resource(kind.Resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, fault.Wrap(err, fmt.Sprintf("read %s/%s in %s", strings.ToLower(kind.Name), name, namespace))
	}
	return withScale(ctx, clients, kind, raw)
}

func withScale(ctx context.Context, clients *Clients, kind model.Kind, raw *unstructured.Unstructured) (*model.Workload, error) {
	w := scaling.Read(kind, raw)
	subresource := scaling.Of(kind).Traits().Subresource
	if subresource == "" {
		return w, nil
	}
	scale, err := clients.Dynamic.Resource(kind.Resource).Namespace(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{}, subresource)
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

// FindWorkloads returns the workloads called name, one for each kind that has it. There is at least one.
func FindWorkloads(ctx context.Context, clients *Clients, kindName, namespace, name string,
	custom ...model.Kind) ([]*model.Workload, error) {
	if name == "" {
		return nil, errors.New("the workload's name is empty: give NAME or KIND/NAME")
	}
	found, err := across(clients, kindName, custom, func(kind model.Kind) ([]*model.Workload, error) {
		w, err := GetWorkload(ctx, clients, kind, namespace, name)
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		return []*model.Workload{w}, err
	})
	if err == nil && len(found) == 0 {
		if kindName == "" {
			kindName = builtInNames()
		}
		return nil, fault.Explain(apierrors.NewNotFound(schema.GroupResource{Resource: kindName}, name),
			fmt.Sprintf("%s %q was not found in namespace %s: check the name and the namespace", kindName, name, namespace))
	}
	return found, err
}

// ListWorkloads returns the workloads that a label selector matches. An empty namespace means all.
func ListWorkloads(ctx context.Context, clients *Clients, kindName, namespace, selector string,
	custom ...model.Kind) ([]*model.Workload, error) {
	return across(clients, kindName, custom, func(kind model.Kind) ([]*model.Workload, error) {
		list, err := clients.Dynamic.Resource(kind.Resource).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return nil, fault.Wrap(err, "list "+kind.Resource.Resource)
		}
		found := make([]*model.Workload, len(list.Items))
		for i := range list.Items {
			found[i], err = withScale(ctx, clients, kind, &list.Items[i])
			if err != nil {
				return nil, err
			}
		}
		return found, nil
	})
}

// across searches each kind. An account that may read only some kinds can still work with those.
func across(clients *Clients, kindName string, custom []model.Kind,
	search func(model.Kind) ([]*model.Workload, error)) ([]*model.Workload, error) {
	kinds, err := ResolveKind(clients, kindName, custom...)
	if err != nil {
		return nil, err
	}
	var all []*model.Workload
	var firstRefusal error
	for i, kind := range kinds {
		found, err := search(kind)
		switch {
		case err == nil:
			all = append(all, found...)
		case apierrors.IsNotFound(err) && kindName == "": // Its CustomResourceDefinition has been deleted.
		case kindName == "" && !scaling.IsBuiltIn(kind) && !apierrors.IsForbidden(err): // It must not hide the apps of other kinds.
			firstRefusal = cmp.Or(firstRefusal, err)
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

// OnlyOne returns the only workload among found, which is not empty. what says how they were chosen.
func OnlyOne(found []*model.Workload, what string) (*model.Workload, error) {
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

// builtInNames lists the built-in kinds for a message, as in "a, b or c".
func builtInNames() string {
	var names []string
	for _, kind := range scaling.BuiltInKinds() {
		names = append(names, scaling.Spelling(kind))
	}
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}
