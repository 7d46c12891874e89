package status

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/diagnose"
	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/finder"
	"github.com/torpor/torpor/internal/keepawake"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/netpol"
	"github.com/torpor/torpor/internal/routing"
	"github.com/torpor/torpor/internal/scaling"
	"github.com/torpor/torpor/pkg/workload"
)

// An Explanation is all that torpor why shows. Its JSON is a part of the CLI's contract.
type Explanation struct {
	App
	// Woke is what woke the app last, and Refused why the last request for sleep was refused.
	Woke        *Moment        `json:"woke,omitempty"`
	Refused     string         `json:"refused,omitempty"`
	RefusedCode keepawake.Code `json:"refusedCode,omitempty"`
	// GaveWay is its last sleep that made room for another.
	GaveWay *Moment `json:"gaveWay,omitempty"`
	// Failure is the last failed start, and Diagnosis what is wrong with the pods now.
	Failure   *Moment    `json:"failure,omitempty"`
	Diagnosis *Diagnosis `json:"diagnosis,omitempty"`
	// Problems are settings that cannot be read, a query that fails, and things that this account may not read.
	Problems  []string           `json:"problems"`
	Pods      []Part             `json:"pods"`
	Services  []Part             `json:"services"`
	Ingresses []Part             `json:"ingresses"`
	Warnings  []diagnose.Warning `json:"warnings"`
	// MissingPolicies are the NetworkPolicies to add, so that the DLX can stand in for the app.
	MissingPolicies []*networkingv1.NetworkPolicy `json:"missingPolicies,omitempty"`
	// PortForward says how to reach a pod with kubectl, if a Service's name would not.
	PortForward string `json:"portForward,omitempty"`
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
func Why(ctx context.Context, find *finder.Finder, ref workload.Ref) (*Explanation, error) {
	a, err := find.Enrolled(ctx, ref)
	if err != nil {
		return nil, err
	}
	e := &Explanation{
		App:      Describe(ctx, find, []*app.App{a})[0],
		Problems: append([]string{}, a.Settings.Unknown...), Pods: []Part{}, Services: []Part{}, Ingresses: []Part{}, Warnings: []diagnose.Warning{},
	}
	if a.Settings.Invalid != "" && !e.namesBadSetting {
		e.Problems = append(e.Problems, a.Settings.Invalid)
	}
	if r := a.Record; r != nil {
		e.Refused, e.RefusedCode = fault.Text(r.Refusal.Reason.Message), r.Refusal.Reason.Code
		if r.QueryFault != "" && !strings.Contains(e.Next, fault.Text(r.QueryFault)) {
			e.Problems = append(e.Problems, fault.Text(r.QueryFault))
		}
		for _, missing := range r.MissingPolicies {
			if policy, err := netpol.Manifest(missing, r.Install); err == nil {
				e.MissingPolicies = append(e.MissingPolicies, policy)
			} else {
				e.Problems = append(e.Problems, fault.Text(err.Error()))
			}
		}
		if r.LastWake.Exists() {
			e.Woke = &Moment{metav1.NewTime(r.LastWake.At), fault.Text(r.LastWake.Describe())}
		}
		if r.GaveWay.Exists() {
			e.GaveWay = &Moment{metav1.NewTime(r.GaveWay.At), fault.Text(r.GaveWay.Describe())}
		}
		if r.LastFailure.Exists() {
			e.Failure = &Moment{metav1.NewTime(r.LastFailure.At), fault.Text(r.LastFailure.Detail)}
		}
	}
	for _, part := range []struct {
		group, resource string
		add             func(context.Context, *finder.Finder, *Explanation, *model.Workload) error
	}{{"", "pods", addPods}, {"", "services", addServices}, {"networking.k8s.io", "ingresses", addIngresses}, {"", "events", addWarnings}} {
		if err := part.add(ctx, find, e, a.Workload); apierrors.IsForbidden(err) {
			e.Problems = append(e.Problems, fmt.Sprintf("this account may not read %s: add to its Role in %s the rule {apiGroups: [%q], resources: [%q], verbs: [\"list\"]}",
				part.resource, ref.Namespace, part.group, part.resource))
		} else if err != nil {
			return nil, fault.Wrap(err, "read the "+part.resource+" of "+a.Workload.Title())
		}
	}
	return e, nil
}

func addPods(ctx context.Context, find *finder.Finder, e *Explanation, w *model.Workload) error {
	pods, err := kube.ListPods(ctx, find.Clients, w)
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
	if finding := model.Diagnose(w, pods); finding.Detail != "" {
		record, _ := lifecycle.ReadRecord(w.ObjectMeta)
		e.Diagnosis = &Diagnosis{finding.Class, lifecycle.Final(record, finding), finding.Detail}
	}
	return err
}

func addServices(ctx context.Context, find *finder.Finder, e *Explanation, w *model.Workload) error {
	services, err := find.Services(ctx, w)
	record, _ := lifecycle.ReadRecord(w.ObjectMeta)
	for i := range services {
		state := "leads to the pods"
		service := &services[i]
		redirected := record != nil && record.Redirected() && (routing.CanRedirect(service) || routing.IsHeadless(service) && hasOwnSlice(ctx, find, service))
		if routing.ServiceOwner(service) != "" || w.Size == 0 && redirected {
			state = "leads to the DLX"
		} else if redirected {
			state = "leads to the pods, and may lead to the DLX"
		}
		if w.Size == 0 {
			e.PortForward = "For kubectl port-forward, run torpor wake first: it needs a pod"
		} else if routing.ServiceOwner(&services[i]) != "" {
			e.PortForward = lifecycle.ForwardHint(w)
		}
		e.Services = append(e.Services, Part{services[i].Name, state})
	}
	return err
}

// hasOwnSlice reports false for a Service whose slices cannot be read.
func hasOwnSlice(ctx context.Context, find *finder.Finder, service *corev1.Service) bool {
	list, err := find.Clients.Typed.Slices.EndpointSlices(service.Namespace).
		List(ctx, metav1.ListOptions{LabelSelector: routing.SliceSelector + "," + discoveryv1.LabelServiceName + "=" + service.Name})
	return err == nil && len(list.Items) > 0
}

func addIngresses(ctx context.Context, find *finder.Finder, e *Explanation, w *model.Workload) error {
	list, err := find.Clients.Typed.Networking.Ingresses(w.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for i := range list.Items {
		ingress := &list.Items[i]
		if at := slices.IndexFunc(e.Services, func(service Part) bool { return slices.Contains(routing.Backends(ingress), service.Name) }); at >= 0 {
			state := "in front of service/" + e.Services[at].Name
			if routing.Owner(ingress) != "" {
				state += ", and adds the name header"
			}
			e.Ingresses = append(e.Ingresses, Part{ingress.Name, state})
		}
	}
	return nil
}

func addWarnings(ctx context.Context, find *finder.Finder, e *Explanation, w *model.Workload) error {
	list, err := find.Clients.Typed.Core.Events(w.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=" + corev1.EventTypeWarning})
	if err != nil {
		return err
	}
	// Events outlive their pods, so those are known by the names that controllers give them.
	child := regexp.MustCompile(`^` + regexp.QuoteMeta(w.Name) + `-` + scaling.Of(w.Kind).Traits().ChildSuffix + `$`)
	parts := map[string][]Part{w.Kind.Name: {{Name: w.Name}}, "Pod": e.Pods, "Service": e.Services, "Ingress": e.Ingresses}
	e.Warnings = diagnose.Warnings(slices.DeleteFunc(list.Items, func(event corev1.Event) bool {
		about := event.InvolvedObject
		named := slices.ContainsFunc(parts[about.Kind], func(part Part) bool { return part.Name == about.Name })
		return !named && (about.Kind != "Pod" && about.Kind != "ReplicaSet" || !child.MatchString(about.Name))
	}))
	return nil
}
