package dlx

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/dlx/internal/openai"
	"github.com/torpor/torpor/dlx/internal/relay"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/observe"
)

// A catalogue is the relay.Models of one Service with torpor/models.
type catalogue struct {
	*apps
	service types.UID
}

func modelPort(service observe.ModelService) gate.ServicePort {
	return gate.PortOf(service.Name, "", "models")
}

// modelPorts returns the ports by which an app is reached as a model. Their Service has no selector, and so selects each pod.
func (s *served) modelPorts(current *app.App) (all []*servicePort) {
	for _, service := range s.cache.ModelServicesOf(current.Workload) {
		p := &servicePort{service: &corev1.Service{}, port: service.Port(current.Workload), apps: []*app.App{current}}
		p.Target = relay.Target{Gate: s.gate, Port: modelPort(service), Protocol: relay.HTTP}
		all = append(all, p)
	}
	return all
}

func (c catalogue) find() (observe.ModelService, bool) {
	service, found := c.cache.ModelService(c.service)
	return service, found && service.Problem() == ""
}

// Target prefers, of two apps with one name, that which needs no wait, and then one that a caller can wake.
func (c catalogue) Target(name string) *relay.Target {
	service, found := c.find()
	if !found {
		return nil
	}
	all := c.cache.Serving(service.Namespace, name)
	if len(all) == 0 {
		return nil
	}
	rank := func(a *app.App) lifecycle.Admission { return lifecycle.Admit(a.Record, a.Workload.Size) }
	chosen := slices.MinFunc(all, func(a, b *app.App) int { return cmp.Compare(rank(a), rank(b)) })
	s, p := c.serve(chosen.Workload.UID), &servicePort{port: service.Port(chosen.Workload), apps: []*app.App{chosen}}
	return &relay.Target{
		Gate: s.gate, Port: modelPort(service), Protocol: relay.HTTP, Placeholders: s.links,
		Admits: func(caller netip.Addr) bool { return s.admits(caller, p) },
	}
}

func (c catalogue) List(caller netip.Addr) (models []openai.Model) {
	service, found := c.find()
	if !found {
		return nil
	}
	began := time.Now()
	for _, a := range c.cache.Models(service.Namespace) {
		judge := func() observe.Verdict { return c.cache.Judge(caller, a, service.Port(a.Workload).TargetPort) }
		// The cluster may be about to show whose address that is.
		for judge() == observe.Stranger && time.Since(began) < deniedPatience {
			time.Sleep(verdictEvery)
		}
		if judge() != observe.Allowed {
			continue
		}
		for _, name := range a.Settings.Models {
			models = append(models, openai.NewModel(name, service.Namespace, service.CreationTimestamp.Time))
		}
	}
	slices.SortFunc(models, func(a, b openai.Model) int { return strings.Compare(a.ID, b.ID) })
	return slices.Compact(models)
}
