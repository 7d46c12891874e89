package risk

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/model"
)

func plainApp() App {
	return App{Workload: &model.Workload{}, Services: []*corev1.Service{{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Protocol: corev1.ProtocolTCP}}}}}}
}

func TestEveryCheckIsNamedAndPassesAPlainApp(t *testing.T) {
	t.Parallel()
	named := map[Name]bool{"": true}
	for _, check := range Checks() {
		traits := check.Traits()
		if detail := check.Find(plainApp()); named[traits.Name] || traits.Meaning == "" || detail != "" {
			t.Errorf("%T has the traits %+v, and finds %q", check, traits, detail)
		}
		named[traits.Name] = true
	}
}

func TestRisksComeGravestFirstWithoutTheAccepted(t *testing.T) {
	t.Parallel()
	app := plainApp()
	app.Workload.Namespace, app.BlindTo, app.Services[0].Spec.ClusterIP = metav1.NamespaceSystem, "all", corev1.ClusterIPNone
	var got []string
	for _, found := range Find(app, []Name{"no-waker"}) {
		got = append(got, fmt.Sprint(found.Name, " ", found.Acceptable))
	}
	if want := []string{"kube-system false", "network-policy true", "headless true"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
