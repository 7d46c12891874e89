package observe

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/front"
	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/placeholder"
	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file chooses an app's way of routing, and observes its placeholders and its proof.

// LinkService is the chart's Service through which a placeholder finds the DLX.
const LinkService = "torpor-link"

func standsForKey(workload types.UID) string { return "stands for " + string(workload) }
func placeholdersOnKey(node string) string   { return "placeholders on " + node }

func (c *Cluster) indexPlaceholders() {
	c.Objects.Placeholders = index.New(index.Options[*placeholder.Set]{
		Keys:     func(set *placeholder.Set) []string { return markKeys(set.Workload) },
		OnChange: onChange(c, func(set *placeholder.Set) { c.notifyOwner(set.Workload) }),
	})
	c.Objects.Nodes = index.New(index.Options[*model.Node]{OnChange: onChange(c, func(node *model.Node) {
		for _, pod := range c.Objects.Pods.Lookup(placeholdersOnKey(node.Name)) {
			c.notify(pod.StandsFor())
		}
	})})
}

// notifyOwner tells of a change to a placeholder, which concerns the apps behind the same Services too.
func (c *Cluster) notifyOwner(workload types.UID) {
	c.notify(workload)
	for _, w := range c.lookup(uidKey(workload)) {
		c.notifyWorkload(w)
	}
}

// PlaceholderPods returns those of a workload, by name.
func (c *Cluster) PlaceholderPods(w *model.Workload) []*model.Pod {
	pods := c.Objects.Pods.Lookup(standsForKey(w.UID))
	return model.SortPods(slices.DeleteFunc(pods, func(pod *model.Pod) bool { return pod.Namespace != w.Namespace || !pod.Exists() }))
}

// PlaceholderSets returns those of a workload, which may be gone.
func (c *Cluster) PlaceholderSets(workload types.UID) []*placeholder.Set {
	return sorted(c.Objects.Placeholders.Lookup(uidKey(workload)))
}

func (c *Cluster) setsOf(w *model.Workload) []*placeholder.Set {
	return slices.DeleteFunc(c.PlaceholderSets(w.UID), func(set *placeholder.Set) bool { return set.Namespace != w.Namespace })
}

// PodAt returns the pod with an address, or nil.
func (c *Cluster) PodAt(address netip.Addr) *model.Pod {
	pods := c.Objects.Pods.Lookup(addressKey(address.String()))
	if len(pods) == 0 {
		return nil
	}
	return newest(pods)
}

// IsLeaving reports whether a node is being drained, or has died.
func (c *Cluster) IsLeaving(node string) bool {
	found := c.Objects.Nodes.Get("", node)
	return found != nil && found.Leaving
}

// Redirected returns those of some Services whose callers can be led to the DLX.
func Redirected(services []Service) (all []*corev1.Service) {
	for _, s := range services {
		if s.Redirects {
			all = append(all, s.Service)
		}
	}
	return all
}

// Front returns what stands between an app and its callers.
func (c *Cluster) Front(a *app.App, services []Service) front.App {
	w := a.Workload
	f := front.App{
		Workload: w, Services: Redirected(services), Addons: c.addonsOf(w, services), Programs: c.programs(),
		Namespace: c.defaults(w.Namespace), Usual: c.routingOf(a),
	}
	for _, s := range services {
		f.Ingresses = append(f.Ingresses, sorted(c.Objects.Ingresses.Lookup(ownerKey(s.Namespace, s.Name)))...)
	}
	switch pods := slices.DeleteFunc(c.Pods(w), func(pod *model.Pod) bool { return !pod.Live() }); {
	case len(pods) > 0:
		f.Added = front.Additions(w.Fittings, pods)
	case a.Record != nil:
		f.Added = a.Record.Routing.Added
	default:
		f.Added = front.Foreseen(w, f.Namespace)
	}
	return f
}

// A choice is an app's way, with all that it follows from.
type choice struct {
	stored.Routing
	front    front.App
	policies policyFindings
	// need says why the app needs a placeholder, and obstacle why it can have none.
	need, obstacle string
}

func (ch choice) way() routing.Name { return routing.Name(ch.Way) }

// chooseAlone leaves out the other apps behind its Services.
func (c *Cluster) chooseAlone(a *app.App, services []Service) choice {
	ch := choice{front: c.Front(a, services)}
	ch.Way, ch.Added = string(ch.front.Usual), ch.front.Added
	ch.policies = c.findPolicies(a, services, ch.front.Usual)
	switch s := a.Settings; {
	case len(ch.front.Services) == 0:
	case s.Routing == routing.Placeholder:
		ch.need = "its " + routing.Key + " says so"
	case s.Routing != "" || risk.VouchesForSlices(s.Accept):
	case c.Unread() != "" && a.Record != nil && a.Record.Routing.Because != "":
		ch.need = a.Record.Routing.Because // The cause may be among what cannot be read.
	case slices.Contains(s.Accept, risk.NetworkPolicy):
		ch.need = cmp.Or(ch.front.Need(), provenShut(a.Record))
	default:
		ch.need = cmp.Or(ch.front.Need(), ch.policies.String(), provenShut(a.Record))
	}
	return ch
}

// provenShut says that the DLX's own way has failed for a cause that no object shows, until that is seen to work again.
func provenShut(r *lifecycle.Record) string {
	const cause = "Torpor's proxy does not reach its pods by itself"
	switch {
	case r == nil:
	case r.Routing.Because == "" && r.Proof.Failure != "", r.Routing.Because == cause && (!r.Proof.Passed() || r.Proof.ByPlaceholder):
		return cause
	}
	return ""
}

