package cache

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/room"
)

// A RoomWatch adds to a cache what only the making of room needs. A cache may have one at a time, for one goroutine. What the
// account may not read stays empty.
type RoomWatch struct {
	cache    *Cache
	nodes    *kube.Mirror[*room.Node]
	quotas   *kube.Mirror[*room.Quota]
	claims   *kube.Mirror[*room.Claim]
	volumes  *kube.Mirror[*room.Volume]
	classes  *kube.Mirror[*room.Class]
	refusals *kube.Mirror[*quotaRefusal]
	all      []*optionalMirror
	tenants  *Subset
}

// A quotaRefusal is a controller's Event about a pod that it could not make.
type quotaRefusal struct {
	metav1.ObjectMeta
	// owner is the name of the workload, if that can be told from its ReplicaSet's.
	owner string
	at    time.Time
	// asked is nil if the cause was no quota.
	asked model.Amounts
}

func readQuotaRefusal(event *corev1.Event) *quotaRefusal {
	r := &quotaRefusal{identity(event), event.InvolvedObject.Name, event.LastTimestamp.Time, room.ReadRefusal(event.Message)}
	if hash := strings.LastIndexByte(r.owner, '-'); event.InvolvedObject.Kind == "ReplicaSet" && hash > 0 {
		r.owner = r.owner[:hash]
	}
	return r
}

// NewRoomWatch returns a watch that is empty until Start, and must be closed.
func (c *Cache) NewRoomWatch() *RoomWatch {
	w, scope, typed := &RoomWatch{cache: c, tenants: c.NewSubset(room.HasRoom)}, c.first.Scope(), c.Clients.Typed
	w.nodes = kube.NewMirror(typed.Core.Nodes(), kube.Source[*corev1.Node, *room.Node]{What: "nodes", Keep: room.ReadNode})
	w.quotas = kube.NewMirror(typed.Core.ResourceQuotas(scope), kube.Source[*corev1.ResourceQuota, *room.Quota]{
		What: "resourcequotas", Keep: room.ReadQuota, Index: func(q *room.Quota) []string { return []string{namespaceKey(q.Namespace)} },
		OnChange: func(before, after *room.Quota) {
			if before == nil {
				c.notifyNamespace(after.Namespace)
			}
		},
	})
	w.claims = kube.NewMirror(typed.Core.PersistentVolumeClaims(scope), kube.Source[*corev1.PersistentVolumeClaim, *room.Claim]{
		What: "persistentvolumeclaims", Keep: room.ReadClaim,
	})
	w.volumes = kube.NewMirror(typed.Core.PersistentVolumes(), kube.Source[*corev1.PersistentVolume, *room.Volume]{
		What: "persistentvolumes", Keep: room.ReadVolume,
		Index: func(v *room.Volume) []string {
			if v.Unclaimed {
				return []string{v.Class}
			}
			return nil
		},
	})
	w.classes = kube.NewMirror(typed.Storage.StorageClasses(), kube.Source[*storagev1.StorageClass, *room.Class]{What: "storageclasses", Keep: room.ReadClass})
	w.refusals = kube.NewMirror(typed.Core.Events(scope), kube.Source[*corev1.Event, *quotaRefusal]{
		What: "the Events of pods that were not made", Fields: "reason=FailedCreate", Keep: readQuotaRefusal,
		Index:    func(r *quotaRefusal) []string { return []string{ownerKey(r.Namespace, r.owner)} },
		OnChange: func(_, _ *quotaRefusal) { c.roomChanged.Raise() },
	})
	add := func(m mirror, version schema.GroupVersion, name, namespace string) {
		resource := version.WithResource(name)
		w.all = append(w.all, &optionalMirror{mirror: m, resource: resource, client: c.Clients.Dynamic.Resource(resource).Namespace(namespace)})
	}
	add(w.nodes, corev1.SchemeGroupVersion, "nodes", "")
	add(w.quotas, corev1.SchemeGroupVersion, "resourcequotas", scope)
	add(w.claims, corev1.SchemeGroupVersion, "persistentvolumeclaims", scope)
	add(w.volumes, corev1.SchemeGroupVersion, "persistentvolumes", "")
	add(w.classes, storagev1.SchemeGroupVersion, "storageclasses", "")
	add(w.refusals, corev1.SchemeGroupVersion, "events", scope)
	return w
}

