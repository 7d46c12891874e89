package status

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/scaling"
)

// This file adds the objects around an app to its explanation.

func (n *neighbourhood) addParts(e *Explanation, a *app.App) error {
	w := a.Workload
	for _, part := range []struct {
		group, resource string
		add             func(*Explanation, *app.App) error
	}{
		{"", "pods", n.addPods}, {"", "services", n.addServices},
		{"networking.k8s.io", "ingresses", n.addIngresses}, {"", "events", n.addWarnings},
	} {
		err := part.add(e, a)
		if apierrors.IsForbidden(err) {
			e.Problems = append(e.Problems, fmt.Sprintf("this account may not read %s: "+
				"add to its Role in %s the rule {apiGroups: [%q], resources: [%q], verbs: [\"list\"]}",
				part.resource, w.Namespace, part.group, part.resource))
		} else if err != nil {
			return fault.Wrap(err, "read the "+part.resource+" of "+w.Title())
		}
	}
	return nil
}

func (n *neighbourhood) addPods(e *Explanation, a *app.App) error {
	all, err := n.pods()
	pods := all.Of(a.Workload)
	for _, pod := range pods {
		state := "not ready"
		switch {
		case pod.Ended:
			state = "ended"
		case !pod.Live():
			state = "terminating"
		case pod.Ready:
			state = "ready"
		}
		e.Pods = append(e.Pods, Part{pod.Name, state})
		if !pod.Serving() || pod.Restarts > 0 {
			e.troubledPods = append(e.troubledPods, pod.UID)
		}
	}
	if finding := model.Diagnose(a.Workload, pods); finding.Detail != "" {
		e.Diagnosis = &Diagnosis{finding.Class, lifecycle.Final(a.Record, finding), finding.Detail}
	}
	return err
}

func (n *neighbourhood) addServices(e *Explanation, a *app.App) error {
	w, record := a.Workload, a.Record
	services, err := n.services(w)
	byPlaceholder, standIn := routing.Name(e.Routing) == routing.Placeholder, "Torpor's proxy"
	if byPlaceholder {
		standIn = "its placeholder"
	}
	for _, service := range services {
		state := "leads to the pods"
		redirected := record != nil && record.Redirected() &&
			(routing.CanRedirect(service) || byPlaceholder || routing.IsHeadless(service) && n.hasOwnSlice(service))
		if routing.ServiceOwner(service) != "" || w.Size == 0 && redirected {
			state = "leads to " + standIn
		} else if redirected {
			state = "leads to the pods, and may lead to " + standIn
		}
		if byPlaceholder && redirected {
			e.PortForward = "kubectl logs and exec may pick its placeholder: name a pod, or use torpor exec"
		} else if w.Size == 0 {
			e.PortForward = "kubectl port-forward and exec need a pod: use torpor port-forward or torpor exec, or run torpor wake first"
		} else if routing.ServiceOwner(service) != "" {
			e.PortForward = lifecycle.ForwardHint(w)
		}
		e.Services, e.Addresses = append(e.Services, Part{service.Name, state}), append(e.Addresses, serviceAddresses(service)...)
	}
	return err
}

// hasOwnSlice reports false for a Service whose slices cannot be read.
func (n *neighbourhood) hasOwnSlice(service *corev1.Service) bool {
	all, _ := n.slices(service.Namespace)
	return slices.ContainsFunc(all, func(one *discoveryv1.EndpointSlice) bool {
		return one.Labels[discoveryv1.LabelServiceName] == service.Name
	})
}

func (n *neighbourhood) addIngresses(e *Explanation, a *app.App) error {
	ingresses, err := n.ingresses(a.Workload.Namespace)
	if err != nil {
		return err
	}
	for _, ingress := range ingresses {
		if at := slices.IndexFunc(e.Services,
			func(service Part) bool { return slices.Contains(routing.Backends(ingress), service.Name) }); at >= 0 {
			state := "in front of service/" + e.Services[at].Name
			if routing.Owner(ingress) != "" {
				state += ", and adds the name header"
			}
			e.Ingresses = append(e.Ingresses, Part{ingress.Name, state})
			e.Addresses = append(ingressAddresses(ingress, e.Services), e.Addresses...)
		}
	}
	return nil
}

func (n *neighbourhood) addWarnings(e *Explanation, a *app.App) error {
	w := a.Workload
	events, err := n.warnings(w.Namespace)
	if len(events) == 0 {
		return err
	}
	// A ReplicaSet is known by the name that its controller gives it. What it could not make matters only while pods are wanted.
	child := regexp.MustCompile(`^` + regexp.QuoteMeta(w.Name) + `-` + scaling.Of(w.Kind).Traits().ChildSuffix + `$`)
	parts := map[string][]Part{w.Kind.Name: {{Name: w.Name}}, "Service": e.Services, "Ingress": e.Ingresses}
	unrelated := func(event *corev1.Event) bool {
		about := event.InvolvedObject
		named := slices.ContainsFunc(parts[about.Kind], func(part Part) bool { return part.Name == about.Name })
		// A StatefulSet's new pod has the name of the old one.
		if about.Kind == "Pod" {
			return !slices.Contains(e.troubledPods, about.UID)
		}
		return !named && (about.Kind != "ReplicaSet" || w.Size == 0 || !child.MatchString(about.Name)) ||
			isPast(*event, e.states) || event.Reason == "FailedCreate" && w.Finding.Detail == "" && len(e.Pods) >= int(w.Size)
	}
	var own []corev1.Event
	for _, event := range events {
		if !unrelated(event) {
			own = append(own, *event)
		}
	}
	e.Warnings = diagnose.Warnings(own)
	return nil
}

func serviceAddresses(service *corev1.Service) (all []string) {
	hosts := []string{service.Name + "." + service.Namespace}
	for _, outer := range service.Status.LoadBalancer.Ingress {
		hosts = append(hosts, cmp.Or(outer.Hostname, outer.IP))
	}
	for _, host := range hosts {
		for _, port := range service.Spec.Ports {
			all = append(all, net.JoinHostPort(host, strconv.Itoa(int(port.Port))))
		}
	}
	return all
}

// ingressAddresses returns a URL for each rule with a host that leads to one of the Services.
func ingressAddresses(ingress *networkingv1.Ingress, services []Part) (all []string) {
	for _, rule := range ingress.Spec.Rules {
		if rule.Host == "" || rule.HTTP == nil {
			continue
		}
		address := url.URL{Scheme: "http", Host: rule.Host}
		if slices.ContainsFunc(ingress.Spec.TLS, func(tls networkingv1.IngressTLS) bool {
			_, domain, _ := strings.Cut(rule.Host, ".")
			return len(tls.Hosts) == 0 || slices.Contains(tls.Hosts, rule.Host) || slices.Contains(tls.Hosts, "*."+domain)
		}) {
			address.Scheme = "https"
		}
		for _, path := range rule.HTTP.Paths {
			if to := path.Backend.Service; to != nil && slices.ContainsFunc(services,
				func(service Part) bool { return service.Name == to.Name }) {
				address.Path = path.Path
				all = append(all, address.String())
			}
		}
	}
	return all
}
