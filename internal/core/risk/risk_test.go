package risk

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/model"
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

func TestOwnedWorkloadNamesTheEntryThatWouldLetItSleep(t *testing.T) {
	t.Parallel()
	for owner, want := range map[metav1.TypeMeta]string{
		{APIVersion: "monitoring.coreos.com/v1", Kind: "Prometheus"}: ": to let it sleep, enrol prometheus/main instead, and add {name: prometheuses.monitoring.coreos.com} to the chart's kinds",
		{APIVersion: "example.com/v1", Kind: "Proxy"}:                `{name: proxies.example.com, sleep: {path: .spec.FIELD, value: VALUE}, podLabels: {instance: "{name}-proxy"}} to the chart's kinds`,
		{APIVersion: "batch/v1", Kind: "CronJob"}:                    "CronJob main owns it, and may undo a change of size",
	} {
		app := plainApp()
		app.Workload.PodLabels = map[string]string{"instance": "main-proxy", "tier": "edge"}
		app.Workload.OwnerReferences = []metav1.OwnerReference{{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: "main", Controller: new(true)}}
		if got := (owned{}).Find(app); !strings.HasSuffix(got, want) {
			t.Errorf("a %s's workload is told %q", owner.Kind, got)
		}
	}
}

func TestOperatorsStatefulSetThatDeletesItsVolumesIsARisk(t *testing.T) {
	t.Parallel()
	app := plainApp()
	app.Parts = []*model.Workload{{DeletesVolumes: true}}
	if found := Find(app, nil); len(found) != 1 || found[0].Name != "deletes-volumes" {
		t.Errorf("the risks are %v", found)
	}
}
