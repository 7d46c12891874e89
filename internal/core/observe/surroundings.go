package observe

import (
	"cmp"
	"slices"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/scaling"
)

// surroundings returns what can put an app at risk.
func (c *Cluster) surroundings(a *app.App, services []Service, group app.Group) risk.App {
	w := a.Workload
	around := risk.App{
		Workload: w, Routing: c.routingOf(a), HasOtherWaker: c.wakesItself(a) || c.canWake(group),
		ByPodLabel: c.byPodLabel(w, c.Pods(w)), Parts: c.lookup(ownerKey(w.Namespace, w.TemplateFrom)),
		Addons: c.addonsOf(w, services), Programs: c.programs(), NamespaceLabels: c.namespaceLabels(w.Namespace),
	}
	if w.Kind.Operated() {
		around.Parts = sorted(slices.DeleteFunc(c.lookup(partKey(w.Namespace, w.String())), func(other *model.Workload) bool { return !scaling.IsPart(other, w) }))
	}
	for _, s := range services {
		around.Services = append(around.Services, s.Service)
		around.Ingresses = append(around.Ingresses, sorted(c.Objects.Ingresses.Lookup(ownerKey(s.Namespace, s.Name)))...)
		if routing.IsHeadless(s.Service) && !s.Redirects {
			around.LeftAlone = append(around.LeftAlone, s.Name)
		} else if others := c.strangers(a, s); len(others) > 0 {
			around.Sharers = append(around.Sharers, risk.Sharer{Service: s.Name, Other: slices.Min(others)})
		}
	}
	c.addPolicies(&around, a, services)
	return around
}

// strangers names what a Service selects that does not sleep and wake with an app. A Job counts only while it has a pod:
// many carry their app's labels.
func (c *Cluster) strangers(own *app.App, s Service) (others []string) {
	company := slices.DeleteFunc(slices.Clone(s.Apps), func(a *app.App) bool { return a != own && (!a.CanShare() || !own.CanShare()) })
	among := func(is func(*model.Workload) bool) bool {
		return slices.ContainsFunc(company, func(a *app.App) bool { return is(a.Workload) })
	}
	for _, other := range c.selected(s.current) {
		if other.Job == nil && !among(func(w *model.Workload) bool {
			return other.UID == w.UID || scaling.IsPart(other, w) || w.IdentifiedBy(other.PodLabels) || other.Size == 0 && w.TemplateFrom == other.String()
		}) {
			others = append(others, other.String())
		}
	}
	for _, pod := range narrowest(c.Objects.Pods, s.Namespace, s.Spec.Selector) {
		if pod.Live() && selects(s.Spec.Selector, pod.Labels) && !among(func(w *model.Workload) bool { return w.Runs(pod) }) {
			others = append(others, cmp.Or(pod.Workload, "pod/"+pod.Name))
		}
	}
	return others
}
