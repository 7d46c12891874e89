package dlx

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/dlx/internal/links"
	"github.com/torpor/torpor/dlx/internal/probe"
	"github.com/torpor/torpor/dlx/internal/relay"
	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/internal/core/settings"
)

// served is one app as a replica serves it. The queue gives it to one worker at a time.
type served struct {
	cache   *observe.Cluster
	options *Options
	gate    *gate.Gate
	probes  *probe.Set
	links   *links.Set
	prover  prover
	uptake  uptake
	// notify has the app looked at again.
	notify func()
	// servicePorts keeps those of a Service that is gone, for the callers who came through them.
	servicePorts atomic.Pointer[map[gate.ServicePort]*servicePort]
	// needed is when it last had a caller, or needed its gate without one. The lock of apps guards it.
	needed time.Time
	// neededLast and headerRouted say how it was at the last look. namesEnd follows the end of its header routing.
	neededLast, headerRouted bool
	namesEnd                 time.Time
	// contested means that another app waits for a place of its pool. reportedBusy is whether the last report has work for it.
	contested, reportedBusy atomic.Bool
	// paused has only the PausedPods of its last record. A deploy may drop the record for a moment.
	paused lifecycle.Record
	// refusal is the API server's, of its wake.
	refusal kube.Refusal
}

func newServed(cache *observe.Cluster, first *app.App, options *Options, held *gate.Budget, notify func()) *served {
	s := &served{cache: cache, options: options, links: links.NewSet(notify), uptake: uptake{notify: notify}, notify: notify}
	s.probes = probe.NewSet(s.dialForProbe, notify)
	s.gate = gate.New(&gate.View{Gone: true}, held, notify)
	s.servicePorts.Store(&map[gate.ServicePort]*servicePort{})
	s.show(first)
	return s
}

func (s *served) close() {
	s.probes.Close()
	s.links.Close()
}

// dialForProbe goes the way that callers do.
func (s *served) dialForProbe(ctx context.Context, network, address string) (net.Conn, error) {
	if to, err := netip.ParseAddrPort(address); err == nil && s.links.InUse.Load() {
		return s.links.Dial(ctx, to)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

// pods returns the app's. A placeholder's callers need not wait until a load balancer has taken those up.
func (s *served) pods(current *app.App) []*model.Pod {
	pods := s.cache.Pods(current.Workload)
	if len(s.links.Pods()) > 0 {
		return current.Workload.WithoutGates(pods)
	}
	return pods
}

// target returns where the callers of a port want to go.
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
	servicePorts, services := maps.Clone(*s.servicePorts.Load()), s.cache.Services(current)
	services = slices.DeleteFunc(services, func(service observe.Service) bool { return !service.Redirects })
	for _, service := range services {
		for _, p := range s.portsOf(service) {
			servicePorts[p.Port] = p
		}
	}
	if len(s.links.Pods()) > 0 {
		for _, p := range s.placeholderPorts(current, observe.Redirected(services)) {
			servicePorts[p.Port] = p
		}
	}
	for _, p := range s.modelPorts(current) {
		servicePorts[p.Port] = p
	}
	s.servicePorts.Store(&servicePorts)
	if record != nil {
		s.links.InUse.Store(record.Proof.ByPlaceholder)
		s.paused.PausedPods = record.PausedPods
	} else if !current.Settings.Enabled {
		s.paused.PausedPods = nil
	}
	s.contested.Store(slices.ContainsFunc(s.cache.PoolOf(current), func(a *app.App) bool {
		return a != current && a.Record != nil && a.Record.WaitsForPlace()
	}))

	pods := slices.DeleteFunc(s.pods(current), func(pod *model.Pod) bool { return !lifecycle.Trusted(cmp.Or(record, &s.paused), pod) })
	early := current.Settings.EarlyProbe != settings.ProbeNever && record != nil && record.Redirected() &&
		!record.StartHasFailed() && w.Size > 0 && len(servicePorts) > 0
	affinity := s.cache.Affinity(current)
	if early {
		s.probes.Follow(worthProbing(pods, affinity, s.probes.Verdict), current.Settings.EarlyProbe == settings.ProbeEagerly)
	} else {
		s.probes.Follow(nil, false)
	}
	view := &gate.View{Record: record, Size: w.Size, Settings: current.Settings, Delay: model.Diagnose(w, pods).Class, Gone: w.Finished()}
	view.Directory = directory{s.cache, current}
	view.Settings.HoldTimeout = cmp.Or(view.Settings.HoldTimeout, s.options.ResourceReadinessTimeout)
	members := s.cache.Pods(w)
	for _, other := range others(current, services) {
		theirs := s.cache.Pods(other.Workload)
		members = append(members, theirs...)
		// Its pods may be stopped once this replica has agreed to that, so they pass its own wake check.
		if lifecycle.Admit(other.Record, other.Workload.Size) == lifecycle.Forward {
			pods = append(pods, slices.DeleteFunc(theirs, func(pod *model.Pod) bool { return !lifecycle.Trusted(other.Record, pod) })...)
		}
	}
	addBackends(view, servicePorts, pods, s.probes.Verdict)
	addMembers(view, servicePorts, members)
	group := s.cache.GroupOf(current)
	view.Shared, view.Own, view.Affinity = shared(current, servicePorts), s.ownAddresses(current, group), affinity
	if view.Own == nil {
		view.Own = view.Members
	}
	if attendants := addressSet(s.cache.Attendants(w, group)); len(attendants) > 0 {
		maps.Copy(attendants, view.Own)
		view.Own = attendants
	}
	s.gate.Show(view)
}

// ownAddresses returns the addresses of the pods of an app's group, or nil if their connections count like any other.
func (s *served) ownAddresses(current *app.App, group app.Group) map[netip.Addr]bool {
	if len(group.Apps) == 0 || current.Record == nil || current.Record.Sleep().DetachedFromGroup {
		return nil
	}
	return addressSet(s.cache.GroupPods(group))
}

func addressSet(pods []*model.Pod) map[netip.Addr]bool {
	set := map[netip.Addr]bool{}
	for _, pod := range pods {
		for _, ip := range addresses(pod) {
			set[ip] = true
		}
	}
	return set
}

// others returns the apps that are behind one of an app's Services.
func others(own *app.App, services []observe.Service) (found []*app.App) {
	for _, service := range services {
		for _, a := range service.Apps {
			if !slices.ContainsFunc(append(found, own), func(known *app.App) bool { return known.Workload.UID == a.Workload.UID }) {
				found = append(found, a)
			}
		}
	}
	return found
}

// shared returns the ports that also lead to another app, which has pods or is about to.
func shared(own *app.App, servicePorts map[gate.ServicePort]*servicePort) map[gate.ServicePort]bool {
	ports := map[gate.ServicePort]bool{}
	for key, p := range servicePorts {
		if slices.ContainsFunc(p.apps, func(a *app.App) bool {
			return a.Workload.UID != own.Workload.UID && a.Workload.Size > 0 &&
				lifecycle.Admit(a.Record, a.Workload.Size) == lifecycle.Forward
		}) {
			ports[key] = true
		}
	}
	return ports
}
