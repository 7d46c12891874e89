package observe

import (
	"maps"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
)

// DLXPod returns the DLX pod of that name, or nil.
func (c *Cluster) DLXPod(name string) *model.Pod {
	return c.Objects.DLXPods.Get(c.first.Namespace, name)
}

// HasSuccessor reports whether another DLX pod runs or is starting, and so can take a pod's callers.
func (c *Cluster) HasSuccessor(of types.UID) bool {
	return slices.ContainsFunc(c.Objects.DLXPods.All(), func(pod *model.Pod) bool { return pod.UID != of && pod.Live() && pod.Node != "" })
}

// A replica is a DLX pod with its report, which is nil if it has none.
type replica struct {
	pod    *model.Pod
	report *Report
}

func (c *Cluster) replicas() []replica {
	var all []replica
	for _, pod := range model.SortPods(c.Objects.DLXPods.All()) {
		if !pod.Ended {
			r := replica{pod, c.Objects.Reports.Get(pod.Namespace, install.ReportName(pod.Name))}
			if r.report != nil && r.report.Pod != pod.UID {
				r.report = nil
			}
			all = append(all, r)
		}
	}
	return all
}

func (r replica) foreign() bool {
	return r.report == nil && r.pod.Labels.Get("app.kubernetes.io/name") != "torpor"
}

func (r replica) about(uid types.UID) lifecycle.Replica {
	seen := lifecycle.Replica{
		Name: r.pod.Name, Ready: r.pod.Serving(), Draining: r.pod.Ready && !r.pod.Live(), Foreign: r.foreign(),
		Heard: r.pod.CreationTimestamp.Time,
	}
	if r.report != nil {
		use := r.report.Use(uid)
		seen.Heard, seen.Started, seen.Open, seen.LastUse, seen.Agreed = r.report.heard, r.report.Started, use.Open, use.LastUse, use.Agreed
		seen.Behind, seen.IgnoredBytes = r.report.behind, use.IgnoredBytes
	}
	return seen
}

// listed returns the pods that a slice should list: the ready ones, and those that drain. Cilium resets the connections
// to an endpoint that leaves its slice.
func listed(replicas []replica) (pods []*model.Pod) {
	for _, r := range replicas {
		if r.pod.Ready || !r.pod.Live() {
			pods = append(pods, r.pod)
		}
	}
	return pods
}

// zones returns the zone of each DLX pod that is in one. They are taken from the slices of the chart's own Service,
// since the DLX may not read nodes.
func (c *Cluster) zones() map[types.UID]string {
	zones := map[types.UID]string{}
	for _, slice := range c.Objects.DLXSlices.All() {
		maps.Copy(zones, zonesIn(slice))
	}
	return zones
}

// zonesIn takes nil for a slice without endpoints.
func zonesIn(slice *discoveryv1.EndpointSlice) map[types.UID]string {
	zones := map[types.UID]string{}
	for i := 0; slice != nil && i < len(slice.Endpoints); i++ {
		if endpoint := slice.Endpoints[i]; endpoint.TargetRef != nil && endpoint.Zone != nil {
			zones[endpoint.TargetRef.UID] = *endpoint.Zone
		}
	}
	return zones
}
