//go:build cluster

package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/core/stored"
)

func TestStickyCallerKeepsItsPod(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, sticky := range map[string]func(*corev1.Service){
		"client-ip": func(service *corev1.Service) { service.Spec.SessionAffinity = corev1.ServiceAffinityClientIP },
		"traefik": func(service *corev1.Service) {
			service.Annotations = map[string]string{"traefik.ingress.kubernetes.io/service.sticky.cookie": "true"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newNamespace(t).deploy(size(2), func(m *manifest) { sticky(m.services[0]) })
			client, address := oneShot(), s.address
			s.await("has both pods", func(now state) bool { return now.serving() == 2 })
			s.awaitDrowsy()
			if name == "traefik" {
				s.create(s.ingress(""))
				check(t, beside.startTraefik())
				client, address = client.with("Host", s.Name+".test"), traefikAddress()
				eventually(t, "Traefik leads to the app", func() bool {
					return client.with("User-Agent", "kube-probe/test").do(t.Context(), http.MethodGet, address, nil).pod != ""
				})
			}
			// session lasts longer than a hand-back would take, and returns the DLX pods that it has passed.
			session := func() map[string]bool {
				pods, replicas := map[string]bool{}, map[string]bool{}
				for range 40 {
					a := client.echo(t.Context(), address+"/echo", 8<<10)
					check(t, a.err)
					if cookie, _, _ := strings.Cut(a.header.Get("Set-Cookie"), ";"); cookie != "" {
						client = client.with("Cookie", cookie)
					}
					pods[a.pod], replicas[a.peer] = true, true
					awaitClock(t, time.Now().Add(2*settle/40))
				}
				if len(pods) != 1 {
					t.Errorf("one caller was answered by %v", pods)
				}
				return replicas
			}
			// The fake nodes' Services have no affinity of their own.
			if replicas := session(); isNative() && name == "client-ip" && len(replicas) < 2 {
				t.Errorf("the caller has passed only %v", replicas)
			}
			if name == "traefik" {
				wantText(t, s.torpor("why", s.Name), "For kubectl port-forward, name deployment/"+s.Name)
				s.awaitEvent("Drowsy", "kubectl port-forward")
				s.torpor("sleep", s.Name)
				session()
				if now := s.state(); now.Phase != stored.PhaseDrowsy {
					t.Errorf("after a wake it is %s", now.Phase)
				}
			}
		})
	}
}
