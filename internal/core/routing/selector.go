package routing

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/core/stored"
)

// Selector swaps the Service's selector and target ports for the DLX's, and saves the originals in an annotation.
const Selector Name = "selector"

type bySelector struct{}

func (bySelector) Traits() Traits { return Traits{Name: Selector, SelectsDLXPods: true, OneStep: true} }

func (bySelector) Suits(Route) bool { return true }

func (bySelector) Redirect(r Route, goal Goal) Route {
	if goal.Position != ProxyOnly {
		return r
	}
	r.Service = r.Service.DeepCopy()
	spec := &r.Service.Spec
	saved := stored.Redirect{Workload: goal.Workload, Selector: spec.Selector}
	for i, port := range spec.Ports {
		if IsTCP(port) {
			saved.Ports = append(saved.Ports, stored.SavedPort{DLX: goal.Ports[port.Name], Target: port.TargetPort})
			spec.Ports[i].TargetPort = intstr.FromInt32(goal.Ports[port.Name])
		}
	}
	spec.Selector = DLXLabels()
	saved.Mark(&r.Service.ObjectMeta)
	return r
}

func (bySelector) Restore(r Route) Route {
	if r.Service == nil {
		return r
	}
	saved, readable := stored.ReadRedirect(r.Service)
	if !readable || saved.Workload == "" {
		return r
	}
	r.Service = r.Service.DeepCopy()
	spec := &r.Service.Spec
	delete(r.Service.Annotations, stored.RedirectKey)
	delete(spec.Selector, stored.RedirectKey) // It is never the owner's.
	kept := 0
	for i, port := range spec.Ports {
		if at := slices.IndexFunc(saved.Ports, func(s stored.SavedPort) bool { return port.TargetPort == intstr.FromInt32(s.DLX) }); at >= 0 && IsTCP(port) {
			spec.Ports[i].TargetPort = saved.Ports[at].Target
			kept++
		}
	}
	spec.Selector = originalSelector(spec.Selector, saved.Selector, kept < len(saved.Ports))
	return r
}

// originalSelector takes the DLX's labels out of a selector. Helm 3 and kubectl apply merge the manifest's whole
// selector into them, and kubectl patch only a part; a write that also reset a targetPort came from a manifest.
func originalSelector(current, saved map[string]string, fromManifest bool) map[string]string {
	written := maps.Clone(current)
	for key, value := range DLXLabels() {
		if current[key] != value {
			fromManifest = true
		} else if saved[key] != value {
			delete(written, key)
		}
	}
	if fromManifest && !maps.Equal(current, DLXLabels()) {
		return written
	}
	merged := map[string]string{}
	maps.Copy(merged, saved)
	maps.Copy(merged, written)
	return merged
}
