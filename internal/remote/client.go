// Package remote reads and commands apps from outside the reconciler. It writes a wish on the workload, and watches the
// record for the outcome, so it needs no cache and no access to the install.
package remote

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nuclio/errors"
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
	found, err := c.Clients.Typed.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{})
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return metav1.ObjectMeta{}, nil
	} else if err != nil {
		return metav1.ObjectMeta{}, fault.Wrap(err, "read namespace "+namespace)
	}
	return found.ObjectMeta, nil
}

// Find returns the workload that ref names, enrolled or not. Where kinds share the name, an enrolled one comes first.
func (c *Client) Find(ctx context.Context, ref workload.Ref) (*cluster.App, error) {
	found, err := live.Named(ctx, c.Clients, ref.Kind, ref.Namespace, ref.Name)
	if err != nil {
		return nil, err
	}
	defaults, err := c.defaults(ctx, ref.Namespace)
	if err != nil {
		return nil, err
	}
	if known := slices.DeleteFunc(slices.Clone(found), func(w *object.Workload) bool { return !cluster.ReadApp(w, defaults).Known() }); len(known) > 0 {
		found = known
	}
	w, err := live.One(found, fmt.Sprintf("the name %q", ref.Name))
	if err != nil {
		return nil, err
	}
	if !w.Kind.Known() {
		return nil, errors.Errorf("%s cannot be an app: give a Deployment, a StatefulSet or a Job, or use torpor scale", w.Title())
	}
	return cluster.ReadApp(w, defaults), nil
}

// Enrolled is Find for an app that must be enrolled.
func (c *Client) Enrolled(ctx context.Context, ref workload.Ref) (*cluster.App, error) {
	a, err := c.Find(ctx, ref)
	switch {
	case err != nil:
		return nil, err
	case a.Workload.Finished() && !a.Known():
		return nil, errors.Errorf("%s has finished (%s), so it neither sleeps nor wakes: create a new Job", a.Workload.Title(), a.Workload.Job.End)
	case !a.Known():
		return nil, errors.Errorf("%s is not enrolled: run torpor enable %s -n %s", a.Workload.Title(), a.Workload, a.Workload.Namespace)
	}
	return a, nil
}

// Apps returns the known apps that a label selector matches, in order. An empty namespace means all.
func (c *Client) Apps(ctx context.Context, namespace, selector string) ([]*cluster.App, error) {
	found, err := live.List(ctx, c.Clients, "", namespace, selector)
	if err != nil {
		return nil, err
	}
	defaults := map[string]metav1.ObjectMeta{}
	if namespace != metav1.NamespaceAll {
		defaults[namespace], err = c.defaults(ctx, namespace)
	} else if list, failure := c.Clients.Typed.CoreV1().Namespaces().List(ctx, metav1.ListOptions{}); failure == nil {
		for _, item := range list.Items {
			defaults[item.Name] = item.ObjectMeta
		}
	} else if !apierrors.IsForbidden(failure) {
		err = fault.Wrap(failure, "list namespaces")
	}
	var apps []*cluster.App
	for _, w := range found {
		if a := cluster.ReadApp(w, defaults[w.Namespace]); a.Known() {
			apps = append(apps, a)
		}
	}
	slices.SortStableFunc(apps, func(a, b *cluster.App) int {
		return cmp.Or(cmp.Compare(a.Workload.Namespace, b.Workload.Namespace), cmp.Compare(a.Workload.Name, b.Workload.Name))
	})
	return apps, err
}

// unserved returns an error if it is certain that no install serves the app.
func (c *Client) unserved(ctx context.Context, w *object.Workload) error {
	all, err := install.List(ctx, c.Clients)
	if err == nil && install.Serving(all, w.Namespace, time.Now()) == nil {
		return errors.Errorf("%s: no Torpor serves that namespace: install the chart", w.Title())
	}
	return nil
}
