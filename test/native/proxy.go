//go:build linux

package native

import (
	"context"
	"errors"
	"log"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/index"
)

// LagKey is the annotation of a Service, such as "2s", by which each change of its routing comes late.
const LagKey = "test/routing-lag"

// A forwarding is where the connections to one cluster IP go: for each TCP port that has any, its endpoints.
type forwarding map[uint16][]netip.AddrPort

// forward chooses endpoints as kube-proxy does: the ready ones, or else those that terminate and still serve.
func forward(service *corev1.Service, clusterIP netip.Addr, all []*discoveryv1.EndpointSlice) forwarding {
	chosen := forwarding{}
	for _, port := range service.Spec.Ports {
		ready := endpoints(all, port, clusterIP, func(c discoveryv1.EndpointConditions) bool { return ptr.Deref(c.Ready, true) })
		if len(ready) == 0 {
			ready = endpoints(all, port, clusterIP, func(c discoveryv1.EndpointConditions) bool {
				return ptr.Deref(c.Serving, true) && ptr.Deref(c.Terminating, false)
			})
		}
		if len(ready) > 0 && port.Protocol == corev1.ProtocolTCP {
			chosen[uint16(port.Port)] = ready //nolint:gosec // The API server has checked it.
		}
	}
	return chosen
}

func endpoints(all []*discoveryv1.EndpointSlice, port corev1.ServicePort, family netip.Addr, fits func(discoveryv1.EndpointConditions) bool) (found []netip.AddrPort) {
	for _, slice := range all {
		i := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return ptr.Deref(p.Name, "") == port.Name && p.Port != nil })
		for _, endpoint := range slice.Endpoints {
			if ip, err := netip.ParseAddr(endpoint.Addresses[0]); i >= 0 && err == nil && ip.Is4() == family.Is4() && fits(endpoint.Conditions) {
				found = append(found, netip.AddrPortFrom(ip, uint16(*slice.Ports[i].Port))) //nolint:gosec // The API server has checked it.
			}
		}
	}
	slices.SortFunc(found, netip.AddrPort.Compare)
	return slices.Compact(found)
}

// A proxy plays kube-proxy for the whole cluster.
type proxy struct {
	services *kube.Mirror[*corev1.Service]
	slices   *kube.Mirror[*discoveryv1.EndpointSlice]

	mu    sync.Mutex
	rules *rules
	// decided has what each Service was last seen to need. Its rules may still be on their way.
	decided map[cache.ObjectName]*decision
}

type decision struct {
	forwardings map[netip.Addr]forwarding
	// applied is closed once the rules are in force.
	applied chan struct{}
}

func startProxy(ctx context.Context, clients *kube.Clients) (err error) {
	p, queue := &proxy{decided: map[cache.ObjectName]*decision{}}, workqueue.NewTyped[cache.ObjectName]()
	if p.rules, err = newRules(); err != nil {
		return err
	}
	serviceOf := func(slice *discoveryv1.EndpointSlice) cache.ObjectName {
		return cache.NewObjectName(slice.Namespace, slice.Labels[discoveryv1.LabelServiceName])
	}
	p.services = kube.NewMirror(clients.Typed.Core.Services(metav1.NamespaceAll), kube.Source[*corev1.Service, *corev1.Service]{
		What: "Services", Keep: whole[*corev1.Service], OnChange: enqueue(queue, func(s *corev1.Service) cache.ObjectName { return cache.MetaObjectToName(s) }),
	})
	p.slices = kube.NewMirror(clients.Typed.Slices.EndpointSlices(metav1.NamespaceAll), kube.Source[*discoveryv1.EndpointSlice, *discoveryv1.EndpointSlice]{
		What: "EndpointSlices", Keep: whole[*discoveryv1.EndpointSlice], OnChange: enqueue(queue, serviceOf),
		Into: index.New(index.Options[*discoveryv1.EndpointSlice]{
			Keys: func(slice *discoveryv1.EndpointSlice) []string { return []string{serviceOf(slice).String()} },
		}),
	})
	context.AfterFunc(ctx, queue.ShutDown)
	go func() {
		for name, closed := queue.Get(); !closed; name, closed = queue.Get() {
			p.follow(name)
			queue.Done(name)
		}
	}()
	return errors.Join(p.services.Start(ctx, new(sync.WaitGroup)), p.slices.Start(ctx, new(sync.WaitGroup)))
}

func enqueue[T index.Object](queue *workqueue.Typed[cache.ObjectName], service func(T) cache.ObjectName) func(before, after T) {
	return func(before, after T) {
		var none T
		for _, side := range []T{before, after} {
			if side != none {
				queue.Add(service(side))
			}
		}
	}
}

// follow decides a Service's rules now, and applies them after its lag and after those decided before.
func (p *proxy) follow(name cache.ObjectName) {
	next, last := &decision{map[netip.Addr]forwarding{}, make(chan struct{})}, p.decided[name]
	var lag time.Duration
	if service := p.services.Get(name.Namespace, name.Name); service != nil {
		lag, _ = time.ParseDuration(service.Annotations[LagKey]) // None means no lag.
		for _, text := range service.Spec.ClusterIPs {
			if ip, err := netip.ParseAddr(text); err == nil {
				next.forwardings[ip] = forward(service, ip, p.slices.Lookup(name.String()))
			}
		}
	}
	if last != nil && reflect.DeepEqual(last.forwardings, next.forwardings) {
		return
	}
	p.decided[name] = next
	time.AfterFunc(lag, func() {
		defer close(next.applied)
		var before map[netip.Addr]forwarding
		if last != nil {
			<-last.applied
			before = last.forwardings
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if err := p.rules.replace(before, next.forwardings); err != nil {
			log.Printf("native: cannot route service %s: %v", name, err)
		}
	})
}
