//go:build linux

package native

import (
	"context"
	"errors"
	"log"
	"net/netip"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/index"
)

// This file enforces NetworkPolicies on TCP between pods, over IPv4. It shares no code with Torpor's reading of them.

type enforcer struct {
	pods       *kube.Mirror[*corev1.Pod]
	namespaces *kube.Mirror[*corev1.Namespace]
	policies   *kube.Mirror[*networkingv1.NetworkPolicy]
}

func enforcePolicies(ctx context.Context, clients *kube.Clients) error {
	wall, err := newFirewall()
	if err != nil {
		return err
	}
	changed := make(chan struct{}, 1)
	note := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	e := enforcer{
		kube.NewMirror(clients.Typed.Core.Pods(metav1.NamespaceAll), noting[*corev1.Pod]("pods", note)),
		kube.NewMirror(clients.Typed.Core.Namespaces(), noting[*corev1.Namespace]("Namespaces", note)),
		kube.NewMirror(clients.Typed.Networking.NetworkPolicies(metav1.NamespaceAll), noting[*networkingv1.NetworkPolicy]("NetworkPolicies", note)),
	}
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-changed:
			}
			for _, side := range []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress} {
				if err := wall.replace(side, e.filters(side)); err != nil {
					log.Print("native: cannot enforce the NetworkPolicies: ", err)
				}
			}
		}
	}()
	return errors.Join(e.pods.Start(ctx, new(sync.WaitGroup)), e.namespaces.Start(ctx, new(sync.WaitGroup)), e.policies.Start(ctx, new(sync.WaitGroup)))
}

func noting[T interface {
	index.Object
	runtime.Object
}](what string, note func()) kube.Source[T, T] {
	return kube.Source[T, T]{What: what, Keep: whole[T], OnChange: func(_, _ T) { note() }}
}

func matches(selector *metav1.LabelSelector, have labels.Set) bool {
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err == nil && compiled.Matches(have)
}

// filters returns those of one direction: what each policy lets through, and a drop for each pod that one selects.
func (e enforcer) filters(side networkingv1.PolicyType) (all []filter) {
	pods := slices.DeleteFunc(e.pods.All(), func(pod *corev1.Pod) bool { return pod.Status.PodIP == "" })
	for _, policy := range e.policies.All() {
		for _, own := range pods {
			if own.Namespace != policy.Namespace || !slices.Contains(policy.Spec.PolicyTypes, side) || !matches(&policy.Spec.PodSelector, own.Labels) {
				continue
			}
			all = append(all, filter{pod: podIP(own), drop: true})
			for _, other := range pods {
				if side == networkingv1.PolicyTypeIngress {
					for _, rule := range policy.Spec.Ingress {
						all = append(all, e.openings(own, other, own, rule.From, rule.Ports)...)
					}
					continue
				}
				for _, rule := range policy.Spec.Egress {
					all = append(all, e.openings(own, other, other, rule.To, rule.Ports)...)
				}
			}
		}
	}
	return all
}

func podIP(pod *corev1.Pod) netip.Addr { return netip.MustParseAddr(pod.Status.PodIP) }

// openings returns what one rule of a pod's policy allows with another pod. server is the one of them that is dialled.
func (e enforcer) openings(own, other, server *corev1.Pod, peers []networkingv1.NetworkPolicyPeer, ports []networkingv1.NetworkPolicyPort) (all []filter) {
	open := filter{pod: podIP(own), first: 1, last: 65535}
	if len(peers) > 0 {
		if open.peer = podIP(other); !slices.ContainsFunc(peers, func(peer networkingv1.NetworkPolicyPeer) bool { return e.isPeer(peer, own.Namespace, other) }) {
			return nil
		}
	}
	if len(ports) == 0 {
		return []filter{open}
	}
	for _, port := range ports {
		one := open
		if port.Port != nil {
			one.first = portNumber(*port.Port, server)
			one.last = ptr.Deref(port.EndPort, one.first)
		}
		if *port.Protocol == corev1.ProtocolTCP && one.first != 0 {
			all = append(all, one)
		}
	}
	return all
}

func (e enforcer) isPeer(peer networkingv1.NetworkPolicyPeer, policyNamespace string, pod *corev1.Pod) bool {
	has := func(block string) bool { return netip.MustParsePrefix(block).Contains(podIP(pod)) }
	switch namespace := e.namespaces.Get("", pod.Namespace); {
	case peer.IPBlock != nil:
		return has(peer.IPBlock.CIDR) && !slices.ContainsFunc(peer.IPBlock.Except, has)
	case peer.NamespaceSelector == nil:
		return pod.Namespace == policyNamespace && matches(peer.PodSelector, pod.Labels)
	default:
		return namespace != nil && matches(peer.NamespaceSelector, namespace.Labels) && matches(peer.PodSelector, pod.Labels)
	}
}

func portNumber(port intstr.IntOrString, pod *corev1.Pod) int32 {
	for _, container := range pod.Spec.Containers {
		for _, declared := range container.Ports {
			if port.Type == intstr.String && declared.Name == port.StrVal {
				return declared.ContainerPort
			}
		}
	}
	return port.IntVal
}
