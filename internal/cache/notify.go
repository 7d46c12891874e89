package cache

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/companion"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/routing"
	"github.com/torpor/torpor/internal/scaling"
)

// This file tells the subscribers which apps a change concerns.

func (c *Cache) notifyOwner(uid types.UID) {
	if uid != "" {
		c.notify(uid)
	}
}

func (c *Cache) notifyService(service *corev1.Service) {
	c.notifyOwner(routing.ServiceOwner(service))
	c.notifyStranded(service)
	for _, w := range c.selected(service) {
		c.notifyWorkload(w)
	}
}

// notifyNamed tells the apps whose pods a Service may select by a label that those get as they run.
func (c *Cache) notifyNamed(service *corev1.Service) {
	selector := selectorOf(service)
	var named []*model.Workload
	for _, m := range c.workloads() {
		named = append(named, selecting(m.Mirror, service.Namespace, selector)...)
	}
	for _, pod := range narrowest(c.pods, service.Namespace, selector) {
		if selects(selector, pod.Labels) {
			named = append(named, c.runners(pod)...)
		}
	}
	for _, w := range named {
		c.notify(w.UID)
	}
}

// notifySelecting tells the apps whose Services would also select a pod with these labels.
func (c *Cache) notifySelecting(namespace string, podLabels map[string]string) {
	for _, service := range selecting(c.services, namespace, model.AnyOrdinal(podLabels)) {
		if selects(selectorOf(service), labels.Set(podLabels)) {
			c.notifyService(service)
		}
	}
}

// notifyOperated tells the apps that an operator of this name calls.
func (c *Cache) notifyOperated(name string) {
	if name == companion.KEDAOperator {
		c.notify(Everything)
	}
	for _, m := range c.workloads() {
		if name != "" && scaling.CallingOperator(m.kind) == name {
			for _, w := range m.All() {
				c.notify(w.UID)
			}
		}
	}
}

func (c *Cache) notifyNamespace(namespace string) {
	for _, w := range c.lookup(namespaceKey(namespace)) {
		c.notify(w.UID)
	}
	for _, cron := range c.cronJobs.Lookup(namespaceKey(namespace)) {
		c.notify(cron.UID)
	}
}
