package observe

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/companion"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/scaling"
)

// This file tells the subscribers which apps a change concerns.

func (c *Cluster) notify(uid types.UID) {
	if uid != "" {
		c.Changes.Workload.Publish(uid)
	}
}

func (c *Cluster) notifyService(service *corev1.Service) {
	c.notify(routing.ServiceOwner(service))
	c.notifyStranded(service)
	for _, w := range c.selected(service) {
		c.notifyWorkload(w)
	}
}

// notifyNamed tells the apps whose pods a Service may select by a label that those get as they run.
func (c *Cluster) notifyNamed(service *corev1.Service) {
	selector := selectorOf(service)
	var named []*model.Workload
	for _, m := range c.Kinds() {
		named = append(named, selecting(m.Table, service.Namespace, selector)...)
	}
	for _, pod := range narrowest(c.Objects.Pods, service.Namespace, selector) {
		if selects(selector, pod.Labels) {
			named = append(named, c.runners(pod)...)
		}
	}
	for _, w := range named {
		c.notify(w.UID)
	}
}

// notifySelecting tells the apps whose Services would also select a pod with these labels.
func (c *Cluster) notifySelecting(namespace string, podLabels map[string]string) {
	for _, service := range selecting(c.Objects.Services, namespace, model.AnyOrdinal(podLabels)) {
		if selects(selectorOf(service), labels.Set(podLabels)) {
			c.notifyService(service)
		}
	}
}

// notifyOperated tells the apps that an operator of this name calls.
func (c *Cluster) notifyOperated(name string) {
	if name == companion.KEDAOperator {
		c.Changes.Everything.ring()
	}
	for _, m := range c.Kinds() {
		if name != "" && scaling.CallingOperator(m.Kind) == name {
			for _, w := range m.All() {
				c.notify(w.UID)
			}
		}
	}
}

func (c *Cluster) notifyNamespace(namespace string) {
	for _, w := range c.lookup(namespaceKey(namespace)) {
		c.notify(w.UID)
	}
	for _, cron := range c.Objects.CronJobs.Lookup(namespaceKey(namespace)) {
		c.Changes.CronJob.Publish(cron.UID)
	}
}
