//go:build cluster

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
)

// This file takes away the parts that Torpor needs, one at a time.

// It is not parallel, so it runs while no other test does.
func TestAlone_TrafficOutlivesAnAPIServerOutage(t *testing.T) {
	needsLocalCluster(t)
	p := newNamespace(t)
	running, sleeping := p.deploy(setting("stay-in-path", "true"), setting("idle-after", "20s"), notEnrolled), p.deploy(asleep)
	running.awaitDirect()
	flows := []*traffic{running.steady(oneShot(), 200*time.Millisecond, 16), running.steady(keepAlive(), 200*time.Millisecond, 16)}
	running.torpor("enable", running.Name)
	running.awaitDrowsy()

	over := make(chan error, 1)
	go func() { over <- outage(t.Context(), 30*time.Second) }()
	eventually(t, "the API server is away", func() bool {
		_, err := clients.Typed.Discovery.ServerVersion()
		return err != nil
	})
	held := callLater(t, sleeping.address+"/echo", 10)
	flows[0].awaitAnswers(t, 20)
	if _, err := clients.Typed.Discovery.ServerVersion(); err == nil {
		t.Error("the answers came only after the outage")
	}
	check(t, <-over)
	held()
	flows[1].awaitAnswers(t, 5)
	if now := running.state(); now.workload.Size != 1 || !now.LastWake.At.IsZero() {
		t.Errorf("the app that was in use went to sleep: %v", now.Record)
	}
}

// listed returns the addresses in Torpor's slice of the app's first Service.
func (s *subject) listed() []string {
	s.t.Helper()
	return s.listedAs(func(c discoveryv1.EndpointConditions) bool { return *c.Ready })
}

func (s *subject) listedAs(wanted func(discoveryv1.EndpointConditions) bool) []string {
	s.t.Helper()
	own, err := clients.Typed.Slices.EndpointSlices(s.namespace).List(s.t.Context(),
		metav1.ListOptions{LabelSelector: routing.SliceSelector + ",kubernetes.io/service-name=" + s.Name})
	check(s.t, err)
	var all []string
	for _, slice := range own.Items {
		for _, endpoint := range slice.Endpoints {
			if wanted(endpoint.Conditions) {
				all = append(all, endpoint.Addresses...)
			}
		}
	}
	return slices.Sorted(slices.Values(all))
}

// addresses returns the first address of each serving pod.
func addresses(pods []*model.Pod) []string {
	var all []string
	for _, pod := range pods {
		if pod.Serving() && len(pod.IPs) > 0 {
			all = append(all, pod.IPs[0])
		}
	}
	return slices.Sorted(slices.Values(all))
}

func (p place) holder() string {
	lease, err := clients.Typed.Coordination.Leases(p.namespace).Get(p.t.Context(), install.LeaseName, metav1.GetOptions{})
	if err != nil || lease.Spec.HolderIdentity == nil {
		return ""
	}
	return *lease.Spec.HolderIdentity
}

func (p place) scalePart(part string, replicas int) {
	p.t.Helper()
	p.kubectl("scale", "deployment/torpor-"+part, fmt.Sprint("--replicas=", replicas))
	eventually(p.t, fmt.Sprint(part, " has ", replicas, " pods"), func() bool {
		pods := listPods(p.t, p.home, "component="+part)
		return len(pods) == replicas && len(addresses(pods)) == replicas
	})
}

func TestEachPartCarriesOnWithoutTheOthers(t *testing.T) {
	slow(t)
	t.Parallel()
	// A process of the test's own holds the Lease, so that it can be killed outright.
	p := newNamespace(t)
	first := background(t.Context(), root+"bin/autoscaler", "--namespace", p.namespace)
	first.Env = append(os.Environ(), "TORPOR_NAMESPACE="+p.namespace)
	check(t, first.Start())
	eventually(t, "it holds the Lease", func() bool { return p.holder() != "" })
	doomed := p.holder()
	p = p.install("dlx.replicas=1")
	p.scalePart("autoscaler", 0)
	s := p.deploy(setting("routing", "slice"))
	s.awaitDirect()

	t.Log("The holder is killed in the middle of a redirect, and there is no autoscaler")
	sleep := background(t.Context(), root+"bin/torpor", "-n", p.namespace, "sleep", s.Name)
	check(t, sleep.Start())
	eventually(t, "the redirect has begun", func() bool { return len(s.listed()) > 0 })
	if p.holder() != doomed {
		t.Fatal("the Lease has changed hands too early")
	}
	check(t, first.Process.Kill())
	_ = first.Wait()
	check(t, sleep.Wait())
	if !strings.HasPrefix(p.holder(), "torpor-dlx") {
		t.Errorf("the Lease is held by %q, want the DLX", p.holder())
	}
	s.call()
	s.awaitDirect()

	s.annotate("stay-in-path", "true")
	if !isOwnCluster() {
		t.Log("A DLX comes while every write of the app's record fails")
		s.awaitDrowsy()
		failed, mend := s.failTorporsWrites()
		s.kubectl("set", "env", "deployment/"+s.Name, "RELEASE=2")
		eventually(t, "a write has failed", failed)
		p.scalePart("dlx", 2)
		eventually(t, "the slice lists both DLX pods", func() bool { return slices.Equal(s.listed(), addresses(p.dlxPods())) })
		mend()
		s.kubectl("rollout", "status", "deployment/"+s.Name)
	}

	t.Log("Every DLX goes while the app is redirected")
	p.scalePart("autoscaler", 1)
	other := p.deploy(setting("stay-in-path", "true"))
	var flows []*traffic
	for _, each := range []*subject{s, other} {
		each.awaitDrowsy()
		flows = append(flows, each.steady(oneShot(), 200*time.Millisecond, 16))
	}
	p.scalePart("dlx", 0)
	for i, each := range []*subject{s, other} {
		each.awaitDirect()
		flows[i].awaitPath(t, false)
		flows[i].stop()
		each.wantRestored()
	}
	wantText(t, s.torporFails(1, "sleep", s.Name), "no pod of Torpor's proxy is ready")
}
