package routing

import (
	"math"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/model"
)

func TestHeadlessServiceHasAHostForEachNameOfItsPods(t *testing.T) {
	t.Parallel()
	service := shop()
	service.Spec.ClusterIP = corev1.ClusterIPNone
	for want, names := range map[string]model.PodNames{
		"db-0=db-0 db-1=db-1": {Subdomain: "shop", Numbered: true},
		"db-5=db-5 db-6=db-6": {Subdomain: "shop", Numbered: true, First: 5},
		"set/db=fixed":        {Subdomain: "shop", Hostname: "fixed"},
		"set/db=":             {Subdomain: "another", Numbered: true},
	} {
		w := &model.Workload{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Kind: model.Kind{Name: "Set"}, Names: names, Ports: []corev1.ContainerPort{
			{Name: "http", ContainerPort: 8080, Protocol: corev1.ProtocolTCP}, {ContainerPort: 7000, Protocol: corev1.ProtocolTCP}, {ContainerPort: 7001, Protocol: corev1.ProtocolUDP},
		}}
		var got []string
		for _, host := range Hosts(service, w, 2) {
			if got = append(got, host.Name+"="+host.Hostname); !slices.Equal(host.Ports, []int32{7000, 8080, 9000}) {
				t.Errorf("%s has the ports %v", host.Name, host.Ports)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if n := len(Hosts(service, w, math.MaxInt32)); n > MostHosts+1 {
			t.Errorf("a huge size makes %d hosts", n)
		}
	}
}
