// Package remote reads and commands apps from outside the reconciler. It writes a wish on the workload, and watches the
// record for the outcome, so it needs no cache and no access to the install.
package remote

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/cluster"
	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/install"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/live"
	"github.com/torpor/torpor/internal/object"
	"github.com/torpor/torpor/pkg/workload"
)

// A Client is safe for concurrent use.
type Client struct {
	Clients   *kube.Clients
	Workloads *workload.Client
	// Progress, if set, is told what a wait is waiting for.
	Progress func(string)
	// Warn, if set, is told of what may surprise. It must be safe for concurrent use.
	Warn func(string)
}

// New returns a client. It sends no request.
func New(clients *kube.Clients) (*Client, error) {
	workloads, err := workload.NewClient(clients.Config)
	return &Client{Clients: clients, Workloads: workloads}, err
}

// defaults returns a Namespace's metadata. An account that may not read it sees no defaults.
func (c *Client) defaults(ctx context.Context, namespace string) (metav1.ObjectMeta, error) {
	found, err := c.Clients.Typed.Core.Namespaces().Get(ctx, namespace, metav1.GetOptions{})
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return metav1.ObjectMeta{}, nil
	} else if err != nil {
		return metav1.ObjectMeta{}, fault.Wrap(err, "read namespace "+namespace)
	}
	return found.ObjectMeta, nil
}

// furtherKinds returns the kinds that the installs add to the known ones. An account that may read no install sees none.
func (c *Client) furtherKinds(ctx context.Context, namespace string) (kinds []object.Kind) {
	all, _ := install.List(ctx, c.Clients, namespace) // Any other failure shows in the next request too.
	for _, in := range all {
		for _, kind := range in.Further() {
			known := slices.ContainsFunc(kinds, func(other object.Kind) bool { return other.Spelling() == kind.Spelling() })
			if !known && (namespace == metav1.NamespaceAll || in.Covers(namespace)) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

// Find returns the workload that ref names, enrolled or not. Where kinds share the name, an enrolled one comes first.
func (c *Client) Find(ctx context.Context, ref workload.Ref) (*cluster.App, error) {
	if IsGroup(ref) {
		return nil, fmt.Errorf("%s names a group, and one app is needed here: torpor status %s lists them", ref, ref)
	}
	further := c.furtherKinds(ctx, ref.Namespace)
	found, err := live.Named(ctx, c.Clients, ref.Kind, ref.Namespace, ref.Name, further...)
	if err != nil {
		return nil, err
	}
	defaults, err := c.defaults(ctx, ref.Namespace)
	if err != nil {
		return nil, err
	}
	if known := slices.DeleteFunc(slices.Clone(found), func(w *object.Workload) bool { return !cluster.ReadApp(w, defaults, further).Known() }); len(known) > 0 {
		found = known
	}
	w, err := live.One(found, fmt.Sprintf("the name %q", ref.Name))
	if err != nil {
		return nil, err
	}
	if !w.Kind.Inline() {
		return nil, fmt.Errorf("%s cannot be an app: add %s to the chart's kinds, or use torpor scale", w.Title(), w.Kind.Resource.GroupResource())
	}
	return cluster.ReadApp(w, defaults, further), nil
}

// Enrolled is Find for an app that must be enrolled.
func (c *Client) Enrolled(ctx context.Context, ref workload.Ref) (*cluster.App, error) {
	a, err := c.Find(ctx, ref)
	switch {
	case err != nil:
		return nil, err
	case a.Workload.Finished() && !a.Known():
		return nil, fmt.Errorf("%s has finished (%s), so it neither sleeps nor wakes: create a new Job", a.Workload.Title(), a.Workload.Job.End)
	case !a.Known():
		return nil, fmt.Errorf("%s is not enrolled: run torpor enable %s -n %s", a.Workload.Title(), a.Workload, a.Workload.Namespace)
	}
	return a, nil
}

// Apps returns the known apps that a label selector matches, in order. An empty namespace means all.
func (c *Client) Apps(ctx context.Context, namespace, selector string) ([]*cluster.App, error) {
	all, err := c.workloads(ctx, namespace, selector)
	return slices.DeleteFunc(all, func(a *cluster.App) bool { return !a.Known() }), err
}

// workloads is Apps with those that are not enrolled.
func (c *Client) workloads(ctx context.Context, namespace, selector string) ([]*cluster.App, error) {
	further := c.furtherKinds(ctx, namespace)
	found, err := live.List(ctx, c.Clients, "", namespace, selector, further...)
	if err != nil {
		return nil, err
	}
	defaults := map[string]metav1.ObjectMeta{}
	if namespace != metav1.NamespaceAll {
		defaults[namespace], err = c.defaults(ctx, namespace)
	} else if list, failure := c.Clients.Typed.Core.Namespaces().List(ctx, metav1.ListOptions{}); failure == nil {
		for _, item := range list.Items {
			defaults[item.Name] = item.ObjectMeta
		}
	} else if !apierrors.IsForbidden(failure) {
		err = fault.Wrap(failure, "list namespaces")
	}
	slices.SortFunc(found, object.Compare)
	apps := make([]*cluster.App, len(found))
	for i, w := range found {
		apps[i] = cluster.ReadApp(w, defaults[w.Namespace], further)
	}
	return apps, err
}

// unserved returns an error if it is certain that no install serves the app.
func (c *Client) unserved(ctx context.Context, w *object.Workload) error {
	all, err := install.List(ctx, c.Clients)
	if err == nil && install.Serving(all, w.Namespace, time.Now()) == nil {
		return fmt.Errorf("%s: no Torpor serves that namespace: install the chart", w.Title())
	}
	return nil
}
