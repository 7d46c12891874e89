//go:build cluster

package e2e

import (
	"net/http"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file checks that every Service which worked without Torpor still does.

func TestNative_PodsThatMeetThroughAServiceBeforeTheyAreReadyWake(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(size(2), neverIdle, inPath, func(m *manifest) {
		join := m.service("-join", servicePort("peer", 7000, intstr.FromInt32(7000)))
		join.Spec.PublishNotReadyAddresses, m.services = true, append(m.services, join)
		m.template.Spec.TerminationGracePeriodSeconds = new(int64(1))
		shell(`mkdir -p /tmp/www; hostname >/tmp/www/index.html; httpd -p 7000 -h /tmp/www
			until timeout 1 wget -q -O - http://` + join.Name + `:7000/ | grep -v $(hostname); do sleep 0.2; done
			exec httpd -f -p 8080 -h /tmp/www`)(m)
	})
	s.awaitRolledOut()
	s.torpor("sleep", s.Name)
	if a := oneShot().do(t.Context(), http.MethodGet, s.address, nil); a.status != http.StatusOK {
		t.Fatalf("the caller got %d: %v", a.status, a.err)
	}
	s.torpor("sleep", s.Name)
	s.torpor("disable", s.Name)
	s.wantRestored()
}

func TestServiceForOnePodOfAStatefulSetWakesItAndLeadsToThatPod(t *testing.T) {
	forBothRoutings(t, func(t *testing.T, p place) {
		s := p.deploy(kind("StatefulSet"), size(2), neverIdle, func(m *manifest) {
			m.services[0].Spec.Selector = map[string]string{appsv1.StatefulSetPodNameLabel: m.Name + "-1"}
		})
		s.awaitRolledOut()
		s.torpor("sleep", s.Name)
		if a := s.call(); a.pod != s.Name+"-1" {
			t.Errorf("%s has answered", a.pod)
		}
		s.awaitDirect()
		s.wantRestored()
	})
}

func TestServiceThatSelectsByALabelFromOutsideTheTemplateIsARisk(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(fakeReady, neverIdle)
	byLabel := func(suffix string, selector map[string]string) string {
		service := s.service(suffix, corev1.ServicePort{Port: 80})
		service.Spec.Selector = selector
		s.create(yaml(service))
		return service.Name
	}
	s.awaitRolledOut()
	s.kubectl("label", "pods", "-l", "app="+s.Name, "leader="+s.Name)
	leader := byLabel("-leader", map[string]string{"leader": s.Name})
	s.awaitRule(keepawake.Risk)
	wantText(t, s.torpor("why", s.Name), "risk pod-label", "service/"+leader)
	s.kubectl("delete", "service", leader)

	s.annotate("stay-in-path", "true")
	s.annotate("idle-after", "1s")
	s.await("is asleep", func(now state) bool { return now.Phase == stored.PhaseAsleep })
	byLabel("-master", map[string]string{"app": s.Name, "role": "master"})
	now := s.await("is woken", func(now state) bool { return now.workload.Size == 1 })
	wantText(t, now.LastWake.By, "risk pod-label")
}
