package doctor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

func TestSleepingAppIsCheckedByWhereItsServiceLeads(t *testing.T) {
	t.Parallel()
	own := corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "shop"}, Spec: corev1.ServiceSpec{
		Selector: map[string]string{"app": "shop"}, IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol}, Ports: []corev1.ServicePort{{Protocol: "TCP", Port: 80}},
	}}
	write := func(way routing.Name, replicas ...*model.Pod) routing.Write {
		return routing.Route{Service: &own}.Writes(routing.Goal{Position: routing.ProxyOnly, Routing: way, Workload: "uid", Ports: map[string]int32{"": 20000}, Replicas: replicas})[0]
	}
	swapped := *write(routing.Selector).Service.After
	original, _ := routing.SavedOriginal(&swapped)
	unmarked := *swapped.DeepCopy()
	unmarked.Annotations = nil
	a := &app.App{
		Workload: &model.Workload{PodLabels: own.Spec.Selector},
		Record:   new(lifecycle.FromStored(stored.Record{Phase: stored.PhaseAsleep, Originals: []stored.Original{original}})),
	}
	for name, c := range map[string]struct {
		service  corev1.Service
		slices   []discoveryv1.EndpointSlice
		problems int
	}{
		"a swapped selector":      {swapped, nil, 0},
		"a slice with a DLX":      {own, []discoveryv1.EndpointSlice{*write(routing.Slice, &model.Pod{Ready: true, IPs: []string{"10.0.0.1"}}).Slice.After}, 0},
		"a slice without one":     {own, []discoveryv1.EndpointSlice{*write(routing.Slice).Slice.After}, 1},
		"no slice":                {own, nil, 1},
		"an annotation that went": {unmarked, nil, 2},
	} {
		var found findings
		routes, problems := newRoutes([]corev1.Service{c.service}, c.slices), 0
		found.checkStranded(routes, nil)
		found.checkApp(a, routes)
		for _, finding := range found {
			if finding.Level == Problem {
				problems++
			}
		}
		if problems != c.problems {
			t.Errorf("%s: %+v", name, found)
		}
	}
}
