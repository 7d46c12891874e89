package dlx

import (
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/torpor/torpor/dlx/internal/relay"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/settings"
)

// The strategies for a request that names two apps.
const (
	primary = "primary"
	canary  = "canary"
	random  = "random"
)

// nameGrace is how long an app keeps its names after its routing has changed, for callers whose routing lags.
const nameGrace = 2 * time.Minute

// A name is what a request on the shared port calls an app: in the name header, or else as its Host.
type name struct {
	text string
	host bool
}

// names finds the header-routed apps. A name only ever selects among them, and is never dialled.
type names struct {
	mu      sync.RWMutex
	targets map[name]*relay.Target
	owned   map[*served][]name
}

// names returns what the app is called on the shared port, and until when if that is to end.
func (s *served) names(current *app.App, now time.Time) (all map[name]*relay.Target, until time.Time) {
	if current == nil || current.Workload.Namespace != s.cache.Install().Namespace {
		return nil, until
	}
	was := s.headerRouted
	s.headerRouted = current.Settings.Routing.Traits().SharedPort
	if s.headerRouted {
		return s.currentNames(current), until
	}
	if was {
		s.namesEnd = now.Add(nameGrace)
	}
	if !now.Before(s.namesEnd) {
		return nil, until
	}
	return s.currentNames(current), s.namesEnd
}

func (s *served) currentNames(current *app.App) map[name]*relay.Target {
	w, all := current.Workload, map[name]*relay.Target{}
	servicePorts := slices.SortedFunc(maps.Values(*s.servicePorts.Load()),
		func(a, b *servicePort) int { return strings.Compare(a.service.Name, b.service.Name) })
	servicePorts = slices.DeleteFunc(servicePorts, func(p *servicePort) bool { return len(p.service.Spec.Ports) != 1 || p.host != nil })
	if len(servicePorts) == 0 {
		return nil
	}
	for _, p := range servicePorts {
		for _, host := range append([]string{p.service.Name}, p.service.Spec.ClusterIPs...) {
			all[name{host, true}] = &p.Target
		}
	}
	wanted := s.options.TargetPort
	chosen := servicePorts[max(0, slices.IndexFunc(servicePorts, func(p *servicePort) bool {
		return wanted != 0 && (int(p.port.Port) == wanted || p.port.TargetPort.IntValue() == wanted)
	}))]
	for _, text := range []string{s.cache.ShortName(w), w.String()} {
		all[name{text: text}], all[name{text: w.Namespace + "/" + text}] = &chosen.Target, &chosen.Target
	}
	return all
}

func (n *names) set(s *served, targets map[name]*relay.Target) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.targets == nil {
		n.targets, n.owned = map[name]*relay.Target{}, map[*served][]name{}
	}
	for _, old := range n.owned[s] {
		if target := n.targets[old]; target != nil && target.Gate == s.gate {
			delete(n.targets, old)
		}
	}
	delete(n.owned, s)
	if len(targets) > 0 {
		maps.Copy(n.targets, targets)
		n.owned[s] = slices.Collect(maps.Keys(targets))
	}
}

func (n *names) find(key name) *relay.Target {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.targets[key]
}

// choose returns the target of a request on the shared port, or nil.
func (n *names) choose(options Options, request settings.Request, header func(string) string) *relay.Target {
	named := header(options.TargetNameHeader)
	if named == "" {
		// A caller inside the cluster dials the Service, and no Ingress adds the header.
		host := header("Host")
		if bare, _, err := net.SplitHostPort(host); err == nil {
			host = bare
		}
		if host = strings.Trim(host, "[]"); net.ParseIP(host) == nil {
			host, _, _ = strings.Cut(strings.ToLower(host), ".")
		}
		return n.find(name{host, true})
	}
	first, second, two := strings.Cut(named, ",")
	target := n.find(name{text: strings.TrimSpace(first)})
	if two {
		other := n.find(name{text: strings.TrimSpace(second)})
		if target == nil || other == nil {
			return nil
		}
		if options.MultiTargetStrategy == canary ||
			options.MultiTargetStrategy == random && rand.IntN(2) == 1 { //nolint:gosec // No secret.
			target, other = other, target
		}
		if !other.Gate.View().Settings.Ignores(request) {
			other.Gate.RequestWake("a request that names it beside another app", netip.Addr{})
		}
	}
	if target == nil || options.TargetPathHeader == "" {
		return target
	}
	prefixed := *target
	prefixed.Prefix = header(options.TargetPathHeader)
	return &prefixed
}
