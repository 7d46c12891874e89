package cache

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/ownership"
	"github.com/torpor/torpor/internal/porttable"
	"github.com/torpor/torpor/internal/routing"
	"github.com/torpor/torpor/internal/stored"
)

// This file keeps the helpers of headless Services. One outlasts its redirect, so that a caller that has cached its
// address is still served, and goes with its DLX ports.

// A HelperWrite creates a helper, or changes one.
type HelperWrite = routing.Change[corev1.Service]

func (c *Cache) mirrorHelpers() {
	c.helpers = kube.NewMirror(c.Clients.Typed.Core.Services(c.first.Namespace), kube.Source[*corev1.Service, *corev1.Service]{
		What: "the helpers of headless Services", Labels: routing.HelperSelector, Keep: trim[*corev1.Service],
		OnChange: onChange(c, func(helper *corev1.Service) {
			of, _ := stored.ReadHelper(helper) // One that cannot be read concerns no app.
			for _, w := range c.lookup(uidKey(of.Workload)) {
				c.notifyWorkload(w)
			}
		}),
	})
}

// helpedHosts returns a headless Service's hosts with the addresses of their helpers, and the writes that those need.
func (c *Cache) helpedHosts(s Service, ports *Ports) (hosts []routing.Host, writes []HelperWrite) {
	for _, host := range s.Hosts {
		of := s.helperOf(host)
		blank := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: c.first.Namespace, Name: routing.HelperName(of), OwnerReferences: c.Install().Owners()}}
		current := c.helpers.Get(blank.Namespace, blank.Name)
		switch wanted, done := routing.Helper(cmp.Or(current, blank), of, host.Ports, ports.Port); {
		case done:
			host.IPs = current.Spec.ClusterIPs
		case !slices.ContainsFunc(wanted.Spec.Ports, func(port corev1.ServicePort) bool { return port.TargetPort.IntVal == 0 }):
			writes = append(writes, HelperWrite{Before: current, After: wanted})
		}
		hosts = append(hosts, host)
	}
	return hosts, writes
}

// SaveHelper makes one write, and shows its result in the cache at once.
func (c *Cache) SaveHelper(ctx context.Context, write HelperWrite) error {
	client, helper := c.Clients.Typed.Core.Services(c.first.Namespace), write.After
	var err error
	if write.Before == nil {
		helper, err = client.Create(ctx, helper, metav1.CreateOptions{FieldManager: ownership.FieldManager})
	} else {
		helper.ManagedFields = nil // The cache's are trimmed. With none given, the server keeps its own.
		helper, err = client.Update(ctx, helper, metav1.UpdateOptions{FieldManager: ownership.FieldManager})
	}
	if err != nil {
		return fault.Wrap(err, "write the helper service/"+write.After.Name+" in "+c.first.Namespace)
	}
	c.helpers.Put(trim(helper))
	return nil
}

// DeleteSpareHelpers deletes those that no longer own a port in the table.
func (c *Cache) DeleteSpareHelpers(ctx context.Context, table porttable.Table) error {
	for _, helper := range c.helpers.All() {
		of, newer := stored.ReadHelper(helper)
		if newer != nil || slices.ContainsFunc(helper.Spec.Ports, func(port corev1.ServicePort) bool { return table.Port(of.Claim(port.Name)) != 0 }) {
			continue
		}
		err := c.Clients.Typed.Core.Services(helper.Namespace).Delete(ctx, helper.Name, *metav1.NewRVDeletionPrecondition(helper.ResourceVersion))
		if err != nil && !apierrors.IsNotFound(err) {
			return fault.Wrap(err, "delete the helper service/"+helper.Name+" in "+helper.Namespace)
		}
		c.helpers.Drop(helper)
	}
	return nil
}
