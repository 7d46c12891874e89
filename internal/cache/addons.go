package cache

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/torpor/torpor/internal/addon"
	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/risk"
)

const (
	// addonCheck is how often a cluster is asked for the kinds that it has lacked so far.
	addonCheck = 10 * time.Second
	// refusalLasts is how long a kind that the account may not read is not asked for again.
	refusalLasts = 5 * time.Minute
	// everywhereKey finds the objects that may bear on any app.
	everywhereKey = "everywhere"
)

// An addonMirror is empty until the cluster has its kind, and the account may read that.
type addonMirror struct {
	*kube.Mirror[*addon.Object]
	kind   addon.Kind
	client dynamic.ResourceInterface
	// started and refused belong to whoever starts it.
	started bool
	refused time.Time
}

func serviceKey(namespace, name string) string { return ownerKey(namespace, "service/"+name) }

func addonKeys(o *addon.Object) (keys []string) {
	for _, service := range o.Services {
		keys = append(keys, serviceKey(service.Namespace, service.Name))
	}
	switch o.Role {
	case addon.Scaler:
		keys = append(keys, ownerKey(o.Namespace, o.Target))
	case addon.Class, addon.Firewall, addon.Authentication, addon.Authorization:
		if o.Namespace == "" || o.Namespace == risk.IstioRoot && o.Role != addon.Firewall {
			return []string{everywhereKey}
		}
		keys = append(keys, namespaceKey(o.Namespace))
	case addon.Route, addon.Hook:
	}
	return keys
}

func (c *Cache) mirrorAddons() {
	changed := onChange(c, func(o *addon.Object) {
		for _, service := range o.Services {
			c.notifyNamespace(service.Namespace)
		}
		if c.notifyNamespace(o.Namespace); slices.Contains(addonKeys(o), everywhereKey) {
			c.notify(Everything)
		}
	})
	for _, kind := range addon.Kinds() {
		m := &addonMirror{kind: kind, client: c.Clients.Dynamic.Resource(kind.Resource)}
		if !kind.ClusterScoped {
			m.client = c.Clients.Dynamic.Resource(kind.Resource).Namespace(c.first.Scope())
		}
		m.Mirror = kube.NewMirror(m.client, kube.Source[*unstructured.Unstructured, *addon.Object]{
			What: kind.Resource.GroupResource().String(), Keep: kind.Read, Index: addonKeys, OnChange: changed,
		})
		c.addons = append(c.addons, m)
	}
}

// startAddons watches each kind from the moment that the cluster has it.
func (c *Cache) startAddons(ctx context.Context) error {
	if err := c.startNewAddons(ctx); err != nil {
		return err
	}
	c.running.Go(func() {
		_ = wait.PollUntilContextCancel(ctx, addonCheck, false, func(context.Context) (bool, error) {
			_ = c.startNewAddons(ctx) // The next round tries again.
			return false, nil
		})
	})
	return nil
}

func (c *Cache) startNewAddons(ctx context.Context) error {
	var groups metav1.APIGroupList
	if err := c.Clients.Typed.Discovery.RESTClient().Get().AbsPath("/apis").Do(ctx).Into(&groups); err != nil {
		return fault.Wrap(err, "list the cluster's API groups")
	}
	var starting errgroup.Group
	for _, m := range c.addons {
		served := slices.ContainsFunc(groups.Groups, func(group metav1.APIGroup) bool { return group.Name == m.kind.Resource.Group })
		if !served || m.started || time.Since(m.refused) < refusalLasts {
			continue
		}
		starting.Go(func() error {
			// A watch that fails would fill the log.
			switch _, err := m.client.List(ctx, metav1.ListOptions{Limit: 1}); {
			case apierrors.IsForbidden(err):
				m.refused = time.Now()
				return nil
			case apierrors.IsNotFound(err):
				return nil
			case err != nil:
				return fault.Wrap(err, "list "+m.kind.Resource.GroupResource().String())
			}
			err := m.Start(ctx, &c.running)
			m.started = err == nil
			return err
		})
	}
	return starting.Wait()
}

// addonsOf returns the objects that may bear on a workload, by name.
func (c *Cache) addonsOf(w *model.Workload, services []Service) (found []*addon.Object) {
	keys := []string{everywhereKey, namespaceKey(w.Namespace), ownerKey(w.Namespace, w.String())}
	for _, s := range services {
		keys = append(keys, serviceKey(s.Namespace, s.Name))
	}
	for _, m := range c.addons {
		for _, key := range keys {
			found = append(found, sorted(m.Lookup(key))...)
		}
	}
	return found
}

// programs returns the readers of endpoints that run, in the order of their pods' names.
func (c *Cache) programs() (all []model.Program) {
	for _, pod := range model.SortPods(c.pods.Lookup(programKey)) {
		if !pod.Ended {
			all = append(all, *pod.Program)
		}
	}
	return all
}
