package observe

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

	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/room"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/scaling"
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

func (c *Cluster) indexPods() {
	podChanged := onChange(c, func(pod *model.Pod) {
		for _, w := range c.runners(pod) {
			c.notifyWorkload(w)
		}
		if workload := pod.StandsFor(); workload != "" {
			c.notifyOwner(workload)
		}
		c.notifySelecting(pod.Namespace, maps.Collect(pod.Labels.All()))
		c.notifyOperated(scaling.OperatorName(pod))
	})
	c.Objects.Pods = index.New(index.Options[*model.Pod]{
		Keys: func(pod *model.Pod) []string {
			keys := append(labelKeys(pod.Namespace, maps.Collect(pod.Labels.All())), namespaceKey(pod.Namespace))
			if pod.Workload != "" {
				keys = append(keys, ownerKey(pod.Namespace, pod.Workload))
			}
			if workload := pod.StandsFor(); workload != "" {
				keys = append(keys, standsForKey(workload), placeholdersOnKey(pod.Node))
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
			for i := 0; i < len(pod.IPs) && !pod.HostNetwork; i++ {
				if !pod.Ended {
					keys = append(keys, addressKey(pod.IPs[i]))
				} else if strings.HasPrefix(pod.Workload, "job/") {
					keys = append(keys, endedAtKey(pod.IPs[i]))
				}
			}
			return keys
		},
		OnChange: func(before, after *model.Pod) {
			c.Changes.Room.ring()
			podChanged(before, after)
			if (before == nil || after == nil) && cmp.Or(before, after).Program != nil {
				c.Changes.Everything.ring()
			}
		},
	})
}

func (c *Cluster) indexRoutes() {
	serviceChanged := onChange(c, func(service *corev1.Service) {
		c.notifyService(service)
		c.notifyNamed(service)
		c.notifyModels(service)
		if service.Name == LinkService && service.Namespace == c.first.Namespace {
			c.Changes.Everything.ring()
		}
	})
	c.Objects.Services = index.NewPacked(index.Options[*corev1.Service]{
		Keys: func(service *corev1.Service) []string {
			keys := append(labelKeys(service.Namespace, leadsBy(service)), markKeys(routing.ServiceOwner(service))...)
			keys = append(keys, modelServiceKeys(service)...)
			if routing.SelectsDLXUnmarked(service) {
				keys = append(keys, unmarkedKey(service.Namespace))
			}
			if c.leadsToOwnDLX(service) {
				keys = append(keys, toDLXKey)
			}
			return keys
		},
		Rarest: serviceChoices(scaling.AllRoleLabels()),
		OnChange: func(before, after *corev1.Service) {
			if before == nil || after == nil || takesCallers(before) != takesCallers(after) ||
				!maps.Equal(leadsBy(before), leadsBy(after)) {
				c.loops.outdate()
			}
			serviceChanged(before, after)
		},
	})
	c.Objects.Slices = index.NewPacked(index.Options[*discoveryv1.EndpointSlice]{
		Keys: func(slice *discoveryv1.EndpointSlice) []string {
			keys := append(markKeys(routing.Owner(slice)), everySliceKey,
				ownerKey(slice.Namespace, slice.Labels[discoveryv1.LabelServiceName]))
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
			c.notify(routing.Owner(slice))
			if service := c.Objects.Services.Get(slice.Namespace, slice.Labels[discoveryv1.LabelServiceName]); service != nil {
				c.notifyService(service)
			}
		}),
	})
	c.Objects.Ingresses = index.New(index.Options[*networkingv1.Ingress]{
		Keys: func(ingress *networkingv1.Ingress) []string {
			keys := markKeys(routing.Owner(ingress))
			for _, name := range routing.Backends(ingress) {
				keys = append(keys, ownerKey(ingress.Namespace, name))
			}
			return keys
		},
		OnChange: onChange(c, func(ingress *networkingv1.Ingress) {
			c.notify(routing.Owner(ingress))
			for _, name := range routing.Backends(ingress) {
				if service := c.Objects.Services.Get(ingress.Namespace, name); service != nil {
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

func (c *Cluster) lookup(key string) []*model.Workload {
	var all []*model.Workload
	for _, m := range c.Kinds() {
		all = append(all, m.Lookup(key)...)
	}
	return all
}

// listsKey finds the slices that send new connections to a pod.
func listsKey(pod types.UID) string { return "lists " + string(pod) }

// SlicesListing counts those of Torpor's slices that send new connections to a pod.
func (c *Cluster) SlicesListing(pod types.UID) int { return c.Objects.Slices.Count(listsKey(pod)) }

func uids[T metav1.Object](objects []T) []types.UID {
	all := make([]types.UID, len(objects))
	for i, object := range objects {
		all[i] = object.GetUID()
	}
	return all
}
