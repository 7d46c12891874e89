package cache

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/ownership"
	"github.com/torpor/torpor/internal/room"
	"github.com/torpor/torpor/internal/routing"
	"github.com/torpor/torpor/internal/scaling"
)

// Every question about one app is answered from an index, so its cost does not grow with the cluster.

func uidKey(uid types.UID) string             { return "uid " + string(uid) }
func namespaceKey(namespace string) string    { return "in " + namespace }
func ownerKey(namespace, owner string) string { return "of " + namespace + " " + owner }
func operatorKey(name string) string          { return "operator " + name }
func addressKey(ip string) string             { return "at " + ip }
func labelKey(namespace, key, value string) string {
	return "label " + namespace + " " + key + "=" + value
}

func labelKeys(namespace string, set map[string]string) []string {
	keys := make([]string, 0, len(set))
	for key, value := range set {
		keys = append(keys, labelKey(namespace, key, value))
	}
	return keys
}

// programKey finds every pod that has a Program.
const programKey = "program"

// refusedKey finds every pod for which the scheduler has found no node.
const refusedKey = "refused"

// markedKey finds every object that carries a redirect.
const markedKey = "marked"

// everySliceKey finds all of Torpor's slices, and toDLXKey the Services that select the install's DLX.
const everySliceKey, toDLXKey = "slice", "to the DLX"

func markKeys(owner types.UID) []string {
	if owner == "" {
		return nil
	}
	return []string{markedKey, uidKey(owner)}
}

// trim keeps of managedFields only whether Torpor is among them.
func trim[T metav1.Object](raw T) T {
	owned := ownership.Owns(raw.GetManagedFields())
	raw.SetManagedFields(nil)
	if owned {
		raw.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: ownership.FieldManager}})
	}
	return raw
}

func (c *Cache) mirrorApps() {
	scope, typed := c.first.Scope(), c.Clients.Typed
	podChanged := onChange(c, func(pod *model.Pod) {
		for _, w := range c.runners(pod) {
			c.notifyWorkload(w)
		}
		c.notifySelecting(pod.Namespace, maps.Collect(pod.Labels.All()))
		c.notifyOperated(scaling.OperatorName(pod))
	})
	c.pods = kube.NewMirror(typed.Core.Pods(scope), kube.Source[*corev1.Pod, *model.Pod]{
		What: "pods", Keep: model.ReadPod,
		Index: func(pod *model.Pod) []string {
			keys := append(labelKeys(pod.Namespace, maps.Collect(pod.Labels.All())), namespaceKey(pod.Namespace))
			if pod.Workload != "" {
				keys = append(keys, ownerKey(pod.Namespace, pod.Workload))
			}
			if pod.Program != nil {
				keys = append(keys, programKey)
			}
			if room.Refused(pod) {
				keys = append(keys, refusedKey)
			}
			if name := scaling.OperatorName(pod); name != "" {
				keys = append(keys, operatorKey(name))
			}
			// An ended pod's address is given to another.
			for i := 0; i < len(pod.IPs) && !pod.HostNetwork && !pod.Ended; i++ {
				keys = append(keys, addressKey(pod.IPs[i]))
			}
			return keys
		},
		OnChange: func(before, after *model.Pod) {
			c.roomChanged.Raise()
			if podChanged(before, after); (before == nil || after == nil) && cmp.Or(before, after).Program != nil {
				c.notify(Everything)
			}
		},
	})
	c.services = kube.NewPackedMirror(typed.Core.Services(scope), kube.Source[*corev1.Service, *corev1.Service]{
		What: "services", Keep: trim[*corev1.Service],
		Index: func(service *corev1.Service) []string {
			keys := append(labelKeys(service.Namespace, leadsBy(service)), markKeys(routing.ServiceOwner(service))...)
			if routing.SelectsDLXUnmarked(service) {
				keys = append(keys, unmarkedKey(service.Namespace))
			}
			if c.leadsToOwnDLX(service) {
				keys = append(keys, toDLXKey)
			}
			return keys
		},
		Rarest: serviceChoices(scaling.AllRoleLabels()),
		OnChange: onChange(c, func(service *corev1.Service) {
			c.notifyService(service)
			c.notifyNamed(service)
		}),
	})
	c.slices = kube.NewPackedMirror(typed.Slices.EndpointSlices(scope), kube.Source[*discoveryv1.EndpointSlice, *discoveryv1.EndpointSlice]{
		What: "endpointslices", Labels: routing.SliceSelector, Keep: trim[*discoveryv1.EndpointSlice],
		Index: func(slice *discoveryv1.EndpointSlice) []string {
			keys := append(markKeys(routing.Owner(slice)), everySliceKey, ownerKey(slice.Namespace, slice.Labels[discoveryv1.LabelServiceName]))
			for _, endpoint := range routing.Chosen(slice) {
				if endpoint.TargetRef != nil {
					keys = append(keys, listsKey(endpoint.TargetRef.UID))
				} else {
					keys = append(keys, addressKey(endpoint.Addresses[0]))
				}
			}
			return keys
		},
		OnChange: onChange(c, func(slice *discoveryv1.EndpointSlice) {
			c.notifyOwner(routing.Owner(slice))
			if service := c.services.Get(slice.Namespace, slice.Labels[discoveryv1.LabelServiceName]); service != nil {
				c.notifyService(service)
			}
		}),
	})
	c.ingresses = kube.NewMirror(typed.Networking.Ingresses(scope), kube.Source[*networkingv1.Ingress, *networkingv1.Ingress]{
		What: "ingresses", Keep: trim[*networkingv1.Ingress],
		Index: func(ingress *networkingv1.Ingress) []string {
			keys := markKeys(routing.Owner(ingress))
			for _, name := range routing.Backends(ingress) {
				keys = append(keys, ownerKey(ingress.Namespace, name))
			}
			return keys
		},
		OnChange: onChange(c, func(ingress *networkingv1.Ingress) {
			c.notifyOwner(routing.Owner(ingress))
			for _, name := range routing.Backends(ingress) {
				if service := c.services.Get(ingress.Namespace, name); service != nil {
					c.notifyService(service)
				}
			}
		}),
	})
}

func sorted[T metav1.Object](objects []T) []T {
	slices.SortFunc(objects, func(a, b T) int { return strings.Compare(a.GetName(), b.GetName()) })
	return objects
}

func (c *Cache) lookup(key string) []*model.Workload {
	var all []*model.Workload
	for _, m := range c.workloads() {
		all = append(all, m.Lookup(key)...)
	}
	return all
}
