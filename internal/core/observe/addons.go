package observe

import (
	"slices"

	"github.com/torpor/torpor/internal/core/addon"
	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/risk"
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

func (c *Cluster) indexAddons() {
	changed := onChange(c, func(o *addon.Object) {
		for _, service := range o.Services {
			c.notifyNamespace(service.Namespace)
		}
		if c.notifyNamespace(o.Namespace); slices.Contains(addonKeys(o), everywhereKey) {
			c.Changes.Everything.ring()
		}
	})
	for range addon.Kinds() {
		c.Objects.Addons = append(c.Objects.Addons, index.New(index.Options[*addon.Object]{Keys: addonKeys, OnChange: changed}))
	}
}

// addonsOf returns the objects that may bear on a workload, by name.
func (c *Cluster) addonsOf(w *model.Workload, services []Service) (found []*addon.Object) {
	keys := []string{everywhereKey, namespaceKey(w.Namespace)}
	for _, s := range services {
		keys = append(keys, serviceKey(s.Namespace, s.Name))
	}
	for _, m := range c.Objects.Addons {
		for _, key := range keys {
			found = append(found, sorted(m.Lookup(key))...)
		}
	}
	return found
}

// programs returns the readers of endpoints that run, in the order of their pods' names.
func (c *Cluster) programs() (all []model.Program) {
	for _, pod := range model.SortPods(c.Objects.Pods.Lookup(programKey)) {
		if !pod.Ended {
			all = append(all, *pod.Program)
		}
	}
	return all
}
