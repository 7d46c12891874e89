package write

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/internal/core/ownership"
	"github.com/torpor/torpor/internal/core/porttable"
	"github.com/torpor/torpor/internal/core/stored"
)

// SavePorts stores a port table, on condition that the stored one is still as it was in before.
func (wr *Writer) SavePorts(ctx context.Context, before *observe.Ports, table porttable.Table) error {
	in, object := wr.cache.Install(), before.Stored.DeepCopy()
	client := wr.cache.Clients.Typed.Core.ConfigMaps(in.Namespace)
	table.Into(object)
	if object.ResourceVersion == "" {
		object.OwnerReferences = in.Owners()
	}
	object, err := kube.Store(ctx, client, object)
	if err != nil {
		return fault.Wrap(err, "store the port table in "+in.Namespace)
	}
	wr.cache.PortsMirror.Put(ownership.Trim(object))
	if more := before.StoredMore.DeepCopy(); len(more.BinaryData) > 0 {
		// Its claims have moved. Left there, they would come back out of date if the table were lost.
		more.BinaryData = nil
		_, err = kube.Store(ctx, client, more)
	}
	return fault.Wrap(err, "empty configmap/"+stored.MorePortsName+" in "+in.Namespace)
}

// SaveHelper creates or changes the helper of a headless Service.
func (wr *Writer) SaveHelper(ctx context.Context, helper *corev1.Service) error {
	written, err := kube.Store(ctx, wr.cache.Clients.Typed.Core.Services(helper.Namespace), helper)
	if err == nil {
		wr.cache.HelperMirror.Put(ownership.Trim(written))
	}
	return fault.Wrap(err, "write the helper service/"+helper.Name+" in "+helper.Namespace)
}

// DeleteSpareHelpers deletes those that no longer own a port in the table.
func (wr *Writer) DeleteSpareHelpers(ctx context.Context, table porttable.Table) error {
	for _, helper := range wr.cache.SpareHelpers(table) {
		client := wr.cache.Clients.Typed.Core.Services(helper.Namespace)
		err := client.Delete(ctx, helper.Name, *metav1.NewRVDeletionPrecondition(helper.ResourceVersion))
		if err != nil && !apierrors.IsNotFound(err) {
			return fault.Wrap(err, "delete the helper service/"+helper.Name+" in "+helper.Namespace)
		}
		wr.cache.HelperMirror.Drop(helper)
	}
	return nil
}
