// Package actions is what commands do to apps: enable, disable, sleep, wake, and restore them all. An action writes on
// the workload and watches the record for the controller's answer, so it needs no cache and no access to the install.
package actions

import (
	"context"
	"fmt"
	"time"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/pkg/workload"
)

// A Client is safe for concurrent use.
type Client struct {
	*lookup.Finder
	Workloads *workload.Client
	// Progress, if set, is told what a wait is waiting for.
	Progress func(string)
	// Warn, if set, is told of what may surprise. It must be safe for concurrent use.
	Warn func(string)
}

// New returns a client. It sends no request.
func New(clients *kube.Clients) (*Client, error) {
	workloads, err := workload.NewClient(clients.Config)
	return &Client{Finder: &lookup.Finder{Clients: clients}, Workloads: workloads}, err
}

// unserved returns an error if it is certain that no install serves the app.
func (c *Client) unserved(ctx context.Context, w *model.Workload) error {
	all, err := leases.List(ctx, c.Clients)
	if err == nil && install.Serving(all, w.Namespace, time.Now()) == nil {
		return fmt.Errorf("%s: no Torpor serves that namespace: install the chart", w.Title())
	}
	return nil
}
