package routing

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/core/stored"
)

// This file has the Services that selector routing has changed, and whose annotation has since been removed or damaged.

// SelectsDLXUnmarked reports whether a Service selects the DLX's pods, and nothing on it says that Torpor has had it do so.
// Only its target ports tell such a Service from one that someone has made for the DLX itself.
func SelectsDLXUnmarked(service *corev1.Service) bool {
	for key, value := range DLXLabels() {
		if labels.Set(service.Spec.Selector).Get(key) != value {
			return false
		}
	}
	saved, readable := stored.ReadRedirect(service)
	return !IsHelper(service) && Unreadable(service) == nil && (!readable || saved.Workload == "")
}

// SavedOriginal returns what a Service's annotation has of its selector and ports, and whether it has that.
func SavedOriginal(service *corev1.Service) (stored.Original, bool) {
	saved, readable := stored.ReadRedirect(service)
	return stored.Original{Service: service.Name, Selector: saved.Selector, Ports: saved.Ports}, readable && len(saved.Selector) > 0
}

// Remark returns the write that gives a Service its annotation back, or nil if it has that or the copy is not of its redirect.
func Remark(service *corev1.Service, original stored.Original, workload types.UID) *Write {
	if !SelectsDLXUnmarked(service) || !slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
		return slices.ContainsFunc(original.Ports, func(saved stored.SavedPort) bool { return port.TargetPort == intstr.FromInt32(saved.DLX) })
	}) {
		return nil
	}
	marked := service.DeepCopy()
	stored.Redirect{Workload: workload, Selector: original.Selector, Ports: original.Ports}.Mark(&marked.ObjectMeta)
	return &Write{Service: &Change[corev1.Service]{service, marked}}
}
