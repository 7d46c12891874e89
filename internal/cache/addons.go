package cache

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/torpor/torpor/internal/addon"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/risk"
)

// everywhereKey finds the objects that may bear on any app.
const everywhereKey = "everywhere"

func serviceKey(namespace, name string) string { return ownerKey(namespace, "service/"+name) }

func addonKeys(o *addon.Object) (keys []string) {
	for _, service := range o.Services {
		keys = append(keys, serviceKey(service.Namespace, service.Name))
	}
	switch o.Role {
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
		var client dynamic.ResourceInterface = c.Clients.Dynamic.Resource(kind.Resource)
		if !kind.ClusterScoped {
			client = c.Clients.Dynamic.Resource(kind.Resource).Namespace(c.first.Scope())
		}
		m := kube.NewMirror(client, kube.Source[*unstructured.Unstructured, *addon.Object]{
			What: kind.Resource.GroupResource().String(), Keep: kind.Read, Index: addonKeys, OnChange: changed,
		})
		c.addons, c.optional = append(c.addons, m), append(c.optional, &optionalMirror{mirror: m, resource: kind.Resource, client: client})
	}
}

// addonsOf returns the objects that may bear on a workload, by name.
func (c *Cache) addonsOf(w *model.Workload, services []Service) (found []*addon.Object) {
	keys := []string{everywhereKey, namespaceKey(w.Namespace)}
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
