package cache

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/internal/core/ownership"
	"github.com/torpor/torpor/internal/core/room"
)

// A RoomWatch keeps an observe.Room up to date. What the account may not read stays empty.
type RoomWatch struct {
	*observe.Room
	cache *Cache
	all   []*optionalMirror
}

// NewRoomWatch returns a watch that is empty until Start, and must be closed.
func (c *Cache) NewRoomWatch() *RoomWatch {
	w, typed, core := &RoomWatch{Room: c.NewRoom(), cache: c}, c.Clients.Typed, corev1.SchemeGroupVersion
	add := func(resource schema.GroupVersionResource, namespace string, m mirror) {
		client := c.Clients.Dynamic.Resource(resource).Namespace(namespace)
		w.all = append(w.all, &optionalMirror{mirror: m, resource: resource, client: client})
	}
	add(core.WithResource("nodes"), "", keep("nodes", typed.Core.Nodes(), room.ReadNode, w.Nodes))
	add(core.WithResource("resourcequotas"), c.scope,
		keep("resourcequotas", typed.Core.ResourceQuotas(c.scope), room.ReadQuota, w.Quotas))
	add(core.WithResource("persistentvolumeclaims"), c.scope,
		keep("persistentvolumeclaims", typed.Core.PersistentVolumeClaims(c.scope), room.ReadClaim, w.Claims))
	add(core.WithResource("persistentvolumes"), "",
		keep("persistentvolumes", typed.Core.PersistentVolumes(), room.ReadVolume, w.Volumes))
	add(storagev1.SchemeGroupVersion.WithResource("storageclasses"), "",
		keep("storageclasses", typed.Storage.StorageClasses(), room.ReadClass, w.Classes))
	devices, api := typed.Resource, resourcev1.SchemeGroupVersion
	add(api.WithResource("resourceslices"), "",
		keep("resourceslices", devices.ResourceSlices(), ownership.Trim[*resourcev1.ResourceSlice], w.DeviceSlices))
	add(api.WithResource("deviceclasses"), "",
		keep("deviceclasses", devices.DeviceClasses(), ownership.Trim[*resourcev1.DeviceClass], w.DeviceClasses))
	add(api.WithResource("resourceclaims"), c.scope,
		keep("resourceclaims", devices.ResourceClaims(c.scope), ownership.Trim[*resourcev1.ResourceClaim], w.DeviceClaims))
	add(api.WithResource("resourceclaimtemplates"), c.scope, keep("resourceclaimtemplates", devices.ResourceClaimTemplates(c.scope),
		ownership.Trim[*resourcev1.ResourceClaimTemplate], w.DeviceTemplates))
	add(core.WithResource("events"), c.scope,
		kube.NewMirror(typed.Core.Events(c.scope), kube.Source[*corev1.Event, *observe.QuotaRefusal]{
			What: "the Events of pods that were not made", Fields: "reason=FailedCreate",
			Keep: observe.ReadQuotaRefusal, Into: w.Refusals,
		}))
	return w
}

// Start starts the watches that are not running and may be tried, until ctx ends. It returns once they are filled.
func (w *RoomWatch) Start(ctx context.Context) error {
	var starting errgroup.Group
	for _, m := range w.all {
		if m.due() {
			starting.Go(func() error {
				err := w.cache.tryStart(ctx, m)
				if err == nil && !m.started {
					m.refused = time.Now() // A kind that the cluster lacks is not asked for at every round.
				}
				return err
			})
		}
	}
	return starting.Wait()
}

// Live reports whether every watch that has started is connected, and the cache's too.
func (w *RoomWatch) Live() bool {
	return w.cache.Live() && !slices.ContainsFunc(w.all, func(m *optionalMirror) bool { return m.started && !m.Live() })
}
