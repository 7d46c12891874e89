// Package workload changes the size of a Kubernetes workload safely, and waits for the result. It knows Deployments,
// StatefulSets, Jobs (whose size is their parallelism) and any kind with a scale subresource.
package workload

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/scaling"
)

// A Ref names one workload.
type Ref struct {
	// Kind is spelled as for kubectl: "deployment", "sts", "rollouts.argoproj.io". Empty means the one Deployment,
	// StatefulSet or Job that has the name.
	Kind      string
	Namespace string
	Name      string
}

// ParseRef reads NAME or KIND/NAME.
func ParseRef(namespace, text string) Ref {
	if kind, name, ok := strings.Cut(text, "/"); ok {
		return Ref{Kind: kind, Namespace: namespace, Name: name}
	}
	return Ref{Namespace: namespace, Name: text}
}

func refOf(w *model.Workload) Ref {
	return Ref{Kind: scaling.Spelling(w.Kind), Namespace: w.Namespace, Name: w.Name}
}

// String returns KIND/NAME, or NAME.
func (r Ref) String() string { return strings.TrimPrefix(r.Kind+"/"+r.Name, "/") }

// A Client changes the workloads of one cluster. It is safe for concurrent use.
type Client struct{ clients *kube.Clients }

// NewClient returns a client for the cluster that config names. It sends no request.
func NewClient(config *rest.Config) (*Client, error) {
	clients, err := kube.Connect(config)
	if err != nil {
		return nil, err
	}
	return &Client{clients}, nil
}

// Select returns the one workload that a label selector matches. It fails for none and for several.
// An empty kind searches Deployments, StatefulSets and Jobs.
func (c *Client) Select(ctx context.Context, kind, namespace, selector string) (Ref, error) {
	if parsed, err := labels.Parse(selector); err != nil {
		return Ref{}, fault.Wrap(err, fmt.Sprintf("%q is not a label selector such as app=shop", selector))
	} else if parsed.Empty() {
		return Ref{}, errors.New("the label selector is empty: give one such as app=shop")
	}
	found, err := kube.ListWorkloads(ctx, c.clients, kind, namespace, selector)
	if err != nil {
		return Ref{}, err
	}
	if len(found) == 0 {
		return Ref{}, fmt.Errorf("the selector %q matches no workload in %s: check the labels and the namespace", selector, namespace)
	}
	w, err := kube.OnlyOne(found, fmt.Sprintf("the selector %q", selector))
	if err != nil {
		return Ref{}, err
	}
	return refOf(w), nil
}

func (c *Client) get(ctx context.Context, ref Ref) (*model.Workload, error) {
	found, err := kube.FindWorkloads(ctx, c.clients, ref.Kind, ref.Namespace, ref.Name)
	if err != nil {
		return nil, err
	}
	return kube.OnlyOne(found, fmt.Sprintf("the name %q", ref.Name))
}
