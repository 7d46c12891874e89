package observe

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/room"
)

// Room adds to a Cluster what only the making of room needs. It is for one goroutine. A table may stay empty.
type Room struct {
	Nodes    *index.Table[*room.Node]
	Quotas   *index.Table[*room.Quota]
	Claims   *index.Table[*room.Claim]
	Volumes  *index.Table[*room.Volume]
	Classes  *index.Table[*room.Class]
	Refusals *index.Table[*QuotaRefusal]
	// These are of Dynamic Resource Allocation.
	DeviceSlices    *index.Table[*resourcev1.ResourceSlice]
	DeviceClasses   *index.Table[*resourcev1.DeviceClass]
	DeviceClaims    *index.Table[*resourcev1.ResourceClaim]
	DeviceTemplates *index.Table[*resourcev1.ResourceClaimTemplate]
	// Close stops its following of the apps.
	Close   func()
	cluster *Cluster
	tenants *Subset
}

// A QuotaRefusal is a controller's Event about a pod that it could not make.
type QuotaRefusal struct {
	metav1.ObjectMeta
	// owner is the name of the workload, if that can be told from its ReplicaSet's.
	owner string
	at    time.Time
	// asked is nil if the cause was no quota.
	asked model.Amounts
}

// ReadQuotaRefusal reads an Event with the reason FailedCreate.
func ReadQuotaRefusal(event *corev1.Event) *QuotaRefusal {
	r := &QuotaRefusal{model.Identity(event), event.InvolvedObject.Name, event.LastTimestamp.Time, room.ReadRefusal(event.Message)}
	if hash := strings.LastIndexByte(r.owner, '-'); event.InvolvedObject.Kind == "ReplicaSet" && hash > 0 {
		r.owner = r.owner[:hash]
	}
	return r
}

// NewRoom returns empty tables, and must be closed.
func (c *Cluster) NewRoom() *Room {
	tenants := c.NewSubset(room.HasRoom)
	return &Room{
		cluster: c, tenants: tenants, Close: tenants.Close,
		Nodes:   index.New(index.Options[*room.Node]{}),
		Claims:  index.New(index.Options[*room.Claim]{}),
		Classes: index.New(index.Options[*room.Class]{}),

		DeviceSlices:    index.New(index.Options[*resourcev1.ResourceSlice]{}),
		DeviceClasses:   index.New(index.Options[*resourcev1.DeviceClass]{}),
		DeviceTemplates: index.New(index.Options[*resourcev1.ResourceClaimTemplate]{}),
		DeviceClaims: index.New(index.Options[*resourcev1.ResourceClaim]{
			OnChange: func(_, _ *resourcev1.ResourceClaim) { c.Changes.Room.ring() },
		}),
		Quotas: index.New(index.Options[*room.Quota]{
			Keys: func(q *room.Quota) []string { return []string{namespaceKey(q.Namespace)} },
			OnChange: func(before, after *room.Quota) {
				if before == nil {
					c.notifyNamespace(after.Namespace)
				}
			},
		}),
		Volumes: index.New(index.Options[*room.Volume]{Keys: func(v *room.Volume) []string {
			if v.Unclaimed {
				return []string{v.Class}
			}
			return nil
		}}),
		Refusals: index.New(index.Options[*QuotaRefusal]{
			Keys:     func(r *QuotaRefusal) []string { return []string{ownerKey(r.Namespace, r.owner)} },
			OnChange: func(_, _ *QuotaRefusal) { c.Changes.Room.ring() },
		}),
	}
}

// HasRefusedPods reports whether the scheduler has found no node for some pod.
func (w *Room) HasRefusedPods() bool { return len(w.cluster.Objects.Pods.Lookup(refusedKey)) > 0 }

// HasPausedApps reports whether the install has any.
func (w *Room) HasPausedApps(now time.Time) bool {
	return slices.ContainsFunc(w.tenants.Apps(now), func(a *app.App) bool { return a.Record.IsPaused() })
}

// Concerned is room.Concerned for a workload.
func (w *Room) Concerned(a *app.App) bool {
	return room.Concerned(a, w.cluster.Pods(a.Workload), len(w.Quotas.Lookup(namespaceKey(a.Workload.Namespace))) > 0)
}

// Cluster observes the install's apps that have room, and the workloads that are concerned.
func (w *Room) Cluster(concerned []*app.App, warm map[types.UID]room.Warmth, now time.Time) room.Cluster {
	c := w.cluster
	cluster := room.Cluster{
		Nodes: w.Nodes.All(), Quotas: w.Quotas.All(), Pods: c.Objects.Pods.All(), OneNamespace: c.first.Scope() != metav1.NamespaceAll,
		NamespaceLabels: func(namespace string) labels.Labels { return c.namespaceLabels(namespace) },
		Devices: room.Devices{
			Slices: w.DeviceSlices.All(), Classes: w.DeviceClasses.All(), Claims: w.DeviceClaims.All(), Templates: w.DeviceTemplates.All(),
		},
		Volumes: room.Volumes{
			Claim: w.Claims.Get, Unclaimed: w.Volumes.Lookup,
			Volume: func(name string) *room.Volume { return w.Volumes.Get("", name) },
			Class:  func(name string) *room.Class { return w.Classes.Get("", name) },
		},
	}
	var groups []app.Group
	var workloads []*model.Workload
	done := map[types.UID]bool{}
	for _, first := range slices.Concat(w.tenants.Apps(now), concerned) {
		if done[first.Workload.UID] {
			continue
		}
		group := c.GroupOf(first)
		if len(group.Apps) == 0 {
			group.Apps = []*app.App{first}
		}
		for _, a := range group.Apps {
			done[a.Workload.UID], workloads = true, append(workloads, a.Workload)
		}
		groups = append(groups, group)
	}
	// A workload's pods are taken from the one list, so that none is both missing from it and counted in a quota.
	pods, replicas := model.IndexPods(cluster.Pods, workloads), c.replicas()
	for _, group := range groups {
		observed := room.Group{HasJob: len(group.Jobs) > 0}
		for _, a := range group.Apps {
			observed.Members = append(observed.Members, w.member(a, pods.Of(a.Workload), warm[a.Workload.UID], replicas, now))
		}
		cluster.Groups = append(cluster.Groups, observed)
	}
	return cluster
}

func (w *Room) member(a *app.App, pods []*model.Pod, warm room.Warmth, replicas []replica, now time.Time) room.Member {
	m := room.Member{App: a, Pods: pods, Warm: warm}
	if a.Record != nil && w.cluster.Manages(a, now) {
		seen := lifecycle.Observation{Record: a.Record}
		for _, r := range replicas {
			seen.Replicas = append(seen.Replicas, r.about(a.Workload.UID))
		}
		m.UnusedSince = seen.IdleSince(now)
	} else {
		m.App = &app.App{Workload: a.Workload, PartOf: a.PartOf}
	}
	if refusals := w.Refusals.Lookup(ownerKey(a.Workload.Namespace, a.Workload.Name)); len(refusals) > 0 {
		m.Refused = slices.MaxFunc(refusals, func(a, b *QuotaRefusal) int { return a.at.Compare(b.at) }).asked
	}
	return m
}