// Start starts the watches that are not running and may be tried, until ctx ends. It returns once they are filled.
func (w *RoomWatch) Start(ctx context.Context) error {
	var starting errgroup.Group
	for _, m := range w.all {
		if m.due() {
			starting.Go(func() error { return w.cache.tryStart(ctx, m) })
		}
	}
	return starting.Wait()
}

// Close stops its following of the apps.
func (w *RoomWatch) Close() { w.tenants.Close() }

// Live reports whether every watch that has started is connected, and the cache's too.
func (w *RoomWatch) Live() bool {
	return w.cache.Live() && !slices.ContainsFunc(w.all, func(m *optionalMirror) bool { return m.started && !m.Live() })
}

// Changed is raised when a pod changes, or cannot be made.
func (w *RoomWatch) Changed() kube.Signal { return w.cache.roomChanged }

// HasRefusedPods reports whether the scheduler has found no node for some pod.
func (w *RoomWatch) HasRefusedPods() bool { return len(w.cache.pods.Lookup(refusedKey)) > 0 }

// Concerned is room.Concerned for a workload.
func (w *RoomWatch) Concerned(a *app.App) bool {
	return room.Concerned(a, w.cache.Pods(a.Workload), len(w.quotas.Lookup(namespaceKey(a.Workload.Namespace))) > 0)
}

// Cluster observes the install's apps that have room, and the workloads that are concerned.
func (w *RoomWatch) Cluster(concerned []*app.App, warm map[types.UID]room.Warmth, now time.Time) room.Cluster {
	c := w.cache
	cluster := room.Cluster{
		Nodes: w.nodes.All(), Quotas: w.quotas.All(), Pods: c.pods.All(), OneNamespace: c.first.Scope() != metav1.NamespaceAll,
		NamespaceLabels: func(namespace string) labels.Labels { return c.namespaceLabels(namespace) },
		Volumes: room.Volumes{
			Claim: w.claims.Get, Unclaimed: w.volumes.Lookup,
			Volume: func(name string) *room.Volume { return w.volumes.Get("", name) },
			Class:  func(name string) *room.Class { return w.classes.Get("", name) },
		},
	}
	// A workload's pods are taken from the one list, so that none is both missing from it and counted in a quota.
	pods := model.IndexPods(cluster.Pods)
	running := w.tenants.Apps(now)
	replicas, done := c.replicas(), map[types.UID]bool{}
	for _, first := range slices.Concat(running, concerned) {
		if done[first.Workload.UID] {
			continue
		}
		group := c.GroupOf(first)
		if len(group.Apps) == 0 {
			group.Apps = []*app.App{first}
		}
		observed := room.Group{HasJob: len(group.Jobs) > 0}
		for _, a := range group.Apps {
			done[a.Workload.UID] = true
			observed.Members = append(observed.Members, w.member(a, pods.Of(a.Workload), warm[a.Workload.UID], replicas, now))
		}
		cluster.Groups = append(cluster.Groups, observed)
	}
	return cluster
}

func (w *RoomWatch) member(a *app.App, pods []*model.Pod, warm room.Warmth, replicas []replica, now time.Time) room.Member {
	m := room.Member{App: a, Pods: pods, Warm: warm}
	if a.Record != nil && w.cache.Manages(a, now) {
		seen := lifecycle.Observation{Record: a.Record}
		for _, r := range replicas {
			seen.Replicas = append(seen.Replicas, r.about(a.Workload.UID))
		}
		m.UnusedSince = seen.IdleSince(now)
	} else {
		m.App = &app.App{Workload: a.Workload, PartOf: a.PartOf}
	}
	if refusals := w.refusals.Lookup(ownerKey(a.Workload.Namespace, a.Workload.Name)); len(refusals) > 0 {
		m.Refused = slices.MaxFunc(refusals, func(a, b *quotaRefusal) int { return a.at.Compare(b.at) }).asked
	}
	return m
}
