package dlx

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/dlx/internal/probe"
	"github.com/torpor/torpor/dlx/internal/relay"
	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/cache"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/routing"
	"github.com/torpor/torpor/internal/settings"
)

// served is one app as a replica serves it. The queue gives it to one worker at a time.
type served struct {
	cache   *cache.Cache
	options Options
	gate    *gate.Gate
	probes  *probe.Set
	// servicePorts keeps those of a Service that is gone, for the callers who came through them.
	servicePorts atomic.Pointer[map[gate.ServicePort]*servicePort]
	// needed is when it last had a record or a port. The lock of apps guards it.
	needed time.Time
	// headerRouted is when it last had header routing.
	headerRouted time.Time
}

// A servicePort is a Service port as its owner wrote it.
type servicePort struct {
	relay.Target
	service *corev1.Service
	port    corev1.ServicePort
}

func newServed(cache *cache.Cache, first *app.App, options Options, held *gate.Budget, notify func()) *served {
	s := &served{cache: cache, options: options, probes: probe.NewSet(notify)}
	s.gate = gate.New(&gate.View{Gone: true}, held, notify)
	s.servicePorts.Store(&map[gate.ServicePort]*servicePort{})
	s.show(first)
	return s
}

func (s *served) target(key gate.ServicePort) *relay.Target {
	if p := (*s.servicePorts.Load())[key]; p != nil {
		return &p.Target
	}
	return &relay.Target{Gate: s.gate, Port: key}
}

// show passes on to the gate how the app is now. current is nil if its workload is gone.
func (s *served) show(current *app.App) {
	if current == nil {
		s.probes.Follow(nil, false)
		s.gate.Show(&gate.View{Gone: true})
		return
	}
	w, record := current.Workload, current.Record
	servicePorts := maps.Clone(*s.servicePorts.Load())
	for _, service := range s.cache.Services(w) {
		for _, port := range service.Spec.Ports {
			if key := (gate.ServicePort{Service: service.Name, Port: port.Name}); routing.IsTCP(port) {
				servicePorts[key] = &servicePort{relay.Target{Gate: s.gate, Port: key, Protocol: protocol(port), Patience: patience(port, current)}, service, port}
			}
		}
	}
	s.servicePorts.Store(&servicePorts)

	pods := slices.DeleteFunc(s.cache.Pods(w), func(pod *model.Pod) bool { return !lifecycle.Trusted(record, pod) })
	early := current.Settings.EarlyProbe != settings.ProbeNever && record != nil && record.Redirected() && !record.StartHasFailed() && w.Size > 0 && len(servicePorts) > 0
	if early && !slices.ContainsFunc(pods, (*model.Pod).Serving) {
		s.probes.Follow(pods, current.Settings.EarlyProbe == settings.ProbeEagerly)
	} else {
		s.probes.Follow(nil, false)
	}
	view := &gate.View{Record: record, Size: w.Size, Settings: current.Settings, Delay: model.Diagnose(w, pods).Class, Gone: w.Finished()}
	view.Settings.HoldTimeout = cmp.Or(view.Settings.HoldTimeout, s.options.ResourceReadinessTimeout)
	addBackends(view, servicePorts, pods, s.probes.Verdict)
	view.Own, view.Affinity = s.ownAddresses(current), s.cache.Affinity(current)
	s.gate.Show(view)
}

// ownAddresses returns the addresses of the pods of an app's group, or nil if their connections count like any other.
func (s *served) ownAddresses(current *app.App) map[netip.Addr]bool {
	group := s.cache.GroupOf(current)
	if len(group.Apps) == 0 || current.Record == nil || current.Record.Sleep().DetachedFromGroup {
		return nil
	}
	own := map[netip.Addr]bool{}
	for _, pod := range s.cache.GroupPods(group) {
		for _, text := range pod.IPs {
			// Callers from outside can appear under a node's address, and an ended pod's is given to another.
			if ip, err := netip.ParseAddr(text); err == nil && !pod.HostNetwork && !pod.Ended {
				own[ip] = true
			}
		}
	}
	return own
}

func protocol(port corev1.ServicePort) relay.Protocol {
	switch strings.TrimPrefix(strings.ToLower(ptr.Deref(port.AppProtocol, "")), "kubernetes.io/") {
	case "":
		return relay.Undeclared
	case "http", "http2", "h2c", "grpc", "grpc-web", "ws":
		return relay.HTTP
	}
	return relay.Opaque
}

// patience returns how long a client may be silent on a port. Where it looks like one of HTTP, by the pod's probes or by
// its name, a health check that lags must not wake the app, and a browser that connects early must still get its page.
func patience(port corev1.ServicePort, a *app.App) time.Duration {
	name, _, _ := strings.Cut(port.Name, "-")
	web := slices.Contains(a.Workload.WebPorts, port.TargetPort) || slices.Contains([]string{"http", "https", "http2", "grpc", "metrics"}, name)
	switch {
	case a.Settings.WaitingPage && (web || port.Port == 80):
		return 2 * time.Minute
	case web:
		return 5 * time.Second
	}
	return 0
}
