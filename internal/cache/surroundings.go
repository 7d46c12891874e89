package cache

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/risk"
	"github.com/torpor/torpor/internal/routing"
	"github.com/torpor/torpor/internal/scaling"
)

type namespace struct{ metav1.ObjectMeta }

func identity(of metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: of.GetNamespace(), Name: of.GetName(), UID: of.GetUID(), ResourceVersion: of.GetResourceVersion()}
}

func (c *Cache) mirrorSurroundings() {
	scope, typed := c.first.Scope(), c.Clients.Typed
	var onlyServed string
	if scope != metav1.NamespaceAll {
		onlyServed = "metadata.name=" + scope
	}
	c.namespaces = kube.NewMirror(typed.Core.Namespaces(), kube.Source[*corev1.Namespace, *namespace]{
		What: "namespaces", Fields: onlyServed,
		Keep: func(raw *corev1.Namespace) *namespace {
			kept := &namespace{identity(raw)}
			kept.Labels, kept.Annotations = raw.Labels, model.TorporKeys(raw.Annotations)
			return kept
		},
		OnChange: onChange(c, func(n *namespace) { c.notifyNamespace(n.Name) }),
	})
}

// surroundings returns what can put an app at risk.
func (c *Cache) surroundings(a *app.App, services []Service, group app.Group) risk.App {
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
		around.Ingresses = append(around.Ingresses, sorted(c.ingresses.Lookup(ownerKey(s.Namespace, s.Name)))...)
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
func (c *Cache) strangers(own *app.App, s Service) (others []string) {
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
	for _, pod := range narrowest(c.pods, s.Namespace, s.Spec.Selector) {
		if pod.Live() && selects(s.Spec.Selector, pod.Labels) && !among(func(w *model.Workload) bool { return w.Runs(pod) }) {
			others = append(others, cmp.Or(pod.Workload, "pod/"+pod.Name))
		}
	}
	return others
}
