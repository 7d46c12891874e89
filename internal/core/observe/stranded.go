package observe

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file finds the Services that select the DLX, and have lost the annotation that says for whom.

func unmarkedKey(namespace string) string { return "unmarked " + namespace }

// Remarking returns the next write that gives one of an app's Services its annotation back, or nil.
func (c *Cluster) Remarking(a *app.App) *routing.Write {
	for i := 0; a.Record != nil && i < len(a.Record.Originals); i++ {
		original := a.Record.Originals[i]
		if service := c.Objects.Services.Get(a.Workload.Namespace, original.Service); service != nil {
			if write := routing.Remark(service, original, a.Workload.UID); write != nil {
				return write
			}
		}
	}
	return nil
}

// stranded names such a Service that leads to a DLX port of a workload's, or returns "".
func (c *Cluster) stranded(w *model.Workload) string {
	table := c.Ports()
	for _, service := range sorted(c.Objects.Services.Lookup(unmarkedKey(w.Namespace))) {
		if slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
			own := table.Port(stored.NewClaim(w.UID, service.Name, port.Name, ""))
			return own != 0 && (port.TargetPort.IntVal == own || port.TargetPort.IntVal == c.Install().SharedPort)
		}) {
			return service.Name
		}
	}
	return ""
}

// notifyStranded tells the app whose DLX port such a Service leads to.
func (c *Cluster) notifyStranded(service *corev1.Service) {
	if routing.SelectsDLXUnmarked(service) {
		for _, port := range service.Spec.Ports {
			c.notifyPortOwner(c.Ports().Claims[port.TargetPort.IntVal])
		}
	}
}
