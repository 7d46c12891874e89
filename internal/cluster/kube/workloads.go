package kube

import (
	"context"
	"encoding/json"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/scaling"
)

// This file reads workloads as protobuf, which takes a fraction of the CPU of JSON on both sides.

// knownMinor is the newest Kubernetes whose fields k8s.io/api has. A test keeps it in step with go.mod.
const knownMinor = 37

// Workloads lists and watches the objects of a kind, for scaling.ReadObject.
type Workloads struct {
	clients   *Clients
	kind      model.Kind
	namespace string
}

// Workloads returns the client of a kind in a namespace, or in all for an empty one.
func (c *Clients) Workloads(kind model.Kind, namespace string) Workloads {
	return Workloads{c, kind, namespace}
}

// List is a part of ListWatcher.
func (w Workloads) List(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	w.askVersion(ctx)
	if typed := w.typed(); typed != nil {
		return typed.Get().Namespace(w.namespace).Resource(w.kind.Resource.Resource).
			VersionedParams(&options, scheme.ParameterCodec).Do(ctx).Get()
	}
	return w.clients.Dynamic.Resource(w.kind.Resource).Namespace(w.namespace).List(ctx, options)
}

// All returns every workload.
func (w Workloads) All(ctx context.Context) (all []*model.Workload, err error) {
	list, err := w.List(ctx, metav1.ListOptions{})
	if err == nil {
		err = meta.EachListItemWithAlloc(list, func(raw runtime.Object) error {
			all = append(all, scaling.ReadObject(w.kind, raw))
			return nil
		})
	}
	return all, fault.Wrap(err, "list "+w.kind.Resource.Resource)
}

// Watch is a part of ListWatcher.
func (w Workloads) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	w.askVersion(ctx)
	if typed := w.typed(); typed != nil {
		options.Watch = true
		return typed.Get().Namespace(w.namespace).Resource(w.kind.Resource.Resource).
			VersionedParams(&options, scheme.ParameterCodec).Watch(ctx)
	}
	return w.clients.Dynamic.Resource(w.kind.Resource).Namespace(w.namespace).Watch(ctx, options)
}

func (w Workloads) get(ctx context.Context, name string) (runtime.Object, error) {
	if typed := w.typed(); typed != nil {
		return typed.Get().Namespace(w.namespace).Resource(w.kind.Resource.Resource).Name(name).Do(ctx).Get()
	}
	return w.clients.Dynamic.Resource(w.kind.Resource).Namespace(w.namespace).Get(ctx, name, metav1.GetOptions{})
}

func (w Workloads) patch(ctx context.Context, name string, body []byte, manager string, subresource ...string) (runtime.Object, error) {
	options := metav1.PatchOptions{FieldManager: manager}
	if typed := w.typed(); typed != nil {
		return typed.Patch(types.MergePatchType).Namespace(w.namespace).Resource(w.kind.Resource.Resource).Name(name).
			VersionedParams(&options, scheme.ParameterCodec).Body(body).Do(ctx).Get()
	}
	return w.clients.Dynamic.Resource(w.kind.Resource).Namespace(w.namespace).
		Patch(ctx, name, types.MergePatchType, body, options, subresource...)
}

// typed returns nil where the objects must come as JSON.
func (w Workloads) typed() rest.Interface {
	switch {
	case !scaling.HasType(w.kind) || !w.clients.knowsFields.Load():
		return nil
	case w.kind.Resource.Group == batchv1.GroupName:
		return w.clients.Typed.Batch.RESTClient()
	}
	return w.clients.Typed.Apps.RESTClient()
}

// askVersion finds out whether this program knows all of the server's fields. A record has the hash of a whole pod
// template, and protobuf would drop the fields of a newer server, so each such template would look like a new release. An
// upgrade of the server ends every watch, and so brings this question again.
func (w Workloads) askVersion(ctx context.Context) {
	if scaling.HasType(w.kind) {
		text, _ := w.clients.Typed.Discovery.RESTClient().Get().AbsPath("/version").DoRaw(ctx) // No answer is no version.
		w.clients.knowsFields.Store(knowsVersion(text))
	}
}

func knowsVersion(answer []byte) bool {
	var server apiversion.Info
	_ = json.Unmarshal(answer, &server) // What cannot be read has no version.
	number, err := version.ParseGeneric(server.GitVersion)
	return err == nil && number.Major() == 1 && number.Minor() <= knownMinor
}

// MirrorWorkloads returns a mirror of one kind, which fills a table. onChange may be nil.
func (c *Clients) MirrorWorkloads(
	kind model.Kind, namespace string, into *index.Table[*model.Workload], onChange func(_, _ *model.Workload),
) *Mirror[*model.Workload] {
	return NewMirror(c.Workloads(kind, namespace), Source[runtime.Object, *model.Workload]{
		What: kind.Resource.Resource, Into: into, OnChange: onChange,
		Keep: func(raw runtime.Object) *model.Workload { return scaling.ReadObject(kind, raw) },
	})
}