// choose gives placeholders to all apps that share Services, or to none.
func (c *Cluster) choose(a *app.App, services []Service) choice {
	ch := c.chooseAlone(a, services)
	company := []*app.App{a}
	if slices.ContainsFunc(services, func(s Service) bool { return len(s.Apps) > 1 }) {
		company = app.Group{Apps: company}.Widen(func(string) app.Group { return app.Group{} }, c.besideOf).Apps
	}
	for _, other := range company {
		if ch.need == "" && other != a && c.chooseAlone(other, c.Services(other)).need != "" {
			ch.need = other.Workload.String() + ", which shares a Service with it, has one"
		}
	}
	if ch.need == "" {
		return ch
	}
	if c.placeholderConfig().DLX == "" {
		ch.obstacle = "this install makes none"
	}
	for _, one := range company {
		w := one.Workload
		ch.obstacle = cmp.Or(ch.obstacle, placeholder.Obstacle(w, one.FullSize(), Redirected(c.Services(one)), c.companionsOf(w)))
	}
	if ch.obstacle == "" {
		ch.Way, ch.Because = string(routing.Placeholder), ch.need
	}
	return ch
}

// placeholderConfig has no DLX if the install makes no placeholders.
func (c *Cluster) placeholderConfig() placeholder.Config {
	in := c.Install()
	config := placeholder.Config{PlaceholderImage: in.Placeholder}
	if c.pretends != nil {
		config.DLX = config.Image // A plan makes none, and may not read the Service.
		return config
	}
	service := c.Objects.Services.Get(in.Namespace, LinkService)
	if service != nil && config.Image != "" && len(service.Spec.Ports) > 0 {
		config.DLX = net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(int(service.Spec.Ports[0].Port)))
	}
	return config
}

// Posts returns those that an app's placeholders fill, if it has that way of routing.
func (c *Cluster) Posts(a *app.App, services []*corev1.Service) []placeholder.Post {
	return placeholder.Posts(a.Workload, max(a.FullSize(), 1), services, c.placeholderConfig())
}

// review looks at an app's placeholders. It also returns how long its front doors have lagged.
func (c *Cluster) review(a *app.App, f front.App) (placeholder.Review, time.Duration) {
	proof, doors := cmp.Or(a.Record, &lifecycle.Record{}).Proof, f.Doors()
	site := placeholder.Site{
		Posts: c.Posts(a, f.Services), Sets: c.setsOf(a.Workload), Pods: c.PlaceholderPods(a.Workload),
		Leaving: c.IsLeaving, Awaits: func(pods []*model.Pod) string { return front.Awaited(doors, proof.TakenUp, pods) },
	}
	return site.Review(), front.Patience(doors, proof)
}

// addWay observes an app's way, its placeholders and what is to prove.
func (c *Cluster) addWay(s *Snapshot, a *app.App, ch choice) {
	w := a.Workload
	s.Routing, s.Sets = ch.Routing, c.setsOf(w)
	if len(ch.front.Services) > 0 {
		s.Question = c.question(a, ch)
	}
	if ch.way() != routing.Placeholder && len(s.Sets) == 0 && c.Objects.Pods.Count(standsForKey(w.UID)) == 0 {
		return
	}
	s.Review, s.lag = c.review(a, ch.front)
	s.Placeholders = lifecycle.Placeholders{
		Exist: len(s.Sets) > 0, Linger: len(c.PlaceholderPods(w)) > 0, Missing: s.Review.Missing != nil, Spare: s.Review.Spare != nil,
		Standing: s.Review.Standing, Fault: s.Review.Fault, Awaits: s.Review.Awaits,
	}
	if ch.way() == routing.Placeholder || s.Review.Joined {
		open := w.WithoutGates(s.Pods)
		s.Placeholders.PodsGated = model.Count(s.Pods, (*model.Pod).Serving) == 0 && model.Count(open, (*model.Pod).Serving) > 0
		s.Pods = open
	}
}

// question changes with anything that could change its answer. For the other ways, package netpol follows the policies.
func (c *Cluster) question(a *app.App, ch choice) stored.Question {
	w, sum := a.Workload, fnv.New64a()
	talk := ch.front.Mesh() != "" && (ch.way() == routing.Placeholder || !risk.VouchesForSlices(a.Settings.Accept))
	_, _ = fmt.Fprintln(sum, w.Template, ch.Way, talk)
	for _, service := range ch.front.Services {
		_, _ = fmt.Fprintln(sum, routing.TargetPorts(service, w))
	}
	for _, policy := range ch.front.Policies() {
		_, _ = fmt.Fprintln(sum, policy.UID, policy.Generation)
	}
	if ch.way() == routing.Placeholder {
		for _, policy := range c.network().Selecting(templateEnd(w)) {
			_, _ = fmt.Fprintln(sum, policy.UID, policy.Generation)
		}
	}
	return stored.Question{Of: strconv.FormatUint(sum.Sum64(), 36), Talk: talk}
}

// observeStandIns completes a route that leads to placeholders. It needs those of every app behind its Service.
func (c *Cluster) observeStandIns(seen *lifecycle.Route, s *Snapshot, service Service, own *app.App) {
	seen.Allocated, seen.Standing, seen.Bound = true, true, true
	for _, a := range service.Apps {
		review, lag := s.Review, s.lag
		if a != own {
			review, lag = c.review(a, c.Front(a, c.Services(a)))
		}
		if a == own || !a.LeftOut() {
			seen.Standing, seen.Lag = seen.Standing && review.Standing, max(seen.Lag, lag)
			seen.Bound = seen.Bound && review.Standing && review.Awaits == ""
		}
	}
	if s.Review.Joined {
		seen.Position = max(seen.Position, routing.PodsAndProxy)
	}
}
