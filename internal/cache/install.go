package cache

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/install"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/routing"
	"github.com/torpor/torpor/internal/stored"
)

type report struct {
	metav1.ObjectMeta
	stored.Report
	// heard and the report's times are by this process's clock. behind is how far the replica's lags that.
	heard  time.Time
	behind time.Duration
}

func (c *Cache) mirrorInstall() {
	home, typed := c.first.Namespace, c.Clients.Typed
	c.own.Store(c.first)
	c.leases.last = map[string]lastLease{}
	c.installs = c.mirrorInstalls(metav1.NamespaceAll)
	c.dlxPods = kube.NewMirror(typed.Core.Pods(home), kube.Source[*corev1.Pod, *model.Pod]{
		What: "the DLX's pods", Labels: labels.FormatLabels(routing.DLXLabels()), Keep: model.ReadPod,
		OnChange: func(before, after *model.Pod) {
			if before == nil || after == nil || !sameButForVersion(*before, *after) {
				c.notify(Everything)
			}
		},
	})
	c.dlxSlices = kube.NewMirror(typed.Slices.EndpointSlices(home), kube.Source[*discoveryv1.EndpointSlice, *discoveryv1.EndpointSlice]{
		What: "the DLX's endpoints", Labels: discoveryv1.LabelServiceName + "=torpor-dlx", Keep: trim[*discoveryv1.EndpointSlice],
		OnChange: func(before, after *discoveryv1.EndpointSlice) {
			if !maps.Equal(zonesIn(before), zonesIn(after)) {
				c.notify(Everything)
			}
		},
	})
	c.reports = kube.NewMirror(typed.Coordination.Leases(home), kube.Source[*coordinationv1.Lease, *report]{
		What: "the DLX's reports", Labels: install.ReportSelector,
		Keep: func(raw *coordinationv1.Lease) *report {
			r := &report{ObjectMeta: identity(raw), heard: time.Now()}
			r.Report, r.behind = install.ReadReport(raw, r.heard)
			return r
		},
		OnChange: func(before, after *report) {
			if before == nil || after == nil || before.Pod != after.Pod {
				c.notify(Everything)
				return
			}
			c.notifyListening(before.Report, after.Report)
			for uid, use := range after.Apps {
				if use.Agreed != before.Apps[uid].Agreed {
					for _, w := range c.lookup(uidKey(uid)) {
						c.notifyWorkload(w)
					}
				}
			}
		},
	})
}

func sameButForVersion(a, b model.Pod) bool {
	a.ResourceVersion = b.ResourceVersion
	return reflect.DeepEqual(a, b)
}

// notifyListening tells the owners of the ports that a replica has bound or closed.
func (c *Cache) notifyListening(before, after stored.Report) {
	if slices.Equal(before.Ports, after.Ports) && slices.Equal(before.PortBits, after.PortBits) {
		return
	}
	if shared := c.Install().SharedPort; before.Listens(shared) != after.Listens(shared) {
		c.notify(Everything)
	}
	c.notify(PortTable)
	for port, claim := range c.Ports().Claims {
		if before.Listens(port) != after.Listens(port) {
			c.notifyPortOwner(claim)
		}
	}
}

func (c *Cache) mirrorInstalls(scope string) *kube.Mirror[*install.Install] {
	return kube.NewMirror(c.Clients.Typed.Coordination.Leases(scope), kube.Source[*coordinationv1.Lease, *install.Install]{
		What: "Torpor's Leases", Labels: install.Selector, Keep: install.Read,
		OnChange: func(before, after *install.Install) {
			c.leases.note(before, after, time.Now())
			if after != nil && after.Namespace == c.first.Namespace && after.Name == install.LeaseName && after.Serves == c.first.Serves {
				if last := c.own.Swap(after); !reflect.DeepEqual(last.Entries(), after.Entries()) {
					c.kindsChanged.Raise()
				}
			}
			if before == nil || after == nil || !reflect.DeepEqual(before.Spec, after.Spec) || before.Restoring != after.Restoring {
				c.notify(Everything)
			}
		},
	})
}

// Install returns this process's install as it is now, or as it last was if its Lease is missing.
func (c *Cache) Install() *install.Install { return c.own.Load() }

// Serves reports whether it falls to this install to enrol the new apps of a namespace.
func (c *Cache) Serves(namespace string, now time.Time) bool {
	best := install.Serving(c.installs.All(), namespace, now)
	return best != nil && best.Namespace == c.first.Namespace
}

// Standing describes all about the cluster's installs that decides whose an app is. Time alone can change it.
func (c *Cache) Standing(now time.Time) string {
	var lines []string
	for _, in := range c.installs.All() {
		lines = append(lines, fmt.Sprint(in.Namespace, in.Absent(now), in.Abandoned(now)))
	}
	slices.Sort(lines)
	return fmt.Sprint(lines, c.leases.remembered(now))
}

// Manages reports whether the app is this install's. The record says whose it is, for as long as that install exists.
func (c *Cache) Manages(a *app.App, now time.Time) bool {
	if a.Record == nil {
		return c.Serves(a.Workload.Namespace, now)
	}
	return c.manages(a.Record.Install, a.Workload.Namespace, now)
}

// manages reports whether it falls to this install to look after what the install in home has written.
func (c *Cache) manages(home, namespace string, now time.Time) bool {
	if home == c.first.Namespace {
		return true
	}
	if other := c.leases.of(home, now); other != nil && other.Covers(namespace) && !other.Abandoned(now) {
		return false
	}
	return c.Serves(namespace, now)
}

// DLXPod returns the DLX pod of that name, or nil.
func (c *Cache) DLXPod(name string) *model.Pod { return c.dlxPods.Get(c.first.Namespace, name) }

// HasSuccessor reports whether another DLX pod runs or is starting, and so can take a pod's callers.
func (c *Cache) HasSuccessor(of types.UID) bool {
	return slices.ContainsFunc(c.dlxPods.All(), func(pod *model.Pod) bool { return pod.UID != of && pod.Live() && pod.Node != "" })
}

// A replica is a DLX pod with its report, which is nil if it has none.
type replica struct {
	pod    *model.Pod
	report *report
}

func (c *Cache) replicas() []replica {
	var all []replica
	for _, pod := range model.SortPods(c.dlxPods.All()) {
		if !pod.Ended {
			r := replica{pod, c.reports.Get(pod.Namespace, install.ReportName(pod.Name))}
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
		Name: r.pod.Name, Ready: r.pod.Serving(), Draining: r.pod.Ready && !r.pod.Live(), Foreign: r.foreign(), Heard: r.pod.CreationTimestamp.Time,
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
func (c *Cache) zones() map[types.UID]string {
	zones := map[types.UID]string{}
	for _, slice := range c.dlxSlices.All() {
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
