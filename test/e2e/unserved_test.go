//go:build cluster

package e2e

import (
	"net/http"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/core/stored"
)

// This file has the requests that the DLX answers by itself, and those that it must not.

func TestMonitorsWriteWakesAnAppWhoseDeafPortsRefuseOnlyTheirOwnCallers(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(asleep, setting("stay-in-path", "true"), func(m *manifest) {
		ports := &m.services[0].Spec.Ports
		*ports = append(*ports, servicePort("deaf", 81, intstr.FromInt32(8081)), servicePort("misspelt", 82, intstr.FromString("htpp")))
	})
	prometheus := oneShot().with("User-Agent", "Prometheus/3.5.0")
	awaitAnswer(t, "a scrape is answered in the app's place",
		func() answer { return prometheus.do(t.Context(), http.MethodGet, s.address+"/metrics", nil) },
		func(a answer) bool { return a.phase == stored.PhaseAsleep })
	check(t, prometheus.echo(t.Context(), s.address+"/echo", 64).err)
	s.awaitDrowsy()

	// The hold timeout is at least the test's patience, so only a refusal ends these.
	refused := make(chan answer, 2)
	for _, port := range []string{":81", ":82"} {
		go func() { refused <- oneShot().do(t.Context(), http.MethodGet, s.address+port, nil) }()
	}
	for range 50 {
		s.call()
	}
	for range 2 {
		if a := <-refused; a.status != http.StatusBadGateway || a.header.Get("Torpor-Cause") != "refused" {
			t.Errorf("a port on which the pod does not listen gave %d with %q: %v", a.status, a.body, a.err)
		}
	}
}
