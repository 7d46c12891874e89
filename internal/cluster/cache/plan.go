package cache

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/install"
)

// OpenForPlan returns a cache for a person's account, of all that bears on a namespace, or on all for an empty one. It goes by
// the install that serves that, or else by one with the chart's defaults. It takes the workloads that enrolled picks
// for enrolled. forbidden says what the account may not read.
func OpenForPlan(
	ctx context.Context, clients *kube.Clients, namespace string, enrolled func(*app.App) bool,
) (c *Cache, forbidden []string, err error) {
	installs, err := leases.List(ctx, clients, namespace)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, nil, err
	}
	in := install.Serving(installs, cmp.Or(namespace, install.AllNamespaces), time.Now())
	if in == nil {
		in = install.New("torpor-system", install.DefaultSpec(""))
		in.Placeholder.Image = "torpor"
	}
	// An ingress controller's version, and an app's callers, are in other namespaces.
	scope := in.Scope()
	_, err = clients.Typed.Core.Pods(scope).List(ctx, metav1.ListOptions{Limit: 1})
	if apierrors.IsForbidden(err) && namespace != metav1.NamespaceAll {
		scope, forbidden = namespace, []string{"other namespaces"}
	} else if err != nil {
		return nil, nil, fault.Wrap(err, "list pods")
	}
	c = newCache(clients, in, scope)
	c.Pretend(enrolled)
	var mu sync.Mutex
	c.refused = func(m mirror) {
		mu.Lock()
		defer mu.Unlock()
		if slices.Contains(c.decisive, m) {
			forbidden = append(forbidden, m.What())
		}
	}
	err = c.fill(ctx)
	slices.Sort(forbidden)
	return c, forbidden, err
}
