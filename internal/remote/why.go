package remote

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/cluster"
	"github.com/torpor/torpor/internal/diagnose"
	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/live"
	"github.com/torpor/torpor/internal/object"
	"github.com/torpor/torpor/internal/route"
	"github.com/torpor/torpor/pkg/workload"
)

// An Explanation is all that torpor why shows. Its JSON is a part of the CLI's contract.
type Explanation struct {
	Status
	// Woke is what woke the app last, and Refused why the last wish for sleep was refused.
	Woke    *Moment `json:"woke,omitempty"`
	Refused string  `json:"refused,omitempty"`
	// Failure is the last failed start, and Diagnosis what is wrong with the pods now.
	Failure   *Moment    `json:"failure,omitempty"`
	Diagnosis *Diagnosis `json:"diagnosis,omitempty"`
	// Problems are settings that cannot be read, and things that this account may not read.
	Problems  []string           `json:"problems"`
	Pods      []Part             `json:"pods"`
	Services  []Part             `json:"services"`
	Ingresses []Part             `json:"ingresses"`
	Warnings  []diagnose.Warning `json:"warnings"`
}

// A Moment is something that happened to the app.
type Moment struct {
	At     metav1.Time `json:"at"`
	Detail string      `json:"detail"`
}

// A Diagnosis says why a pod is not ready.
type Diagnosis struct {
	Class diagnose.Class `json:"class"`
	// Final means that waiting will not help.
	Final  bool   `json:"final"`
	Detail string `json:"detail"`
}

// A Part is one of the app's objects.
type Part struct {
	Name  string `json:"name"`
	State string `json:"state"`
}

// Why explains an enrolled app.
func (c *Client) Why(ctx context.Context, ref workload.Ref) (*Explanation, error) {
	a, err := c.Enrolled(ctx, ref)
	if err != nil {
		return nil, err
	}
	e := &Explanation{
		Status:   c.Statuses(ctx, []*cluster.App{a})[0],
		Problems: append([]string{}, a.Settings.Unknown...), Pods: []Part{}, Services: []Part{}, Ingresses: []Part{}, Warnings: []diagnose.Warning{},
	}
	if a.Settings.Fault != "" && !strings.Contains(e.Next, a.Settings.Fault) {
		e.Problems = append(e.Problems, a.Settings.Fault)
	}
	if r := a.Record; r != nil {
		e.Refused = fault.Text(r.Refusal.Reason)
		if !r.Woke.At.IsZero() {
			e.Woke = &Moment{metav1.NewTime(r.Woke.At), fault.Text(r.Woke.Cause())}
		}
		if !r.Failure.At.IsZero() {
			e.Failure = &Moment{metav1.NewTime(r.Failure.At), fault.Text(r.Failure.Detail)}
		}
	}
	for _, part := range []struct {
		group, resource string
		add             func(context.Context, *Explanation, *object.Workload) error
	}{{"", "pods", c.addPods}, {"", "services", c.addServices}, {"networking.k8s.io", "ingresses", c.addIngresses}, {"", "events", c.addWarnings}} {
		if err := part.add(ctx, e, a.Workload); apierrors.IsForbidden(err) {
			e.Problems = append(e.Problems, fmt.Sprintf("this account may not read %s: add to its Role in %s the rule {apiGroups: [%q], resources: [%q], verbs: [\"list\"]}",
				part.resource, ref.Namespace, part.group, part.resource))
		} else if err != nil {
			return nil, fault.Wrap(err, "read the "+part.resource+" of "+a.Workload.Title())
		}
	}
	return e, nil
}

func (c *Client) addPods(ctx context.Context, e *Explanation, w *object.Workload) error {
	pods, err := live.Pods(ctx, c.Clients, w)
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
	}
	if finding := object.Diagnose(w, pods); finding.Detail != "" {
		e.Diagnosis = &Diagnosis{finding.Class, finding.Final, finding.Detail}
	}
	return err
}

// services returns the Services that select a workload's pods, by name, as they are stored.
func (c *Client) services(ctx context.Context, w *object.Workload) ([]corev1.Service, error) {
	list, err := c.Clients.Typed.Core.Services(w.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fault.Wrap(err, "list the services in "+w.Namespace)
	}
	return slices.DeleteFunc(list.Items, func(service corev1.Service) bool {
		selector := route.Original(&service).Spec.Selector
		return len(selector) == 0 || !labels.SelectorFromValidatedSet(selector).Matches(labels.Set(w.PodLabels))
	}), nil
}

// Service returns the name of the Service through which an app is reached: the first with a TCP port, and one with a
// cluster IP before a headless one.
func (c *Client) Service(ctx context.Context, w *object.Workload) (string, error) {
	services, err := c.services(ctx, w)
	if err != nil {
		return "", err
	}
	if len(services) == 0 {
		return "", fmt.Errorf("no Service selects the pods of %s: add one", w.Title())
	}
	return services[max(0, slices.IndexFunc(services, func(service corev1.Service) bool { return app.CanRedirect(&service) }))].Name, nil
}

func (c *Client) addServices(ctx context.Context, e *Explanation, w *object.Workload) error {
	services, err := c.services(ctx, w)
	record, _ := app.ReadRecord(w.ObjectMeta)
	for i := range services {
		state := "leads to the pods"
		if service := &services[i]; route.ServiceOwner(service) != "" || w.Size == 0 && record != nil && record.Redirected && app.CanRedirect(service) {
			state = "leads to the DLX"
		} else if record != nil && record.Redirected && app.CanRedirect(service) {
			state = "leads to the pods, and may lead to the DLX"
		}
		e.Services = append(e.Services, Part{services[i].Name, state})
	}
	return err
}

func (c *Client) addIngresses(ctx context.Context, e *Explanation, w *object.Workload) error {
	list, err := c.Clients.Typed.Networking.Ingresses(w.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for i := range list.Items {
		ingress := &list.Items[i]
		if at := slices.IndexFunc(e.Services, func(service Part) bool { return slices.Contains(route.Backends(ingress), service.Name) }); at >= 0 {
			state := "in front of service/" + e.Services[at].Name
			if route.Owner(ingress) != "" {
				state += ", and adds the name header"
			}
			e.Ingresses = append(e.Ingresses, Part{ingress.Name, state})
		}
	}
	return nil
}

func (c *Client) addWarnings(ctx context.Context, e *Explanation, w *object.Workload) error {
	list, err := c.Clients.Typed.Core.Events(w.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=" + corev1.EventTypeWarning})
	if err != nil {
		return err
	}
	// Events outlive their pods, so those are known by the names that controllers give them.
	const generated = `[bcdfghjklmnpqrstvwxz2456789]`
	suffix := map[string]string{
		object.Deployment: generated + `{6,10}(-` + generated + `{5})?`, object.StatefulSet: `\d+`, object.Job: `(\d+-)?` + generated + `{5}`,
	}
	child := regexp.MustCompile(`^` + regexp.QuoteMeta(w.Name) + `-` + cmp.Or(suffix[w.Kind.Name], suffix[object.Deployment]) + `$`)
	parts := map[string][]Part{w.Kind.Name: {{Name: w.Name}}, "Pod": e.Pods, "Service": e.Services, "Ingress": e.Ingresses}
	e.Warnings = diagnose.Warnings(slices.DeleteFunc(list.Items, func(event corev1.Event) bool {
		about := event.InvolvedObject
		named := slices.ContainsFunc(parts[about.Kind], func(part Part) bool { return part.Name == about.Name })
		return !named && (about.Kind != "Pod" && about.Kind != "ReplicaSet" || !child.MatchString(about.Name))
	}))
	return nil
}
