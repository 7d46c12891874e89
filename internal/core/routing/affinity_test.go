package routing

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestStickySessionsAreKnownByTheirAnnotations(t *testing.T) {
	t.Parallel()
	for annotation, want := range map[[2]string]Affinity{
		{"nginx.ingress.kubernetes.io/affinity", "cookie"}:                                              ByForwarded,
		{"traefik.ingress.kubernetes.io/service.sticky.cookie", " True"}:                                ByForwarded,
		{"traefik.ingress.kubernetes.io/service.sticky.cookie", "false"}:                                BySource,
		{"alb.ingress.kubernetes.io/target-group-attributes", "a=b, stickiness.enabled = true"}:         ByForwarded,
		{"alb.ingress.kubernetes.io/target-group-attributes", "deregistration_delay.timeout_seconds=5"}: BySource,
	} {
		route := Route{
			Service:   &corev1.Service{Spec: corev1.ServiceSpec{SessionAffinity: corev1.ServiceAffinityClientIP}},
			Ingresses: []*networkingv1.Ingress{{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{annotation[0]: annotation[1]}}}},
		}
		if got := route.Affinity(); got != want {
			t.Errorf("%v gives %d, want %d", annotation, got, want)
		}
	}
}
