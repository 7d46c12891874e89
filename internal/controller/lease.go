// Package controller applies the life cycle's steps. Every DLX and autoscaler pod has one, and only the leader's runs:
// that of the pod that holds the install's Lease.
package controller

import (
	"context"

	"github.com/torpor/torpor/internal/cache"
	"github.com/torpor/torpor/internal/install"
	"github.com/torpor/torpor/internal/logs"
)

// RunLeaderElection competes for the Lease until ctx ends, and runs the controller whenever it holds it. It gives the Lease
// up only after its last write.
func RunLeaderElection(ctx context.Context, cache *cache.Cache, metrics *Metrics, log logs.Logger) {
	defer tellOfRefusals(cache, metrics, log)()
	install.Election{Clients: cache.Clients, Install: cache.Install, Lease: install.LeaseName, Log: log}.Run(ctx, func(term context.Context) {
		newController(cache, metrics, log).run(term)
	})
}
