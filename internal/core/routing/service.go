package routing

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/stored"
)

// DLXLabels returns the labels of the DLX's pods.
func DLXLabels() map[string]string { return map[string]string{"app": "scaler", "component": "dlx"} }

// CanRedirect reports whether connections to the Service's own address can be led to the DLX.
func CanRedirect(service *corev1.Service) bool {
	return !IsHeadless(service) && slices.ContainsFunc(service.Spec.Ports, IsTCP)
}

// IsTCP reports whether the DLX can serve the port.
func IsTCP(port corev1.ServicePort) bool { return port.Protocol == corev1.ProtocolTCP }

// ServiceOwner returns the workload for which the Service leads to the DLX alone, or "".
func ServiceOwner(service *corev1.Service) types.UID {
	return cmp.Or(Owner(service), types.UID(service.Spec.Selector[stored.RedirectKey]))
}

// Original returns the Service as its owner wants it: without Torpor's changes, and with all that the owner has written
// since. It returns service itself if Torpor has not changed it.
func Original(service *corev1.Service) *corev1.Service {
	return Route{Service: service}.original().Service
}
