package observe

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/porttable"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file keeps the helpers of headless Services. One outlasts its redirect, so that a caller that has cached its
// address is still served, and goes with its DLX ports.

func (c *Cluster) indexHelpers() {
	c.Objects.Helpers = index.New(index.Options[*corev1.Service]{
		OnChange: onChange(c, func(helper *corev1.Service) {
			of, _ := stored.ReadHelper(helper) // One that cannot be read concerns no app.
			for _, w := range c.lookup(uidKey(of.Workload)) {
				c.notifyWorkload(w)
			}
		}),
	})
}

// helpedHosts returns a headless Service's hosts with the addresses of their helpers, and the helpers that are to be written.
func (c *Cluster) helpedHosts(s Service, ports *Ports) (hosts []routing.Host, writes []*corev1.Service) {
	for _, host := range s.Hosts {
		of := s.helperOf(host)
		blank := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: c.first.Namespace, Name: routing.HelperName(of), OwnerReferences: c.Install().Owners()}}
		current := c.Objects.Helpers.Get(blank.Namespace, blank.Name)
		switch wanted, done := routing.Helper(cmp.Or(current, blank), of, host.Ports, ports.Port); {
		case done:
			host.IPs = current.Spec.ClusterIPs
		case !slices.ContainsFunc(wanted.Spec.Ports, func(port corev1.ServicePort) bool { return port.TargetPort.IntVal == 0 }):
			writes = append(writes, wanted)
		}
		hosts = append(hosts, host)
	}
	return hosts, writes
}

// SpareHelpers returns those that no longer own a port in a table.
func (c *Cluster) SpareHelpers(table porttable.Table) []*corev1.Service {
	return slices.DeleteFunc(c.Objects.Helpers.All(), func(helper *corev1.Service) bool {
		of, newer := stored.ReadHelper(helper)
		owned := func(port corev1.ServicePort) bool { return table.Port(of.Claim(port.Name)) != 0 }
		return newer != nil || slices.ContainsFunc(helper.Spec.Ports, owned)
	})
}
